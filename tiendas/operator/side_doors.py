"""Carries commands to stores' side doors, and waits for the answers."""

import os
import secrets
import time
from collections.abc import Mapping
from typing import Self

from tiendas.model.errors import Facts, NoAnswer
from tiendas.model.ids import clean_id
from tiendas.model.records import Stamp
from tiendas.protocol.commands import Action, Answer, Command, NetworkAction, Shown
from tiendas.protocol.peers import Address, operator_peer, side_door
from tiendas.settings.config import Config
from tiendas.system import udp
from tiendas.system.authors import author_or_login
from tiendas.system.waiting import readable
from tiendas.transport.link import Link
from tiendas.transport.sealing import SESSION_BYTES

SILENCE_S = 2.0
SLOW_ANSWER_S = 60.0  # for a store that has ACKed the command, and so is working on it
ASK_AGAIN_S = 1.0


def stamp(author: str | None = None, reason: str | None = None, ref: str | None = None) -> Stamp:
    """With no ref it gets a random one, so that our own resends are safe to repeat."""
    return Stamp(
        author_or_login(author),
        clean_id(reason, "reason", 400) if reason else "",
        secrets.token_hex(6) if ref is None else clean_id(ref, "ref"),
    )


class SideDoors:
    """For one thread at a time. `config` must hold the admin key."""

    def __init__(self, config: Config) -> None:
        self.config = config
        session = os.urandom(SESSION_BYTES)
        addresses = config.network.side_addresses
        self._link = Link(operator_peer(session), session, config.keyring, addresses)
        self._socket = udp.bind_client(config.network.on_loopback)
        self._last_number = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._socket.close()

    def wire_trouble(self, store: int) -> str:
        """Why a store was silent, if it speaks another version of the wire."""
        who = self.config.network.store(store, retired_too=True).title
        return self._link.wire_trouble(side_door(store), who)

    def ask(
        self, store: int, action: Action, by: Stamp | None = None, shown: Shown = None
    ) -> Answer:
        answer = self.ask_each({store: action}, by, shown=shown).get(store)
        if answer is None and (trouble := self.wire_trouble(store)):
            raise NoAnswer(trouble, facts=Facts(stores=(store,)))
        if answer is None:
            who = self.config.network.store(store)
            host, port = who.side_address
            writes = by and not isinstance(action, NetworkAction)
            again = (
                f" To try again without doing it twice, add --ref {by.ref}" if by and writes else ""
            )
            raise NoAnswer(
                f"{who.title} did not answer at {host}:{port}. Start it with `tiendas local "
                f"{store}`; if it is running, `tiendas doctor` may tell why.{again}",
                facts=Facts(stores=(store,), ref=by.ref if by and writes else None),
            )
        return answer

    def ask_each(
        self,
        actions: Mapping[int, Action],
        by: Stamp | None = None,
        silence_s: float = SILENCE_S,
        shown: Shown = None,
        elsewhere: Mapping[int, Address] = {},
    ) -> dict[int, Answer]:
        """Asks all at once. The stores that stay silent are left out."""
        link, network = self._link, self.config.network
        moved = {side_door(store): address for store, address in elsewhere.items()}
        link.configure(self.config.keyring, network.side_addresses | moved)
        self._last_number += 1
        waiting = {
            side_door(network.store(store).id): Command(
                self._last_number, action, by or stamp(), shown
            )
            for store, action in actions.items()
        }
        began = time.monotonic()
        give_up_at = dict.fromkeys(waiting, began + silence_s)
        ask_at = dict.fromkeys(waiting, began)
        answers = {}
        while waiting:
            now = time.monotonic()
            link.take_undelivered(now)
            for door in list(waiting):
                if now >= give_up_at[door] or now >= began + SLOW_ANSWER_S:
                    del waiting[door]
                elif now >= ask_at[door] and not link.is_sending(door):
                    link.send(door, waiting[door])
                    ask_at[door] = now + ASK_AGAIN_S + (now - began)
            udp.write(self._socket, link.flush(now))
            if waiting:
                readable([self._socket], udp.timeout(link.deadline, now, 0.05))
            now = time.monotonic()
            for datagram, source in udp.read(self._socket):
                for door, answer in link.receive(datagram, source, now):
                    if isinstance(answer, Answer) and answer.number == self._last_number:
                        waiting.pop(door, None)
                        answers[door] = answer
            for door in waiting:
                if link.heard_at(door) >= began:
                    give_up_at[door] = link.heard_at(door) + 5 * silence_s
        udp.write(self._socket, link.flush(time.monotonic(), hurry=True))
        link.drop_outgoing()  # a command that was given up on must not go out later
        return {
            store: answers[side_door(store)] for store in actions if side_door(store) in answers
        }
