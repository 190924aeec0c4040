"""Cuts a message into pieces that fit a datagram, and puts them together again."""

from collections.abc import Hashable
from typing import Annotated

from msgspec import Meta, Struct

from tiendas.protocol.drops import BadDatagram, Drop

PIECE_BYTES = 1070
PIECE_OVERHEAD_BYTES = 23
MAX_MESSAGE_BYTES = 64 * 2**20
MAX_PIECES = MAX_MESSAGE_BYTES // PIECE_BYTES
MAX_ECOMMERCE_MESSAGE_BYTES = 4 * 2**20  # a web server holds that key, so it is trusted less
MAX_ECOMMERCE_PIECES = MAX_ECOMMERCE_MESSAGE_BYTES // PIECE_BYTES
SPARE_PIECES = 4096  # of buffer, beside room for the longest message
MAX_UNFINISHED = 4096
STALE_S = 30.0


class Piece(Struct, array_like=True, gc=False):
    number: Annotated[int, Meta(ge=0)]  # a message's pieces are numbered in a row
    index: Annotated[int, Meta(ge=0, le=MAX_PIECES)]
    total: Annotated[int, Meta(ge=1, le=MAX_PIECES)]
    data: Annotated[bytes, Meta(max_length=PIECE_BYTES)]


def split(payload: bytes, first_number: int) -> list[Piece]:
    starts = range(0, len(payload) or 1, PIECE_BYTES)
    return [
        Piece(first_number + index, index, len(starts), payload[start : start + PIECE_BYTES])
        for index, start in enumerate(starts)
    ]


_Key = tuple[Hashable, int, int]  # the sender, the first piece's number, and how many there are


class Assembler:
    """When its buffer is full it forgets the message that it has waited longest for."""

    def __init__(self, longest_pieces: int) -> None:
        self._longest_pieces = longest_pieces
        self._buffer_pieces = longest_pieces + SPARE_PIECES
        self._unfinished: dict[_Key, tuple[float, dict[int, bytes]]] = {}
        self.buffered_pieces = 0

    def add(self, sender: Hashable, piece: Piece, now: float) -> bytes | None:
        """The whole message, if this was its last piece."""
        if piece.index >= piece.total:
            raise BadDatagram(Drop.MALFORMED)
        if piece.total == 1:
            return piece.data
        if piece.total > self._longest_pieces:
            raise BadDatagram(Drop.TOO_LONG)
        key = sender, piece.number - piece.index, piece.total
        if key not in self._unfinished:
            self._unfinished[key] = now, {}
        pieces = self._unfinished[key][1]
        self.buffered_pieces += piece.index not in pieces
        pieces[piece.index] = piece.data
        if len(pieces) == piece.total:
            self._forget(key)
            return b"".join([pieces[index] for index in range(piece.total)])
        if len(pieces) == 1 or self.buffered_pieces > self._buffer_pieces:
            self._make_room(now)
        return None

    def _make_room(self, now: float) -> None:
        while self._unfinished:
            key, (started, _) = next(iter(self._unfinished.items()))
            crowded = len(self._unfinished) > MAX_UNFINISHED
            full = self.buffered_pieces > self._buffer_pieces
            if not (crowded or full or now - started > STALE_S + key[2] / 100):
                return
            self._forget(key)

    def _forget(self, key: _Key) -> None:
        self.buffered_pieces -= len(self._unfinished.pop(key)[1])
