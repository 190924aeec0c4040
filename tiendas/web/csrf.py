"""Tells a request from the console's own page from one that another site caused."""

import secrets

from litestar.exceptions import HTTPException

from tiendas.web.console import AnyRequest

CSRF_HEADER = "X-CSRF-Token"


def check_csrf(request: AnyRequest, shown: str, expected: str) -> None:
    """For the API. The token also ties a tab to the user for whom it was opened."""
    if _is_from_here(request) is False or not _matches(shown, expected):
        raise HTTPException(
            "this did not come from the console's page: reload, and try again", status_code=403
        )


def is_own_form(request: AnyRequest, shown: str, expected: str) -> bool:
    """For logging in and out. Where the browser says who sent a form, its token may be old."""
    verdict = _is_from_here(request)
    return _matches(shown, expected) if verdict is None else verdict


def _matches(shown: str, expected: str) -> bool:
    matches = secrets.compare_digest(shown.encode(errors="replace"), expected.encode())
    return matches and bool(expected)


def _is_from_here(request: AnyRequest) -> bool | None:
    """Another port of this host can plant the login's cookie, so a token alone is not enough."""
    headers = request.headers
    if site := headers.get("Sec-Fetch-Site"):  # browsers send it only over TLS or to loopback
        return site in ("same-origin", "none")
    origin = headers.get("Origin")
    return None if origin is None else origin.partition("://")[2] == headers.get("Host")
