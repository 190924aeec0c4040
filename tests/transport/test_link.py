from collections import Counter

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from tests.transport.wire import KEYS, STORES, Forger, Wire, order, seeded
from tiendas.model.baskets import Baskets
from tiendas.model.records import Entry, Moved, Stamp, Why
from tiendas.model.values import Mark
from tiendas.protocol.drops import Drop
from tiendas.protocol.messages import Feed, NoStock, NoteTaken, Reply
from tiendas.protocol.peers import ecommerce_peer
from tiendas.transport import link as links
from tiendas.transport.fragments import PIECE_BYTES, Piece, split
from tiendas.transport.link import MAX_HELD_BYTES, MAX_PEERS, Link
from tiendas.transport.resends import WINDOW
from tiendas.transport.sealing import Keyring

WIRES = st.builds(
    Wire,
    seed=st.integers(0, 2**32),
    loss=st.sampled_from([0, 0.05, 0.3, 0.6]),
    duplication=st.sampled_from([0, 0.5]),
    jitter_s=st.sampled_from([0, 0.002, 0.2]),
)
SIZES = st.lists(st.sampled_from([1, 1, 2, 10, 11, 200, 900]), min_size=1, max_size=12)


def page(size):
    entry = Entry(1, 0, Stamp("store"), Moved(Why.SALE, {"A" * size: 1}))
    return Reply(1, 0, Mark(1, 1), 0, Feed([entry], 1, False))


def acquainted(wire):
    store, web = wire.store(0), wire.ecommerce()
    web.probe(0)
    wire.run()
    return store, web


@seeded(60)
@given(WIRES, SIZES)
def test_a_message_arrives_intact_and_once_or_is_reported(wire, sizes):
    store, web = wire.store(0), wire.ecommerce()
    sent = [order(lap, size) for lap, size in enumerate(sizes)]
    for message in sent:
        web.send(0, message)
        wire.run(wire.random.choice([0, 0.01, 0.3]))
    wire.run()
    arrived = Counter(each.lap for each in wire.received[store])
    assert all(each == sent[each.lap] for each in wire.received[store])
    assert set(arrived.values()) <= {1}
    assert {*arrived, *[each.lap for each in wire.undelivered]} == set(range(len(sent)))
    assert wire.loss or not wire.undelivered
    assert web.idle and store.idle


@seeded(60)
@given(WIRES, st.lists(st.sampled_from(["store", "web", "ask", "answer", "wait"]), max_size=25))
def test_either_end_can_restart_at_any_point_and_be_heard_again(wire, events):
    store, web = wire.store(0), wire.ecommerce()
    for lap, event in enumerate(events):
        if event == "store":
            store = wire.store(0)
        elif event == "web":
            web = wire.ecommerce()
        elif event == "ask":
            web.send(0, order(lap, 30))
        elif event == "answer":
            store.send(web.me, NoStock(lap, None, (), (), []))
        wire.run(0.5 if event == "wait" else wire.random.choice([0, 0.0002, 0.05]))
    wire.run()
    wire.loss = 0
    web.send(0, order(99, 30))
    wire.run()
    store.send(web.me, NoStock(99, None, (), (), []))
    wire.run()
    assert wire.received[store][-1] == order(99, 30)
    assert wire.received[web][-1].lap == 99
    for messages in wire.received.values():
        assert len({each.lap for each in messages}) == len(messages)


@seeded(20)
@given(st.lists(st.booleans(), min_size=3, max_size=3))
def test_keys_rotate_in_three_steps_without_losing_a_message(store_goes_first):
    wire = Wire()
    store, web = acquainted(wire)
    old, new, laps = KEYS.orders[0], b"n" * 32, 0
    for keys, first in zip([(old, new), (new, old), (new,)], store_goes_first, strict=True):
        for link in (store, web) if first else (web, store):
            link.configure(Keyring(keys, KEYS.admin), STORES)
            web.send(0, order(laps := laps + 1, 30))
            wire.run()
    assert len(wire.received[store]) == laps and not wire.undelivered
    web.configure(KEYS, STORES)
    web.send(0, order(0))
    wire.run()
    assert len(wire.received[store]) == laps and wire.undelivered == [order(0)]


def test_a_lost_piece_is_not_overtaken_until_it_looks_like_a_repeat():
    wire = Wire()
    store, web = acquainted(wire)
    wire.loses = lambda *_: setattr(wire, "loses", lambda *_: False) or True  # the first only
    message = replace(order(1, 10_000, 200), baskets=Baskets.of([{"A" * 100: 1}] * 10_000))
    assert len(msgspec.msgpack.encode(message)) > (WINDOW + 100) * PIECE_BYTES
    web.send(0, message)
    wire.run()
    assert wire.received[store] == [message]


@pytest.mark.parametrize("restart", [False, True])
def test_a_recording_played_again_delivers_nothing(restart):
    wire = Wire()
    store, web = acquainted(wire)
    web.send(0, order(1, 30))
    wire.run()
    store = wire.store(0) if restart else store
    for datagram, source, address in wire.carried * 2:
        assert address != STORES[0] or not store.receive(datagram, source, wire.now)
    assert store.dropped.keys() == {Drop.REPLAY}


