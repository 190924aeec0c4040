"""Who speaks. A peer is a number that also tells its role, and the role picks the key."""

from tiendas.model.limits import MAX_STORE_ID

Peer = int
Address = tuple[str, int]
Datagram = tuple[bytes, Address]

_SIDE_DOOR = 1 << 16
_GATE = 2 << 16
GATES = 1 << 16
_OPERATOR = 1 << 60
_ECOMMERCE = 1 << 61


def side_door(store: int) -> Peer:
    """A store's network socket goes by the store's id; this names its other socket."""
    return _SIDE_DOOR | store


def gate_peer(number: int) -> Peer:
    """The part of a side door that answers one invitation."""
    return _GATE | number


def gate_number(peer: Peer) -> int:
    return peer - _GATE


def ecommerce_peer(session: bytes) -> Peer:
    return _ECOMMERCE | int.from_bytes(session[:7])


def operator_peer(session: bytes) -> Peer:
    return _OPERATOR | int.from_bytes(session[:7])


def is_store(peer: Peer) -> bool:
    return peer <= MAX_STORE_ID


def is_side_door(peer: Peer) -> bool:
    return peer >> 16 == 1


def is_gate(peer: Peer) -> bool:
    return peer >> 16 == 2


def is_operator(peer: Peer) -> bool:
    return peer >> 60 == 1


def is_ecommerce(peer: Peer) -> bool:
    return peer >> 61 == 1
