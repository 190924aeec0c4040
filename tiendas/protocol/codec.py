"""Messages to MessagePack and back. It also settles who may say what to whom."""

from functools import lru_cache
from ipaddress import IPv4Address
from typing import Any, Generic, TypeVar

import msgpack
import msgspec

from tiendas.model.cards import PUBLIC_KINDS
from tiendas.model.limits import MAX_ID_CHARS, MAX_PRODUCTS
from tiendas.model.records import Kept
from tiendas.model.values import CLOSED, LIVE, MAX_BATCH_ORDERS, WISHES, Reservation, Status, less
from tiendas.protocol.cards import ReadCards
from tiendas.protocol.commands import Answer, Command
from tiendas.protocol.drops import BadDatagram, Drop
from tiendas.protocol.following import Follow, OpenTopic
from tiendas.protocol.joining import Join, Unwelcome, Welcome
from tiendas.protocol.messages import (
    BetweenStores,
    FromEcommerce,
    Keep,
    OrderBatch,
    Query,
    Settle,
    ToEcommerce,
    Want,
)
from tiendas.protocol.peers import Peer, is_ecommerce, is_gate, is_operator, is_side_door, is_store

T = TypeVar("T")

MAX_MESSAGE_LINES = 20_000  # an ecommerce sends at most 8,000 at a time

_BAD_BYTES = msgspec.DecodeError, ValueError, TypeError, RecursionError, OverflowError, MemoryError

_pack = msgpack.Packer().pack  # it calls no Python code, so threads can share it


def encode(message: object) -> bytes:
    packed: bytes = _pack(msgspec.to_builtins(message, builtin_types=(bytes,)))
    return packed


class Parser(Generic[T]):
    """Reads one shape, or one of a union of shapes. msgspec checks every type and range."""

    def __init__(self, shape: Any, longest_list: int = MAX_PRODUCTS) -> None:
        # msgspec remembers what it works out about a struct, but not about a bare union.
        self._holder: Any = msgspec.defstruct("Holder", [("value", shape)], array_like=True)
        self._longest_list = longest_list

    def parse(self, payload: bytes) -> T:
        try:
            plain = msgpack.unpackb(payload, strict_map_key=False, max_array_len=self._longest_list)
            value: T = msgspec.convert((plain,), self._holder, builtin_types=(bytes,)).value
        except _BAD_BYTES as error:
            raise BadDatagram(Drop.MALFORMED) from error
        return value


_ROUTES: list[tuple[Any, Any, Parser[object]]] = [
    (is_ecommerce, is_store, Parser(FromEcommerce, MAX_MESSAGE_LINES)),
    (is_store, is_ecommerce, Parser(ToEcommerce)),
    (is_store, is_store, Parser(BetweenStores)),
    (is_operator, is_side_door, Parser(Command)),
    (is_side_door, is_operator, Parser(Answer)),
    (is_operator, is_gate, Parser(Join)),
    (is_gate, is_operator, Parser(Welcome | Unwelcome)),
]


@lru_cache(maxsize=1024)
def check_route(sender: Peer, recipient: Peer) -> Parser[object]:
    for may_send, may_receive, parser in _ROUTES:
        if may_send(sender) and may_receive(recipient):
            return parser
    raise BadDatagram(Drop.FORBIDDEN)


def decode(payload: bytes, sender: Peer, recipient: Peer) -> object:
    message = check_route(sender, recipient).parse(payload)
    if not _is_coherent(message, sender):
        raise BadDatagram(Drop.MALFORMED)
    return message


def _is_coherent(message: object, sender: Peer) -> bool:
    """The checks that span fields; types and ranges are checked as they are decoded."""
    match message:
        case OrderBatch(ids=ids, slots=slots, origin=origin):
            return (
                len(ids) == len(message.baskets) == len(set(ids))
                and message.baskets.lines <= MAX_MESSAGE_LINES
                and message.baskets.is_sound()
                and (slots is None or len(slots) == len(ids))
                and (not message.partial or len(ids) == 1)
                and (origin is None) == is_ecommerce(sender)
                and (origin is None or (is_ecommerce(origin.peer) and _is_host(origin.host)))
            )
        case Query(question=Keep(places=places, wish=wish)):
            return wish in WISHES[:-1] and (places is None or 0 < len(places) == len(set(places)))
        case Query(question=ReadCards(kind=kind)):
            return kind in PUBLIC_KINDS
        case Follow(topic=topic):
            return isinstance(topic, OpenTopic) or not is_ecommerce(sender)
        case Query(question=Want(wishes=wishes)):
            return all(each.wish in WISHES for each in wishes)
        case Query(question=Settle(reservations=reservations, sales=sales)):
            return (
                len({each.key for each in reservations}) == len(reservations)
                and all(_may_be_told(each, message.channel) for each in reservations)
                and all(_is_a_sale(each, message.channel) for each in sales)
            )
    return True


def _may_be_told(it: Reservation, channel: str) -> bool:
    is_possible = it.status in CLOSED | LIVE | {Status.UNKNOWN, Status.PENDING}
    return it.channel == channel and is_possible and not less(it.handed, it.lines)


def _is_a_sale(it: Kept, channel: str) -> bool:
    places = range(len(it.ids)) if it.places is None else set(it.places)
    return (
        (it.channel, it.status, it.plan, it.floor) == (channel, Status.CONFIRMED, None, 0)
        and it.baskets.is_sound()
        and 0 < len(it.ids) == len(it.baskets) == len(places) == len(it.places or it.ids)
        and all(0 < len(each) <= MAX_ID_CHARS for each in it.ids)
        and 0 <= min(places) <= max(places) < MAX_BATCH_ORDERS
        and 0 <= it.decision <= 2**62
    )


@lru_cache(maxsize=256)
def _is_host(host: str) -> bool:
    try:
        IPv4Address(host)
    except ValueError:
        return False
    return True
