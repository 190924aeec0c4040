"""Tells a request from the console's own page from one that another site caused."""

import secrets

from litestar.datastructures import Headers
from litestar.exceptions import HTTPException

from tiendas.web.console import AnyRequest

CSRF_HEADER = "X-CSRF-Token"


def check_csrf(request: AnyRequest, shown: str, expected: str) -> None:
    matches = secrets.compare_digest(shown.encode(errors="replace"), expected.encode())
    if not (_is_from_here(request.headers) and expected and matches):
        raise HTTPException(
            "this did not come from the console's page: reload, and try again", status_code=403
        )


def _is_from_here(headers: Headers) -> bool:
    """Another port of this host can plant the login's cookie, so a token alone is not enough."""
    if site := headers.get("Sec-Fetch-Site"):  # browsers send it only over TLS or to loopback
        return site in ("same-origin", "none")
    origin = headers.get("Origin")
    return origin is None or origin.partition("://")[2] == headers.get("Host")
