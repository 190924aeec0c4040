"""Machines on different versions of the wire say so."""

import pytest

from tiendas.protocol import codec
from tiendas.protocol.drops import Drop
from tiendas.transport.link import Link, Packet
from tiendas.transport.sealing import VERSION, Keyring, Opener, Sealer, read_header

KEYS = Keyring(admin=(bytes(32),))
RING = {0: ("10.0.0.1", 9000), 1: ("10.0.0.2", 9000)}


def datagram(version, plain, keys=KEYS):
    return Sealer(1, bytes(16), keys).seal(0, plain, version)


@pytest.fixture
def link():
    return Link(0, bytes(range(16)), KEYS, RING)


def test_a_newer_peer_is_told_once_for_each_datagram_and_its_notice_is_not_answered(link):
    link.receive(datagram(VERSION + 1, b"anything"), RING[1], 0.0)
    ((notice, _),) = link.flush(0.0)
    assert read_header(notice, 1).version == VERSION
    link.receive(datagram(VERSION + 1, b""), RING[1], 0.0)
    assert link.flush(0.0) == []
    assert "a newer tiendas" in link.wire_trouble(1, "store 1")


def test_only_a_holder_of_the_key_is_believed_or_answered(link):
    link.receive(datagram(1, b"anything", Keyring(admin=(bytes(range(32)),))), RING[1], 0.0)
    assert link.dropped == {Drop.SEAL: 1}
    assert link.flush(0.0) == [] and not link.wire_trouble(1, "store 1")


def test_a_silent_peer_is_asked_in_wire_1_which_a_current_one_ignores(link):
    link.probe(1)
    sent = []
    for tick in range(100):
        link.take_undelivered(tick / 50)
        sent += [each for each, _ in link.flush(tick / 50)]
    (knock,) = [each for each in sent if each[0] == 1]
    asked = codec.Parser(Packet).parse(Opener(read_header(knock, 1), KEYS).open(knock))
    assert not asked.welcome and not asked.pieces  # so wire 1 answers it with a ticket

    current = Link(1, bytes(16), KEYS, RING)
    current.receive(knock, RING[0], 2.0)
    assert not current.dropped and not current.wire_trouble(0, "store 0")

    link.receive(datagram(1, codec.encode(Packet(0, 0.0, 0, 0.0, 7, [], []))), RING[1], 2.0)
    assert "older tiendas, with wire version 1" in link.wire_trouble(1, "store 1")
    current.probe(0)
    link.receive(current.flush(3.0)[0][0], RING[1], 3.0)
    assert not link.wire_trouble(1, "store 1")
