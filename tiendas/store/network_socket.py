"""The network socket, and what `asesino` does to it. Only the server's thread uses this."""

import os
import selectors
import socket
from collections.abc import Callable
from math import inf
from random import Random

import pykka

from tiendas.model.errors import Refused
from tiendas.protocol.commands import Cut, Reconnect
from tiendas.ring.router import Router
from tiendas.settings.config import Config
from tiendas.store.log import Log
from tiendas.store.messenger import Connect, Disconnect, Messenger, Send
from tiendas.system import udp
from tiendas.transport.bad_link import BadLink
from tiendas.transport.sealing import SESSION_BYTES

REBIND_S = 1.0
DATAGRAMS_A_GO = 64
MAX_UNSENT_DATAGRAMS = 2_000  # in the Messenger's inbox, which has no bound of its own


class NetworkSocket:
    def __init__(
        self,
        config: Config,
        store: int,
        selector: selectors.BaseSelector,
        messenger: pykka.ActorRef[Messenger],
        log: Log,
    ) -> None:
        session = os.urandom(SESSION_BYTES)
        self.router = Router(store, session, config.keyring, config.network.addresses)
        self.address = config.network.store(store).network_address
        self.inward, self._outward = BadLink(Random()), BadLink(Random())
        self._selector = selector
        self._messenger = messenger
        self._log = log
        self._mend_at = inf
        self._unsent = 0  # at most: those handed over since the Messenger last answered
        self.socket: socket.socket | None = None
        self._open()

    @property
    def deadline(self) -> float:
        return min(
            self.router.deadline, self.inward.deadline, self._outward.deadline, self._mend_at
        )

    def read(self, now: float, meanwhile: Callable[[], None], *, readable: bool) -> None:
        """A flood takes long to open, so `meanwhile` is called every so often."""
        if self._mend_at <= now:
            try:
                self.switch(Reconnect(), now)
            except Refused as refusal:
                self._log.warn("cut", f"the network stays cut: {refusal}")
                self._mend_at = now + REBIND_S
        arrived = udp.read(self.socket) if self.socket and readable else ()
        for number, (datagram, source) in enumerate(self.inward.carry(arrived, now), 1):
            self.router.receive(datagram, source, now)
            if number % DATAGRAMS_A_GO == 0:
                meanwhile()

    def flush(self, now: float) -> None:
        datagrams = self._outward.carry(self.router.flush(now), now)
        self._unsent += len(datagrams)
        if self._unsent > MAX_UNSENT_DATAGRAMS:
            self._messenger.ask(Send(datagrams))
            self._unsent = 0
        elif datagrams:
            self._messenger.tell(Send(datagrams))

    def switch(self, order: Cut | Reconnect, now: float) -> bool:
        """True if that changed anything."""
        before = self.socket is None, self.inward.loss, self.inward.delay_s
        quality = (0.0, 0.0) if isinstance(order, Cut) else (order.loss, order.delay_s)
        if isinstance(order, Cut):
            self.close()
            self.router.cut()
        elif self.socket is None:
            self._open()
            self.router.reconnect()
        self._mend_at = inf if order.for_s is None else now + order.for_s
        if before == (self.socket is None, *quality):
            return False
        self.inward.set(*quality)
        self._outward.set(*quality)
        if self.socket is None:
            self._log.say("cut", "the network is cut; the counter goes on")
        elif any(quality):
            self._log.say("bad_link", f"bad link: {quality[0]:.0%} loss, {quality[1]:g} s delay")
        else:
            self._log.say("restored", "the network is restored")
            self.router.announce()
        return True

    def close(self) -> None:
        if self.socket:
            self._messenger.ask(Disconnect())
            self._selector.unregister(self.socket)
            self.socket.close()
            self.socket = None

    def _open(self) -> None:
        self.socket = udp.bind(self.address)
        self._selector.register(self.socket, selectors.EVENT_READ)
        self._messenger.tell(Connect(self.socket))
