"""The gates in a store's side door: one for each invitation, where a machine fetches its keys."""

import os
import time
from math import inf
from typing import get_args

from msgspec.structs import replace

from tiendas.model.errors import Refused, TiendasError
from tiendas.protocol.cards import bundle
from tiendas.protocol.codec import encode
from tiendas.protocol.joining import Join, Kit, Unwelcome, Welcome
from tiendas.protocol.peers import Address, Datagram, Peer, gate_number
from tiendas.settings.config import Config, KeyKind
from tiendas.settings.invitations import Invitation, read_invitation, write_invitation
from tiendas.settings.keys import digests_ever
from tiendas.settings.network import read_network
from tiendas.settings.network_file import NetworkFile
from tiendas.settings.toml import read_text
from tiendas.settings.users_file import UsersFile
from tiendas.store.log import Log
from tiendas.transport.join_codes import Exchange
from tiendas.transport.link import Link
from tiendas.transport.sealing import SESSION_BYTES, Keyring

MAX_OPEN_GATES = 16


class Gates:
    """Only the server's thread uses this."""

    def __init__(self, config: Config, store: int, log: Log) -> None:
        self._config = config
        self._store = store
        self._log = log
        self._links: dict[tuple[Peer, bytes], Link] = {}

    @property
    def deadline(self) -> float:
        return min([link.deadline for link in self._links.values()]) if self._links else inf

    def receive(self, gate: Peer, datagram: bytes, source: Address, now: float) -> None:
        invitation = read_invitation(self._config, gate_number(gate))
        if invitation is None or invitation.host != self._store:
            return
        if (link := self._links.get((gate, invitation.key))) is None:
            if len(self._links) == MAX_OPEN_GATES:
                del self._links[next(iter(self._links))]
            link = Link(gate, os.urandom(SESSION_BYTES), Keyring(admin=(invitation.key,)), {})
            self._links[gate, invitation.key] = link
        for guest, join in link.receive(datagram, source, now)[:1]:
            assert isinstance(join, Join)
            try:
                link.send(guest, self._let_in(gate_number(gate), invitation, join, source))
            except (TiendasError, ValueError) as error:
                self._log.tell("join", f"turned {source[0]} away: {error}", level="warning")
                link.send(guest, Unwelcome(str(error)))

    def flush(self, now: float) -> list[Datagram]:
        datagrams = []
        for link in self._links.values():
            link.take_undelivered(now)  # a guest that gets no answer asks again
            datagrams += link.flush(now)
        return datagrams

    def _let_in(self, gate: int, invitation: Invitation, join: Join, source: Address) -> Welcome:
        config, exchange = self._config, Exchange(os.urandom(32))
        if invitation.used_by and invitation.used_by != join.public_key:
            raise Refused("this code has been used: make another with `tiendas invite`")
        if invitation.has_lapsed(time.time()):
            raise Refused("this code has lapsed: make another with `tiendas invite`")
        ours = set(digests_ever(config.key_file("orders")))
        if join.key_digests and ours.isdisjoint(join.key_digests):
            raise Refused("that folder has another chain's keys: choose another with --config")
        sealed = exchange.seal(join.public_key, encode(self._kit(invitation)))
        if not invitation.used_by:
            write_invitation(config, gate, replace(invitation, used_by=join.public_key))
            role = "a web server" if invitation.store is None else f"store {invitation.store}"
            self._log.say("join", f"{source[0]} has joined, as {role}")
        return Welcome(exchange.public_key, sealed)

    def _kit(self, invitation: Invitation) -> Kit:
        config, is_store = self._config, invitation.store is not None
        read_network(config.network_file)  # a broken file is not handed on
        held = NetworkFile(config).held()
        cards = [*held.settings.values()]
        cards += (
            [*held.file.values(), *UsersFile(config.folder).cards().values()] if is_store else []
        )
        kinds = get_args(KeyKind) if is_store else ("orders",)
        keys = {kind: read_text(config.key_file(kind)) for kind in kinds}
        text = read_text(config.network_file)
        return Kit(invitation.store, invitation.is_new, text, keys, bundle(cards))
