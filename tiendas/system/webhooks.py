"""Posting JSON to a webhook, and signing it as the Standard Webhooks specification has it."""

import asyncio
import base64
import binascii
import hmac
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from functools import cache
from ssl import SSLContext
from time import time
from typing import Self

import httpx

from tiendas.model.errors import BadInput, TiendasError

SIGNING_KEY_BYTES = range(24, 65)
ANSWER_S = 15.0
MAX_RETRY_AFTER_S = 3600.0
BODY_S, MAX_BODY_BYTES = 1.0, 2**16  # of an answer, which nothing depends on


class NotDelivered(TiendasError):
    """Its words give no secret away."""

    def __init__(self, why: str, retry_after_s: float = 0.0) -> None:
        super().__init__(why)
        self.retry_after_s = retry_after_s  # as the receiver asked


def checked_url(url: str) -> str:
    with suppress(httpx.InvalidURL, UnicodeError):
        parts = httpx.URL(url)
        if parts.scheme in ("http", "https") and parts.host and 0 < (parts.port or 1) < 65536:
            return url
    raise BadInput("a webhook must be a URL such as https://shop.example/hooks/tiendas")


def signing_key(secret: str, where: str) -> bytes:
    try:
        key = base64.b64decode(
            secret.removeprefix("whsec_").encode(errors="replace"), validate=True
        )
    except binascii.Error:
        key = b""
    if len(key) not in SIGNING_KEY_BYTES:
        raise BadInput(
            f"{where} must hold 24 to 64 random bytes in base64, with or without whsec_ before "
            "them: `openssl rand -base64 32` makes some"
        )
    return key


def signed_headers(key: bytes, message_id: str, sent_at: int, body: bytes) -> dict[str, str]:
    digest = hmac.digest(key, f"{message_id}.{sent_at}.".encode() + body, "sha256")
    return {
        "webhook-id": message_id,
        "webhook-timestamp": str(sent_at),
        "webhook-signature": f"v1,{base64.b64encode(digest).decode()}",
    }


class WebhookPoster:
    """It keeps its connections between posts, and follows no redirect.

    Unless `use_proxy` is set, it takes no proxy from the environment: posts go to their URL only.
    """

    def __init__(self, *, use_proxy: bool = False) -> None:
        self._http = httpx.AsyncClient(verify=tls(), trust_env=use_proxy, timeout=None)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._http.aclose()

    async def post(self, url: str, body: bytes, *headers: Mapping[str, str]) -> NotDelivered | None:
        """Why it was not delivered, if it was not.

        Later headers replace earlier ones. A `user:password@` in the URL is sent as Basic
        authentication, unless the headers have an `Authorization` of their own.
        """
        try:
            sent = httpx.Headers({"content-type": "application/json"})
            for each in headers:
                sent.update(httpx.Headers(each, encoding="latin-1"))
            auth = httpx.Auth() if "authorization" in sent else None
            request = self._http.stream(
                "POST", checked_url(url), content=body, headers=sent, auth=auth
            )
            async with asyncio.timeout(ANSWER_S), request as answer:
                await _discard(answer)
                if answer.is_success:
                    return None
                return NotDelivered(f"it answered {answer.status_code}", _retry_after_s(answer))
        except TimeoutError:
            return NotDelivered(f"no answer in {ANSWER_S:g} s")
        except (httpx.NetworkError, BadInput) as error:
            return NotDelivered(str(error) or type(error).__name__)
        except (httpx.HTTPError, httpx.InvalidURL, ValueError) as error:  # these quote the request
            kind = type(error).__name__
            return NotDelivered(f"its address, a header or its answer is bad ({kind})")


def _retry_after_s(answer: httpx.Response) -> float:
    """The header holds either seconds or a date."""
    text = answer.headers.get("retry-after", "")
    try:
        wait_s = int(text) if text.isdecimal() else parsedate_to_datetime(text).timestamp() - time()
    except (ValueError, OverflowError):
        return 0.0
    return min(max(wait_s, 0.0), MAX_RETRY_AFTER_S)


@cache
def tls() -> SSLContext:
    """Trusts the machine's own authorities too, since an office's server may have a private one."""
    context = httpx.create_ssl_context(trust_env=False)
    context.load_default_certs()
    return context


async def _discard(answer: httpx.Response) -> None:
    """Reading a short body keeps the connection for the next post. A long one is left unread."""
    with suppress(httpx.HTTPError, TimeoutError):
        async with asyncio.timeout(BODY_S):
            async for _ in answer.aiter_raw():
                if answer.num_bytes_downloaded > MAX_BODY_BYTES:
                    return
