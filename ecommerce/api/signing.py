"""A webhook's body and signature, as the Standard Webhooks specification has them."""

import base64
import binascii
import hmac
from datetime import datetime

from msgspec import Struct

from ecommerce.model import Event
from tiendas.model.errors import BadInput

KEY_BYTES = range(24, 65)


class Notice(Struct, frozen=True, gc=False):
    """`type` is `order.` and the event's kind, as in `order.picked_up`."""

    type: str
    timestamp: datetime
    data: Event


def signing_key(secret: str, where: str) -> bytes:
    try:
        key = base64.b64decode(
            secret.removeprefix("whsec_").encode(errors="replace"), validate=True
        )
    except binascii.Error:
        key = b""
    if len(key) not in KEY_BYTES:
        raise BadInput(
            f"{where} must hold 24 to 64 random bytes in base64, with or without whsec_ before "
            "them: `openssl rand -base64 32` makes some"
        )
    return key


def signed_headers(key: bytes, message_id: str, sent_at: int, body: bytes) -> dict[str, str]:
    digest = hmac.digest(key, f"{message_id}.{sent_at}.".encode() + body, "sha256")
    return {
        "content-type": "application/json",
        "webhook-id": message_id,
        "webhook-timestamp": str(sent_at),
        "webhook-signature": f"v1,{base64.b64encode(digest).decode()}",
    }
