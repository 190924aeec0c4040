"""The cards in a store's database."""

from collections.abc import Iterator
from contextlib import closing

import apsw
from msgspec.msgpack import Decoder

from tiendas.cards.index import CardWrites, Digests
from tiendas.model.cards import Card, CardKind, bucket_of
from tiendas.model.packing import pack, unpack

SCHEMA = """
    CREATE TABLE cards (
        sequence INTEGER PRIMARY KEY AUTOINCREMENT, kind TEXT NOT NULL, bucket INTEGER NOT NULL,
        key TEXT NOT NULL, card BLOB NOT NULL, UNIQUE (kind, bucket, key));
    CREATE INDEX cards_by_kind ON cards (kind);
    CREATE TABLE card_digests (kind TEXT PRIMARY KEY, digests BLOB NOT NULL);
"""

_cards = Decoder(Card)
_digests = Decoder(dict[int, int])


class CardTable:
    """The `CardArchive` of the rules."""

    def __init__(self, sql: apsw.Connection) -> None:
        self._sql = sql

    def digests(self) -> Digests:
        rows = self._sql.execute("SELECT kind, digests FROM card_digests")
        return {CardKind(kind): unpack(_digests, packed) for kind, packed in rows}

    def get(self, kind: CardKind, key: str) -> Card | None:
        query = "SELECT card FROM cards WHERE kind = ? AND bucket = ? AND key = ?"
        packed = self._sql.execute(query, (kind, bucket_of(key), key)).get
        return None if packed is None else unpack(_cards, packed)

    def bucket(self, kind: CardKind, bucket: int) -> list[Card]:
        query = "SELECT card FROM cards WHERE kind = ? AND bucket = ?"
        return [unpack(_cards, packed) for (packed,) in self._sql.execute(query, (kind, bucket))]

    def after(self, kind: CardKind, sequence: int) -> Iterator[tuple[int, Card]]:
        query = "SELECT sequence, card FROM cards WHERE kind = ? AND sequence > ? ORDER BY 1"
        with closing(self._sql.execute(query, (kind, sequence))) as rows:
            for number, packed in rows:
                yield number, unpack(_cards, packed)

    def write(self, writes: CardWrites) -> None:
        """Inside the caller's transaction."""
        rows = [(card.kind, bucket_of(card.key), card.key, pack(card)) for card in writes.cards]
        self._sql.executemany("REPLACE INTO cards VALUES (NULL, ?, ?, ?, ?)", rows)
        digests = [(kind, pack(each)) for kind, each in writes.digests.items()]
        self._sql.executemany("REPLACE INTO card_digests VALUES (?, ?)", digests)
