"""A value as it is stored: MessagePack, then a checksum."""

import zlib
from typing import TypeVar

import msgspec

T = TypeVar("T")

_encode = msgspec.msgpack.Encoder().encode


class Damaged(Exception):
    """Stored bytes are not what was written."""


def pack(value: object) -> bytes:
    # SQLite checks its own structure, but would hand back a flipped bit in a value.
    body = _encode(value)
    return body + zlib.crc32(body).to_bytes(4)


def is_sound(packed: bytes) -> bool:
    return zlib.crc32(packed[:-4]).to_bytes(4) == packed[-4:]


def unpack(decoder: msgspec.msgpack.Decoder[T], packed: object) -> T:
    if not isinstance(packed, bytes) or not is_sound(packed):
        raise Damaged("a checksum does not match")
    try:
        return decoder.decode(packed[:-4])
    except msgspec.DecodeError as error:
        raise Damaged(str(error)) from error
