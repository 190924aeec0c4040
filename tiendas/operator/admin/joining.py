"""Makes a machine's config folder from a code."""

import os
import time
from contextlib import closing, suppress
from pathlib import Path

from tiendas.model.errors import BadInput, NoAnswer, Refused
from tiendas.protocol.cards import unbundle
from tiendas.protocol.codec import Parser
from tiendas.protocol.joining import Join, Kit, Unwelcome, Welcome
from tiendas.protocol.peers import gate_peer, operator_peer
from tiendas.settings.config import Config
from tiendas.settings.keys import key_digest, read_keys
from tiendas.settings.network_file import NetworkFile, changing
from tiendas.settings.scaffold import keep_secrets_out_of_git
from tiendas.settings.users_file import UsersFile
from tiendas.system import udp
from tiendas.system.files import sync, write_private
from tiendas.system.waiting import readable
from tiendas.transport.join_codes import Exchange, JoinCode, parse_code
from tiendas.transport.link import Link
from tiendas.transport.sealing import SESSION_BYTES, Keyring

PATIENCE_S = 8.0
ASK_AGAIN_S = 1.0


def join(code_text: str, folder: Path) -> tuple[Config, Kit]:
    """A folder of the same chain only has its keys and its files brought up to date."""
    code, network_file = parse_code(code_text), folder / "network.toml"
    own_keys: list[str] = []
    with suppress(BadInput):
        own_keys = list(map(key_digest, read_keys(folder / "orders.key")))
    if network_file.exists() and not own_keys:
        raise Refused(f"{network_file} exists already: move it away, or choose another --config")
    _make_folder(folder)  # before the code is used up
    kit = _fetch(code, own_keys)
    for kind, text in kit.key_files.items():
        write_private(folder / f"{kind}.key", text, replace=True)
    cards = unbundle(kit.cards)
    UsersFile(folder).keep_in_step(cards)
    keep_secrets_out_of_git(folder)
    write_private(network_file, kit.network_text, replace=False, mode=0o644)
    config = Config(folder)
    with changing(config):
        if kit.store is None:
            NetworkFile(config).follow(cards)
        else:
            NetworkFile(config).keep_in_step(cards)
    return Config(folder), kit


def _make_folder(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise BadInput(f"cannot make {folder}: {error.strerror}. The code is still good") from None
    if not os.access(folder, os.W_OK):
        raise BadInput(f"you may not write in {folder}. The code is still good")
    sync(folder.absolute().parent)


def _fetch(code: JoinCode, own_keys: list[str]) -> Kit:
    gate, session, exchange = (
        gate_peer(code.gate),
        os.urandom(SESSION_BYTES),
        Exchange(os.urandom(32)),
    )
    link = Link(operator_peer(session), session, Keyring(admin=(code.key,)), {gate: code.address})
    host, port = code.address
    ask_at = began = time.monotonic()
    with closing(udp.bind_client(host.startswith("127."))) as socket:
        while (now := time.monotonic()) < max(began, link.heard_at(gate)) + PATIENCE_S:
            link.take_undelivered(now)
            if now >= ask_at and not link.is_sending(gate):
                link.send(gate, Join(exchange.public_key, own_keys))
                ask_at = now + ASK_AGAIN_S + (now - began)
            udp.write(socket, link.flush(now))
            readable([socket], udp.timeout(link.deadline, now, 0.05))
            for datagram, source in udp.read(socket):
                for _, answer in link.receive(datagram, source, time.monotonic()):
                    udp.write(socket, link.flush(time.monotonic(), hurry=True))
                    if isinstance(answer, Unwelcome):
                        raise Refused(answer.why)
                    assert isinstance(answer, Welcome)
                    return Parser[Kit](Kit).parse(exchange.open(answer.public_key, answer.sealed))
    raise NoAnswer(
        link.wire_trouble(gate, f"the store at {host}:{port}")
        or f"no answer from {host}:{port}. Check that the VPN is up, that UDP passes, and that the "
        "store which made the code is running. A code lasts 15 minutes"
    )
