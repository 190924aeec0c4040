"""The Messenger: sole sender on the network socket."""

import socket
from typing import NamedTuple

from tiendas.protocol.peers import Datagram
from tiendas.store.actor import OnFailure, StoreActor
from tiendas.system import udp


class Send(NamedTuple):
    """Answered with False while disconnected."""

    datagrams: list[Datagram]


class Connect(NamedTuple):
    socket: socket.socket


class Disconnect(NamedTuple):
    """Once this is answered, the socket's reader may close it."""


class Messenger(StoreActor):
    def __init__(self, fail: OnFailure) -> None:
        super().__init__(fail)
        self._socket: socket.socket | None = None

    def handle(self, message: Send | Connect | Disconnect) -> bool:
        if not isinstance(message, Send):
            self._socket = message.socket if isinstance(message, Connect) else None
            return True
        if self._socket is None:
            return False
        udp.write(self._socket, message.datagrams)
        return True
