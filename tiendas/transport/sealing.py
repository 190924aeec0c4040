"""AES-GCM around every datagram, under a key of the sending socket's own."""

import struct
from typing import NamedTuple

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF
from msgspec import Struct

from tiendas.protocol.drops import BadDatagram, Drop
from tiendas.protocol.peers import Peer, is_ecommerce

VERSION = 2  # of the wire. Every version seals alike, so each can tell another that they differ
MAX_DATAGRAM_BYTES = 1200
SESSION_BYTES = 16

# Version, sender, recipient, session, counter. It is sent in the clear, and authenticated.
_HEADER = struct.Struct(f"!BQQ{SESSION_BYTES}sQ")
_NONCE = slice(_HEADER.size - 12, _HEADER.size)  # ends in the counter, so it never repeats
_TAG_BYTES = 16
MAX_PLAIN_BYTES = MAX_DATAGRAM_BYTES - _HEADER.size - _TAG_BYTES


class Keyring(NamedTuple):
    """Of each kind the first key seals and any opens, so keys can change while stores run."""

    orders: tuple[bytes, ...] = ()
    admin: tuple[bytes, ...] = ()

    def between(self, one: Peer, other: Peer) -> tuple[bytes, ...]:
        return self.orders if is_ecommerce(one) or is_ecommerce(other) else self.admin


class Header(Struct, gc=False):
    version: int
    sender: Peer
    recipient: Peer
    session: bytes
    counter: int


def _cipher(key: bytes, sender: Peer, session: bytes) -> AESGCM:
    return AESGCM(HKDF(SHA256(), 32, salt=session, info=b"tiendas %d" % sender).derive(key))


class Sealer:
    """Seals for one socket. `session` must be random, and never used by another."""

    def __init__(self, me: Peer, session: bytes, keyring: Keyring) -> None:
        self._me = me
        self._session = session
        self._counter = 0
        self._ciphers: dict[bytes, AESGCM] = {}
        self.keyring = keyring

    def seal(self, recipient: Peer, plain: bytes, version: int = VERSION) -> bytes:
        key = self.keyring.between(self._me, recipient)[0]
        if key not in self._ciphers:
            if len(self._ciphers) > len(self.keyring):  # keys have changed
                self._ciphers.clear()
            self._ciphers[key] = _cipher(key, self._me, self._session)
        self._counter += 1
        header = _HEADER.pack(version, self._me, recipient, self._session, self._counter)
        return header + self._ciphers[key].encrypt(header[_NONCE], plain, header)


def recipient_of(datagram: bytes) -> Peer:
    """Unchecked: it only picks who is to open the datagram."""
    return int.from_bytes(datagram[9:17])


def read_header(datagram: bytes, me: Peer) -> Header:
    if not _HEADER.size + _TAG_BYTES <= len(datagram) <= MAX_DATAGRAM_BYTES:
        raise BadDatagram(Drop.SIZE)
    header = Header(*_HEADER.unpack_from(datagram))
    if header.recipient != me:
        raise BadDatagram(Drop.RECIPIENT)
    return header


class Opener:
    """Opens what one sending socket sealed."""

    def __init__(self, header: Header, keyring: Keyring) -> None:
        self.keyring = keyring
        keys = keyring.between(header.sender, header.recipient)
        self._ciphers = [_cipher(key, header.sender, header.session) for key in keys]

    def open(self, datagram: bytes) -> bytes:
        header = datagram[: _HEADER.size]
        for cipher in self._ciphers:
            try:
                return cipher.decrypt(header[_NONCE], datagram[_HEADER.size :], header)
            except InvalidTag:
                continue
        raise BadDatagram(Drop.SEAL)
