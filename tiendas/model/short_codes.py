"""Short codes that people read aloud or copy from a slip."""

import hashlib

from tiendas.model.values import Token

# Crockford's digits: no I, L, O or U to misread.
_DIGITS = "0123456789ABCDEFGHJKMNPQRSTVWXYZ"
_PAIRS = [first + second for first in _DIGITS for second in _DIGITS]
_MISREAD = str.maketrans("ILO", "110")


def _code(text: str, length: int) -> str:
    """Not through base64.b32encode, which takes longer than all the rest of a search by code."""
    bits = int.from_bytes(hashlib.blake2s(text.encode(), digest_size=5).digest())
    head = _PAIRS[bits >> 30] + _PAIRS[bits >> 20 & 1023]
    return (head + _PAIRS[bits >> 10 & 1023] + _PAIRS[bits & 1023])[:length]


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
