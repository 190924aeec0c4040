"""A code for `tiendas join`, and the sealing of what it fetches."""

import base64
import re
import struct
import zlib
from ipaddress import IPv4Address
from typing import NamedTuple

from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

from tiendas.model.errors import BadInput
from tiendas.protocol.peers import Address

SECRET_BYTES = 20
_CODE = struct.Struct(f"!4sHH{SECRET_BYTES}s")
_SLIPS = str.maketrans("018", "OLB")  # digits that base 32 lacks, for the letters they look like
_NONCE = bytes(12)  # each key seals once


class JoinCode(NamedTuple):
    address: Address  # the side door of the store that answers it
    gate: int
    secret: bytes

    @property
    def key(self) -> bytes:
        """What the store keeps. The code cannot be worked out from it."""
        return _derive(self.secret, b"tiendas gate")

    @property
    def text(self) -> str:
        host, port = self.address
        packed = _CODE.pack(IPv4Address(host).packed, port, self.gate, self.secret)
        letters = base64.b32encode(packed + _check(packed)).decode().lower()
        return "-".join(letters[start : start + 8] for start in range(0, len(letters), 8))


def parse_code(text: str) -> JoinCode:
    """Letter case, spaces and dashes do not matter."""
    try:
        data = base64.b32decode(re.sub(r"[\W_]", "", text).upper().translate(_SLIPS))
    except ValueError:
        data = b""
    if len(data) != _CODE.size + 2 or _check(data[:-2]) != data[-2:]:
        raise BadInput("that is not a code from `tiendas invite`: it is mistyped, or cut short")
    host, port, gate, secret = _CODE.unpack(data[:-2])
    return JoinCode((str(IPv4Address(host)), port), gate, secret)


class Exchange:
    """One end of an X25519 exchange, so that a code which leaks later opens no recorded traffic."""

    def __init__(self, random_bytes: bytes) -> None:
        self._private = X25519PrivateKey.from_private_bytes(random_bytes)
        self.public_key = self._private.public_key().public_bytes_raw()

    def seal(self, theirs: bytes, plain: bytes) -> bytes:
        """Once only. It raises ValueError for what is no public key."""
        return self._cipher(theirs).encrypt(_NONCE, plain, None)

    def open(self, theirs: bytes, sealed: bytes) -> bytes:
        return self._cipher(theirs).decrypt(_NONCE, sealed, None)

    def _cipher(self, theirs: bytes) -> AESGCM:
        shared = self._private.exchange(X25519PublicKey.from_public_bytes(theirs))
        return AESGCM(_derive(shared, b"tiendas kit"))


def _derive(secret: bytes, purpose: bytes) -> bytes:
    return HKDF(SHA256(), 32, salt=None, info=purpose).derive(secret)


def _check(packed: bytes) -> bytes:
    return zlib.crc32(packed).to_bytes(4)[:2]
