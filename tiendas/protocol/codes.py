"""Short codes that people read aloud or copy from a slip."""

import base64
import hashlib

from tiendas.protocol.values import Token

# Crockford's digits: no I, L, O or U to misread.
_DIGITS = bytes.maketrans(b"ABCDEFGHIJKLMNOPQRSTUVWXYZ234567", b"0123456789ABCDEFGHJKMNPQRSTVWXYZ")
_MISREAD = str.maketrans("ILO", "110")


def _code(text: str, length: int) -> str:
    digest = hashlib.blake2s(text.encode(), digest_size=5).digest()
    return base64.b32encode(digest).translate(_DIGITS)[:length].decode()


def as_typed(code: str) -> str:
    return code.strip().upper().translate(_MISREAD)


def pickup_code(token: Token, place: int) -> str:
    return _code(f"{token[0]} {token[1]} {place}", 6)


def transfer_id(source: int, target: int, ref: str) -> str:
    body = f"T{source}-{_code(ref, 7)}"
    return body + _code(f"{body} {target}", 2)


def transfer_source(transfer: str, target: int) -> int | None:
    """The sender, or None if the id is mistyped or belongs to a transfer to another store."""
    source = transfer[1:].partition("-")[0]
    sound = source.isdecimal() and _code(f"{transfer[:-2]} {target}", 2) == transfer[-2:]
    return int(source) if sound else None
