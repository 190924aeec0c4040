import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.transport.wire import KEYS, seeded
from tiendas.protocol.drops import BadDatagram, Drop
from tiendas.protocol.peers import ecommerce_peer, operator_peer, side_door
from tiendas.transport.sealing import (
    MAX_DATAGRAM_BYTES,
    MAX_PLAIN_BYTES,
    Keyring,
    Opener,
    Sealer,
    read_header,
)

SESSION = bytes(range(16))
WEB, OPERATOR = ecommerce_peer(SESSION), operator_peer(SESSION)
ROUTES = st.sampled_from([(WEB, 0), (0, WEB), (0, 1), (OPERATOR, side_door(0))])
PLAIN = st.binary(max_size=60) | st.just(bytes(MAX_PLAIN_BYTES))


def opened(datagram, me, keys=KEYS):
    return Opener(read_header(datagram, me), keys).open(datagram)


@seeded(60)
@given(ROUTES, PLAIN, st.binary(min_size=16, max_size=16))
def test_what_is_sealed_opens_and_never_looks_the_same(route, plain, session):
    sealer = Sealer(route[0], session, KEYS)
    first, second = sealer.seal(route[1], plain), sealer.seal(route[1], plain)
    assert opened(first, route[1]) == opened(second, route[1]) == plain
    assert first[-16:] != second[-16:]
    assert len(first) <= MAX_DATAGRAM_BYTES


@seeded(8)
@given(ROUTES, st.binary(max_size=20))
def test_no_bit_can_be_changed_and_no_byte_cut_or_added(route, plain):
    datagram = Sealer(route[0], SESSION, KEYS).seal(route[1], plain)
    size, whole = len(datagram), int.from_bytes(datagram)
    flipped = [(whole ^ 1 << bit).to_bytes(size) for bit in range(8 * size)]
    for spoilt in [*flipped, *[datagram[:end] for end in range(size)], datagram + b"\0"]:
        with pytest.raises(BadDatagram):
            opened(spoilt, route[1])


def test_a_datagram_cannot_be_turned_to_another_store():
    datagram = bytearray(Sealer(WEB, SESSION, KEYS).seal(0, b"order"))
    datagram[16] = 1  # the recipient's last byte
    with pytest.raises(BadDatagram) as refusal:
        opened(bytes(datagram), 1)
    assert refusal.value.reason is Drop.SEAL


@pytest.mark.parametrize(("sender", "recipient"), [(1, 0), (OPERATOR, side_door(0))])
def test_the_orders_key_cannot_speak_for_a_store_or_an_operator(sender, recipient):
    datagram = Sealer(sender, SESSION, Keyring(admin=KEYS.orders)).seal(recipient, b"cut")
    with pytest.raises(BadDatagram) as refusal:
        opened(datagram, recipient)
    assert refusal.value.reason is Drop.SEAL
