"""UDP sockets that never block, and never fail on account of one datagram."""

import errno
import socket
from collections.abc import Iterable, Iterator
from contextlib import suppress
from math import inf

from tiendas.model.errors import Refused
from tiendas.protocol.peers import Address, Datagram
from tiendas.transport.sealing import MAX_DATAGRAM_BYTES

BUFFER_BYTES = 4 * 2**20  # Linux silently grants less if net.core.rmem_max is lower
DATAGRAMS_A_TURN = 512


def bind(address: Address) -> socket.socket:
    sock = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
    with suppress(OSError):
        sock.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, BUFFER_BYTES)
    sock.setblocking(False)
    try:
        sock.bind(address)
    except OSError as error:
        sock.close()
        host, port = address
        why = {
            errno.EADDRINUSE: f"UDP port {port} on {host} is in use: stop the program that has it",
            errno.EADDRNOTAVAIL: f"this machine does not have the address {host}: run it there",
        }.get(error.errno or 0, f"cannot listen on {host}:{port} ({error.strerror})")
        raise Refused(f"{why}, or change the address in network.toml") from None
    return sock


def bind_client(on_loopback: bool) -> socket.socket:
    return bind(("127.0.0.1" if on_loopback else "0.0.0.0", 0))


def read(sock: socket.socket) -> Iterator[Datagram]:
    """What is waiting, up to a bound that keeps a flood from starving everything else."""
    for _ in range(DATAGRAMS_A_TURN):
        try:
            arrived = sock.recvfrom(MAX_DATAGRAM_BYTES + 1)
        except BlockingIOError:
            return
        except OSError:  # Windows reports here that an earlier send met a closed port
            continue
        if arrived[0]:  # an empty one is only a knock, from `is_closed`
            yield arrived


def is_closed(address: Address, wait_s: float = 0.0) -> bool:
    """Whether that machine says, in so long, that nothing listens there. This one says at once."""
    with socket.socket(type=socket.SOCK_DGRAM) as probe:
        probe.settimeout(wait_s)
        try:
            probe.connect(address)
            probe.send(b"")
            probe.recv(1)
        except OSError as error:
            return isinstance(error, ConnectionRefusedError | ConnectionResetError)
    return False


def write(sock: socket.socket, datagrams: Iterable[Datagram]) -> None:
    for datagram, address in datagrams:
        try:
            sock.sendto(datagram, address)
        except OSError:  # a full buffer, no route or a firewall: it is lost like any other
            continue


def timeout(deadline: float, now: float, longest_s: float = inf) -> float:
    return max(0.0, min(deadline - now, longest_s, 3600.0))


class Waker:
    """Lets any thread wake one that waits in a selector."""

    def __init__(self) -> None:
        self._ear, self._clapper = socket.socketpair()
        self._ear.setblocking(False)
        self._clapper.setblocking(False)

    def fileno(self) -> int:
        return self._ear.fileno()

    def ring(self) -> None:
        with suppress(OSError):  # full, so it is ringing already; or closed
            self._clapper.send(b"\0")

    def silence(self) -> None:
        with suppress(BlockingIOError):
            self._ear.recv(4096)

    def close(self) -> None:
        self._ear.close()
        self._clapper.close()
