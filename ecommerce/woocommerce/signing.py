"""Signs and checks calls and answers, as plugin/calls.php does."""

import secrets
import time
from collections.abc import Mapping
from hmac import compare_digest

import msgspec
from msgspec import Struct

from tiendas.system.webhooks import signed_headers

MAX_AGE_S = 300


class SignedAnswer(Struct, frozen=True):
    body: str
    at: str
    signature: str


class Signer:
    def __init__(self, key: bytes) -> None:
        self._key = key

    def call_headers(self, action: str, body: bytes) -> dict[str, str]:
        call_id = f"{action}_{secrets.token_hex(12)}"
        return signed_headers(self._key, call_id, int(time.time()), body)

    def is_call(self, action: str, headers: Mapping[str, str], body: bytes) -> bool:
        call_id, at, given = (
            headers.get(f"webhook-{name}", "") for name in ("id", "timestamp", "signature")
        )
        return call_id.startswith(f"{action}_") and self._is_signed(call_id, at, body, given)

    def answer(self, call_id: str, answer: object) -> SignedAnswer:
        body, now = msgspec.json.encode(answer), int(time.time())
        headers = signed_headers(self._key, f"re_{call_id}", now, body)
        return SignedAnswer(body.decode(), str(now), headers["webhook-signature"])

    def is_answer(self, call_id: str, answer: SignedAnswer) -> bool:
        return self._is_signed(f"re_{call_id}", answer.at, answer.body.encode(), answer.signature)

    def _is_signed(self, message_id: str, at: str, body: bytes, given: str) -> bool:
        if not (at.isdecimal() and len(at) < 20 and abs(time.time() - int(at)) <= MAX_AGE_S):
            return False
        right = signed_headers(self._key, message_id, int(at), body)["webhook-signature"]
        return compare_digest(right.encode(), given.encode())
