"""How cards travel: between stores, through the side door, and to an ecommerce."""

import zlib
from typing import Annotated

import msgspec
from msgspec import Meta

from tiendas.model.cards import BUCKETS, Card, CardBody, CardKey, CardKind
from tiendas.model.values import Number, Value

MAX_CARDS_A_WRITE = 2_000  # a sale waits for at most one write
MAX_BUNDLE_BYTES = 64 * 2**20

Bucket = Annotated[int, Meta(ge=0, lt=BUCKETS)]

_bundles = msgspec.msgpack.Decoder(list[Card])


def bundle(cards: list[Card]) -> bytes:
    return zlib.compress(msgspec.msgpack.encode(cards), 1)


def unbundle(data: bytes) -> list[Card]:
    """What is not a bundle holds no cards."""
    try:
        return _bundles.decode(zlib.decompressobj().decompress(data, MAX_BUNDLE_BYTES))
    except (zlib.error, msgspec.DecodeError, UnicodeDecodeError):
        return []


# Between stores


class CardSummary(Value, frozen=True, tag="CardSummary"):
    digests: dict[CardKind, Number]  # of each kind that the sender has cards of
    wants_reply: bool


class CompareCards(Value, frozen=True, tag="CompareCards"):
    """Asks for the buckets, from `start` on, that differ from the sender's."""

    kind: CardKind
    start: Bucket
    digests: dict[Bucket, Number]  # the empty ones are left out


class DifferingCards(Value, frozen=True, tag="DifferingCards"):
    kind: CardKind
    start: Bucket  # the question's
    next: Bucket | None
    bundle: bytes


# From another store, or through the side door


class GiveCards(Value, frozen=True, tag="GiveCards"):
    """Cards that have their versions already. A repeat does no harm."""

    bundle: bytes


# Through the side door


class EditCards(Value, frozen=True, tag="EditCards"):
    """The store gives each its next version. An empty body removes the card."""

    kind: CardKind
    bodies: Annotated[dict[CardKey, CardBody], Meta(max_length=MAX_CARDS_A_WRITE)]


# Through the side door, or from an ecommerce


class ReadCards(Value, frozen=True, tag="ReadCards"):
    """A page of those that have changed, removed ones too, in the order that the store got them."""

    kind: CardKind
    after: Number = 0  # the `through` of the page before


class CardPage(Value, frozen=True, tag="CardPage"):
    bundle: bytes
    through: Number  # it holds only at that store, and until the store is restored
    more: bool
    digest: Number  # of the whole kind: equal at two stores that hold the same cards


BetweenIndexes = CardSummary | CompareCards | DifferingCards | GiveCards
