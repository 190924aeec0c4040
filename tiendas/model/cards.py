"""A card: one thing that is said for the whole chain, such as a setting, a grant or a product."""

from collections.abc import Iterable
from enum import StrEnum, auto
from typing import Annotated
from zlib import crc32

from msgspec import Meta

from tiendas.model.values import Number, Value

BUCKETS = 1024  # of each kind: stores compare these, and exchange those that differ
MAX_KEY_CHARS = 400
MAX_BODY_BYTES = 2**20

CardKey = Annotated[str, Meta(min_length=1, max_length=MAX_KEY_CHARS)]
CardBody = Annotated[bytes, Meta(max_length=MAX_BODY_BYTES)]


class CardKind(StrEnum):
    """Stores keep these values. Kinds spread in this order, so the small ones come first."""

    NETWORK = auto()  # a setting of the chain, or of one store
    USER = auto()  # a user, a group, or something that one of them holds
    FILE = auto()  # a comment in network.toml, or what that file once said
    ALIAS = auto()  # a barcode, or a later id
    TRAIT = auto()  # such as its unit, or that it is discontinued
    PRODUCT = auto()  # its first id and its name: last, so that it is never known by halves


FOLDER_KINDS = CardKind.NETWORK, CardKind.USER, CardKind.FILE  # the config folder shows these
PUBLIC_KINDS = frozenset({CardKind.NETWORK, CardKind.PRODUCT})  # orders.key may read these


class Card(Value, frozen=True, order=True):
    """Of two cards of one key, the greater holds. Each removal or return starts a new life."""

    kind: CardKind
    key: CardKey
    life: Number  # odd once removed, so a removal beats any edit that did not know of it
    edits: Number  # 0 for what was only found in a file, which any edit beats
    at: Number  # in ms: it only chooses between two edits that did not know of each other
    body: CardBody  # empty once removed


def next_card(old: Card | None, kind: CardKind, key: str, body: bytes, utc: float) -> Card | None:
    """The version that follows `old`, or None if nothing changes. An empty body removes."""
    if body == (old.body if old else b""):
        return None
    life = old.life + (bool(body) != bool(old.body)) if old else 0
    return Card(kind, key, life, 1 + (old.edits if old else 0), max(0, int(utc * 1000)), body)


def unedited_card(kind: CardKind, key: str, body: bytes) -> Card:
    """It loses to any edit, and is the same card at every store that finds the same."""
    return Card(kind, key, 0, 0, 0, body)


def merge_cards(held: dict[str, Card], cards: Iterable[Card]) -> bool:
    """Adds cards of one kind to a table by key. True if any was news."""
    changed = False
    for card in cards:
        if card.key not in held or card > held[card.key]:
            held[card.key], changed = card, True
    return changed


def bucket_of(key: str) -> int:
    return crc32(key.encode()) % BUCKETS
