"""Digests of sets of cards. Each is an exclusive or, so one card can be put in or taken out."""

from collections.abc import Iterable
from functools import reduce
from operator import xor

from msgspec.msgpack import Encoder
from xxhash import xxh3_64_intdigest

from tiendas.model.cards import Card

_encode = Encoder().encode


def card_digest(card: Card) -> int:
    return xxh3_64_intdigest(_encode(card)) >> 2  # it must fit a `Number`


def digest_of(cards: Iterable[Card]) -> int:
    return reduce(xor, map(card_digest, cards), 0)
