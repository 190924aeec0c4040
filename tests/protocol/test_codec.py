import tracemalloc
from contextlib import suppress
from math import inf, nan

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from tests.protocol.shapes import OPERATOR, ROUTES, WEB, make
from tests.transport.wire import order, seeded
from tiendas.model.baskets import Baskets
from tiendas.model.records import Stamp
from tiendas.model.values import Status
from tiendas.protocol import codec
from tiendas.protocol.cards import ReadCards
from tiendas.protocol.commands import Command, Cut, Reconnect, Sell
from tiendas.protocol.drops import BadDatagram
from tiendas.protocol.following import Follow
from tiendas.protocol.messages import Keep, OrderBatch, Origin, Query, Settle, Want
from tiendas.protocol.peers import side_door

RANDOMS = st.randoms(use_true_random=True)


def command(action):
    return Command(1, action, Stamp("ana")), OPERATOR, side_door(0)


def keep(**changes):
    question = replace(Keep(1, (1, 1), None, Status.HELD, 1.0), **changes)
    return Query(1, "web", 1, 0, None, question), WEB, 0


def batch(**changes):
    return replace(order(1), **changes), WEB, 0


@seeded(400)
@given(st.sampled_from(ROUTES), RANDOMS)
def test_a_message_comes_back_as_it_went(route, random):
    *ends, shape = route
    message = make(shape, random.choice)
    try:
        assert codec.decode(codec.encode(message), *ends) == message
    except BadDatagram:  # these alone have fields that must agree with each other
        assert isinstance(
            getattr(message, "question", message),
            OrderBatch | Keep | Want | Settle | ReadCards | Follow,
        )


@seeded(200)
@given(st.sampled_from(ROUTES), RANDOMS)
def test_spoilt_bytes_raise_only_our_error(route, random):
    *ends, shape = route
    payload = codec.encode(make(shape, random.choice))
    for _ in range(20):
        at = random.randrange(len(payload))
        with pytest.raises(BadDatagram):
            codec.decode(payload[:at], *ends)
        with suppress(BadDatagram):
            spoilt = payload[:at] + random.randbytes(random.randint(1, 3)) + payload[at + 1 :]
            codec.encode(codec.decode(spoilt, *ends))


@pytest.mark.parametrize(
    "case",
    [
        *[keep(hold_s=seconds) for seconds in (nan, inf, -1.0, 1e18)],
        *[command(Cut(seconds)) for seconds in (nan, inf, -inf)],
        *[command(Sell({"A": units})) for units in (0, -1, 2**63, 2**64 - 1, 1.5, nan, True)],
        command(Reconnect(loss=nan)),
        keep(token=(2**63, 1)),
        keep(places=[0, 0]),
        keep(wish=Status.EXPIRED),
        batch(lap=2**64 - 1),
        batch(ids=["x" * 201]),
        batch(ids=["W1", "W2"]),
        batch(baskets=Baskets.of([{}])),
        batch(baskets=Baskets(["A", "A"], [1, 1], [2])),
        batch(baskets=Baskets(["A", "B"], [1, 1], [1])),
        batch(baskets=Baskets(["A"], [1, 1])),
        batch(ids=["a", "b"], baskets=Baskets(["A"], [1], [5, 1])),
        batch(origin=Origin(WEB, "10.0.0.1", 9)),  # only a store may say where an order came from
        batch(
            ids=list("abcdefghi"), baskets=Baskets.of([dict.fromkeys(map(str, range(5000)), 1)] * 9)
        ),
        (command(Cut())[0], WEB, 0),
        (command(Cut())[0], WEB, side_door(0)),
        (order(1), WEB, side_door(0)),
        (order(1), OPERATOR, side_door(0)),
    ],
)
def test_values_out_of_range_and_messages_out_of_place_are_refused(case):
    message, *ends = case
    with pytest.raises(BadDatagram):
        codec.decode(codec.encode(message), *ends)


def test_the_messages_that_those_are_made_from_are_accepted():
    for message, *ends in (keep(), batch(), command(Cut(1.0)), command(Sell({"A": 1}))):
        assert codec.decode(codec.encode(message), *ends) == message


@pytest.mark.parametrize(
    "bomb",
    [b"\x91" * 500_000, b"\x81\xa1a" * 200_000]
    + [kind + b"\xff\xff\xff\xf0" for kind in (b"\xdd", b"\xdf", b"\xdb", b"\xc6", b"\xc9")]
    + [b"\xdd\x08\x00\x00\x00"],
    ids=lambda bomb: bomb[:2].hex(),
)
def test_deep_nesting_and_huge_lengths_are_refused_in_any_field_at_little_cost(bomb):
    fields = [*map(codec.encode, msgspec.msgpack.decode(codec.encode(order(1)))), b"an extra one"]
    tracemalloc.start()
    try:
        for at in range(len(fields)):
            with pytest.raises(BadDatagram):
                codec.decode(
                    b"\xdc" + len(fields).to_bytes(2) + b"".join(fields[:at]) + bomb, WEB, 0
                )
        assert tracemalloc.get_traced_memory()[1] < 5 * 2**20
    finally:
        tracemalloc.stop()