def test_a_datagram_that_does_not_open_is_never_answered():
    wire = Wire()
    store, web = wire.store(0), wire.ecommerce(keys=Keyring((b"x" * 32,)))
    web.send(0, order(1))
    wire.run()
    assert {address for _, _, address in wire.carried} == {STORES[0]}
    assert store.dropped == {Drop.SEAL: len(wire.carried)}
    assert wire.undelivered == [order(1)] and web.suspects == {0}


NUMBERS = st.sampled_from([-(2**63), -1, 0, 1, 2, 3, 4000, 65_535, 2**64 - 1])
MOMENTS = st.sampled_from([0.0, -1e12, 1e12, 1e300, float("nan"), float("inf")])
PIECES = st.lists(st.tuples(NUMBERS, NUMBERS, NUMBERS, st.binary(max_size=9)), max_size=3)


@seeded(100)
@given(st.lists(st.tuples(MOMENTS, MOMENTS, NUMBERS, st.lists(NUMBERS, max_size=3), PIECES)))
def test_odd_packets_from_a_key_holder_break_nothing(packets):
    wire = Wire()
    store = wire.links[STORES[0]] = Link(0, bytes(16), KEYS, STORES)
    forger = Forger(store)
    for sent_at, *rest in packets:
        forger.send_plain([forger.ticket, sent_at, 0, *rest])
        store.send(ecommerce_peer(b"f" * 16), NoStock(1, None, (), (), []))
        wire.run(0.01)
    wire.ecommerce(port=6000).send(0, order(1))
    wire.run()
    assert wire.received[store] == [order(1)] and store.idle


def test_a_malformed_message_does_not_take_its_neighbours_along():
    store = Wire().store(0)
    pieces = [Piece(0, 0, 1, b"\xc1"), Piece(1, 0, 1, msgspec.msgpack.encode(order(1)))]
    assert [message for _, message in Forger(store).send(pieces)] == [order(1)]
    assert store.dropped == {Drop.MALFORMED: 1}


def test_an_ecommerce_cannot_slip_a_piece_into_another_senders_message():
    wire = Wire()
    store, web = wire.store(0), wire.ecommerce(port=6000, session=b"w" * 16)
    forger = Forger(store, session=b"w" * 16)
    forged = split(msgspec.msgpack.encode(order(666, 15)), 0)
    assert forger.send(forged[:1]) == []
    wire.loses = lambda datagram, _: len(datagram) > 1000 and wire.now < 0.02
    web.send(0, order(777, 15))
    wire.run()
    assert wire.received[store] == [order(777, 15)]


def test_an_ecommerce_may_send_4_mib_and_no_more():
    wire = Wire()
    store, web = acquainted(wire)
    long = replace(order(1, 10_000, 200), baskets=Baskets.of([{"€" * 100: 1}] * 10_000))
    web.send(0, long)
    wire.run()
    assert wire.undelivered == [long] and not web.suspects
    Forger(store).send([Piece(0, 0, 4 * 2**20 // PIECE_BYTES + 1, b"x")])
    assert store.dropped == {Drop.TOO_LONG: 1}


def test_clients_that_never_read_cannot_fill_memory_or_starve_the_others():
    wire = Wire()
    store, web = acquainted(wire)
    deaf, large = [ecommerce_peer(bytes([n]) * 16) for n in range(50)], page(2**19)
    for peer in deaf * 4:
        store.introduce(peer, ("10.0.9.9", 9))
        store.send(peer, large)
        assert sum(map(store.queued_bytes, deaf)) <= MAX_HELD_BYTES + 2**20
    store.send(web.me, page(5000))
    wire.run()
    assert wire.received[web] == [page(5000)]


def test_a_silent_store_is_owed_a_bounded_queue(monkeypatch):
    monkeypatch.setattr(links, "MAX_QUEUED_BYTES", 100 * PIECE_BYTES)
    store = Wire().store(0)
    for number in range(500):
        store.send(1, NoteTaken(str(number)))
    assert len(store.take_undelivered(0)) == store.dropped[Drop.OVERFLOW] == 399


def test_the_table_of_peers_is_bounded_and_a_forgotten_one_is_heard_again():
    wire = Wire()
    store, web = acquainted(wire)
    store.send(web.me, page(1))
    wire.run()
    for number in range(MAX_PEERS + 50):
        session = number.to_bytes(7) + bytes(9)
        visitor = Link(ecommerce_peer(session), session, KEYS, {0: STORES[0]})
        visitor.probe(0)
        store.receive(visitor.flush(wire.now)[0][0], ("10.0.9.9", 9), wire.now)
        store.introduce(visitor.me, ("10.0.9.9", 9))
    assert len(store.known_peers()) == MAX_PEERS + len(STORES)
    assert web.me not in store.known_peers()
    web.send(0, order(2))
    wire.run()
    store.send(web.me, page(2))
    wire.run()
    assert wire.received[store] == [order(2)] and wire.received[web] == [page(1), page(2)]
