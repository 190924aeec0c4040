"""What a real store cannot open, or has seen before, changes nothing and does not flood its log."""

import os
import select
import time
from collections import Counter
from random import Random

import pytest

from tests.support import Shops, wait_for
from tiendas.model.baskets import Baskets
from tiendas.model.records import Stamp
from tiendas.protocol.commands import Command, Cut, Receive, Sell
from tiendas.protocol.messages import OrderBatch
from tiendas.protocol.peers import ecommerce_peer, operator_peer, side_door
from tiendas.store.traffic_report import DROP_REPORT_S
from tiendas.system import udp
from tiendas.transport.link import Link
from tiendas.transport.sealing import Keyring, Sealer

DOOR = side_door(0)
THEFT = Command(1, Sell({"A": 1}), Stamp("thief", ref="theft"))


class Street:
    """A socket outside one store."""

    def __init__(self, shops, sock):
        self.shops, self.socket, self.keys = shops, sock, shops.config.keyring
        me = shops.config.network.store(0)
        self.addresses = {0: me.network_address, DOOR: me.side_address}

    def status(self):
        with self.shops.operator() as chain:
            return wait_for(chain.statuses)[0]

    def state(self):
        status = self.status()
        orders = status.traffic.counts.get("orders_received", 0)
        return status.position, status.traffic.cut, orders, self.shops.level(0, "A")

    def say(self, role, door, message):
        """Until the store has ACKed it. Returns a recording of the datagrams."""
        session, recording = os.urandom(16), []
        link = Link(role(session), session, self.keys, self.addresses)
        link.send(door, message)
        while not link.idle:
            recording += (datagrams := link.flush(time.monotonic()))
            udp.write(self.socket, datagrams)
            select.select([self.socket], [], [], 0.02)
            for datagram, source in udp.read(self.socket):
                link.receive(datagram, source, time.monotonic())
        return recording

    def throw(self, datagrams):
        """Returns why they were dropped, and checks that nothing else came of them."""
        state, dropped = self.state(), Counter(self.status().traffic.dropped)
        for start in range(0, len(datagrams), 50):  # fewer than a socket's buffer holds
            udp.write(self.socket, datagrams[start : start + 50])
            self.status()
        assert self.state() == state
        return Counter(self.status().traffic.dropped) - dropped


@pytest.fixture(scope="module")
def shops(tmp_path_factory):
    with Shops(tmp_path_factory.mktemp("bad_datagrams"), 1) as shops:
        shops.write_stock(0, {"A": 100})
        shops.start()
        yield shops


@pytest.fixture
def street(shops):
    began, before = time.monotonic(), len(shops.log(0))
    with udp.bind_client(True) as sock:
        yield Street(shops, sock)
    lines = shops.log(0)[before:].splitlines()
    assert len(lines) <= 10 + (time.monotonic() - began) / DROP_REPORT_S, lines


@pytest.fixture
def recording(street):
    """A delivery, an order, and a short cut, as they crossed the wire."""
    name = os.urandom(4).hex()
    delivery = Command(1, Receive({"A": 1}), Stamp("ana", ref=name))
    before = street.state()
    recorded = street.say(operator_peer, DOOR, delivery)
    recorded += street.say(
        ecommerce_peer, 0, OrderBatch(1, "web", 1, [name], Baskets.of([{"B": 1}]), (0,))
    )
    recorded += street.say(operator_peer, DOOR, Command(1, Cut(0.0), Stamp("ana")))
    wait_for(lambda: street.state()[1:] == (False, before[2] + 1, (before[3][0] + 1, 0)))
    return recorded


def sealed(street, sender, door, keys):
    sealer = Sealer(sender, os.urandom(16), keys)
    return [(sealer.seal(door, b"anything"), street.addresses[door]) for _ in range(100)]


def test_wrong_keys_are_counted_and_never_answered(street):
    wrong, session = Keyring((b"x" * 32,), (b"y" * 32,)), os.urandom(16)
    datagrams = sealed(street, ecommerce_peer(session), 0, wrong)
    datagrams += sealed(street, operator_peer(session), DOOR, wrong)
    assert street.throw(datagrams) == {"bad_seal": 200}
    assert not list(udp.read(street.socket))
    wait_for(lambda: "datagrams dropped" in street.shops.log(0))


def test_the_orders_key_opens_no_door_for_an_operators_command(street):
    stolen, session = Keyring(street.keys.orders, street.keys.orders), os.urandom(16)
    assert street.throw(sealed(street, operator_peer(session), DOOR, stolen)) == {"bad_seal": 100}
    assert street.throw(sealed(street, 0, 0, stolen)) == {"bad_seal": 100}
    assert street.throw(sealed(street, ecommerce_peer(session), DOOR, stolen)) == {"forbidden": 100}
    assert not list(udp.read(street.socket))
    state = street.state()
    street.say(ecommerce_peer, 0, THEFT)
    assert street.status().traffic.dropped["malformed"] and street.state() == state


def test_tampered_and_truncated_datagrams_are_all_dropped(street, recording):
    random, spoilt = Random(0), []
    for datagram, address in recording[:6]:
        for at in range(len(datagram)):
            changed = bytes([datagram[at] ^ 1 << random.randrange(8)])
            spoilt += [(datagram[:at] + changed + datagram[at + 1 :], address)]
            spoilt += [(datagram[: at or 1], address)]  # an empty one is a knock, and not counted
        spoilt += [(datagram + bytes(extra), address) for extra in (1, 2_000)]
    dropped = street.throw(spoilt)
    assert dropped.total() == len(spoilt)
    assert dropped.keys() == {"bad_seal", "bad_size", "other_version", "other_recipient"}


def test_a_recording_played_again_does_nothing_even_after_a_restart(street, recording):
    assert street.throw(recording * 20) == {"replayed": 20 * len(recording)}
    street.shops.kill(0)
    street.shops.start()
    assert street.throw(recording * 20) == {"replayed": 19 * len(recording)}
    assert "cut" not in street.shops.log(0).rpartition("is open on")[2]
