"""Looks for what is wrong with a chain's links, keys, files, clocks and backups."""

import os
import shutil
import time
from collections.abc import Iterator
from typing import Literal, get_args

from msgspec import Struct

from tiendas import __version__
from tiendas.model.cards import CardKind
from tiendas.model.errors import BadInput
from tiendas.operator import products
from tiendas.operator.admin import backups, sharing
from tiendas.operator.chain import Chain
from tiendas.operator.losses import doubts
from tiendas.operator.status import copy_trouble
from tiendas.protocol.commands import Probe
from tiendas.protocol.drops import Drop
from tiendas.protocol.status import StoreStatus, Traffic
from tiendas.settings.config import Config, KeyKind
from tiendas.settings.keys import key_digest, read_keys
from tiendas.settings.network_cards import network_clashes
from tiendas.settings.user_cards import user_clashes
from tiendas.store.database_lock import is_running
from tiendas.system import udp

MAX_SKEW_S = 5.0
MAX_BACKUP_AGE_S = 26 * 3600.0  # a nightly backup, with some slack
MIN_FREE_BYTES = 200 * 2**20
PROBE_S = 2.0  # a store has given up on a silent neighbour by then
REFUSAL_S = 0.5


class Finding(Struct, frozen=True):
    status: Literal["fault", "warning"]
    check: str
    store: int | None
    message: str


def diagnose(chain: Chain, max_backup_age_s: float = MAX_BACKUP_AGE_S) -> list[Finding]:
    """Faults first. Nothing is changed."""
    config = chain.config
    alive = chain.statuses()
    if len(alive) > 1:
        chain.doors.ask_each(dict.fromkeys(alive, Probe()))
        time.sleep(PROBE_S)
    asked_at = time.time()
    statuses = chain.statuses() if alive else {}
    answered_at = time.time()
    traffics = {store: each.traffic for store, each in statuses.items() if each.traffic}
    found = [*_this_folder(config), *_clashes(chain, sharing.least_cut(statuses))]
    found += _strangers(chain, alive, traffics)
    for store in (each.id for each in config.network.active):
        if store not in traffics:
            found.append(_silent(chain, store, alone=not traffics))
            continue
        status, traffic = statuses[store], traffics[store]
        found += _links(chain, store, traffics)
        found += _settings(config, store, traffic)
        found += _books(store, status)
        found += _copy(store, status)
        found += _backup(config, store, status, max_backup_age_s)
        skew_s = status.at - min(max(status.at, asked_at), answered_at)
        if abs(skew_s) > MAX_SKEW_S:
            off = f"{_in_words(abs(skew_s))} {'ahead of' if skew_s > 0 else 'behind'}"
            text = f"Its clock is {off} this machine's, which muddles histories. Run NTP on both."
            found.append(Finding("fault", "clock", store, text))
    return sorted(found, key=lambda each: each.status)


def _this_folder(config: Config) -> Iterator[Finding]:
    for path in map(config.key_file, get_args(KeyKind)):
        if os.name == "posix" and path.exists() and path.stat().st_mode & 0o077:
            text = f"Other users have access to {path}. Run `chmod 600` on it."
            yield Finding("warning", "key", None, text)
    if config.data.is_dir() and (free := shutil.disk_usage(config.data).free) < MIN_FREE_BYTES:
        text = (
            f"The disk of {config.data} has {free // 2**20} MiB free. A store stops when it fills."
        )
        yield Finding("warning", "disk", None, text)


def _clashes(chain: Chain, stores: list[int]) -> Iterator[Finding]:
    """Edits that met after a cut. They resolve alike at every store, so one is asked."""
    for kind, find in ((CardKind.NETWORK, network_clashes), (CardKind.USER, user_clashes)):
        cards = {
            it.key: it for store in stores[:1] for it in sharing.read_cards(chain, store, kind)
        }
        for text in find(cards) if cards else ():
            yield Finding("fault", "clash", None, text)
    for clash in products.clashes(chain, stores[0]) if stores else ():
        first, *rest = clash.products
        text = (
            f"{clash.name} was given to several products. It names {first}, and not "
            f"{' or '.join(rest)}. Take it from the wrong one, with `tiendas product PRODUCT "
            "--remove-barcode` or `--rename`."
        )
        yield Finding("fault", "clash", None, text)


def _strangers(
    chain: Chain, before: dict[int, StoreStatus], traffics: dict[int, Traffic]
) -> Iterator[Finding]:
    """A web server cannot be asked for its key, but the stores drop what it sends."""
    earlier = {store: it.traffic.dropped for store, it in before.items() if it.traffic}
    if stores := [
        store
        for store, dropped in earlier.items()
        if store in traffics
        and traffics[store].dropped.get(Drop.SEAL, 0) > dropped.get(Drop.SEAL, 0)
    ]:
        text = (
            f"Some machine is calling {chain.title(*stores)} with the wrong key. If a web server "
            "has missed a change of keys, have it `tiendas join` again."
        )
        yield Finding("warning", "key", None, text)


def _silent(chain: Chain, store: int, alone: bool) -> Finding:
    host, port = address = chain.config.network.store(store).side_address
    if trouble := chain.doors.wire_trouble(store):
        return Finding("fault", "version", store, f"S{trouble[1:]}.")
    running = is_running(chain.config, store)
    if udp.is_closed(address, REFUSAL_S):
        if running:
            text = f"It runs, but not on {host}:{port}. Restart it, for its new address."
        else:
            text = (
                f"It is down: nothing listens on {host}:{port}. Run `tiendas local {store}` there."
            )
        return Finding("fault", "down", store, text)
    whose = "this machine's or its own" if alone else "its"
    wrong_key = f"{whose} admin.key is the wrong key"
    if running or host.startswith("127."):
        text = f"It listens on {host}:{port} and does not answer: {wrong_key}, or it hangs."
        return Finding("fault", "key", store, text)
    text = f"No answer from {host}:{port}: its machine or the link to it is dead, or {wrong_key}."
    return Finding("fault", "link", store, f"{text} Run `tiendas doctor` on its machine.")


def _links(chain: Chain, store: int, traffics: dict[int, Traffic]) -> Iterator[Finding]:
    traffic = traffics[store]
    if traffic.cut:
        text = f"Its network link is cut. `asesino --id {store}` restores it."
        yield Finding("fault", "link", store, text)
        return
    if traffic.loss or traffic.delay_s:
        text = f"Its link has been made bad on purpose. `asesino --id {store}` restores it."
        yield Finding("warning", "link", store, text)
    for other in traffic.suspects:
        if other in traffics and not traffics[other].cut:
            address = chain.config.network.store(other).address
            text = (
                f"Dead link: it gets no answer from {chain.title(other)}, which is running. "
                f"Check that UDP passes both ways between it and {address}."
            )
            yield Finding("fault", "link", store, text)


def _settings(config: Config, store: int, traffic: Traffic) -> Iterator[Finding]:
    if traffic.version != __version__:
        text = f"It runs tiendas {traffic.version}, and this machine has {__version__}."
        yield Finding("warning", "version", store, text)
    if traffic.network_digest != config.network.digest:
        text = (
            "Its network.toml differs from this one. Edits spread from a running store's machine, "
            "to the stores that are not cut."
        )
        yield Finding("fault", "network file", store, text)
    for fault in traffic.folder_faults:
        yield Finding("fault", "folder", store, f"On its machine, {fault}.")
    for kind in get_args(KeyKind):
        try:
            ours = list(map(key_digest, read_keys(config.key_file(kind))))
        except BadInput:  # an operator's machine need not hold the orders key
            continue
        theirs = traffic.key_digests[kind]
        if ours[0] not in theirs or theirs[0] not in ours:
            text = f"Wrong key: its {kind}.key differs from this one. Use `tiendas join` again."
            yield Finding("fault", "key", store, text)
        elif len(ours) > 1 or len(theirs) > 1:
            text = f"A change of {kind}.key is not finished. `tiendas keys` shows the next step."
            yield Finding("warning", "key", store, text)


def _books(store: int, status: StoreStatus) -> Iterator[Finding]:
    for doubt in doubts(store, status):
        text = f"{doubt.what[0].upper()}{doubt.what[1:]}. {doubt.remedy}."
        yield Finding("fault", doubt.check, store, text)
    if status.undelivered_notes:
        text = f"Transfers or returns yet to reach another store: {status.undelivered_notes}."
        yield Finding("warning", "notes", store, text)


def _copy(store: int, status: StoreStatus) -> Iterator[Finding]:
    if trouble := copy_trouble(status):
        has_neighbour = status.copy is not None and status.copy.holder is not None
        text = f"It is not copied, as {trouble}. If its disk died, its latest work would be lost."
        yield Finding("fault" if has_neighbour else "warning", "copy", store, text)


def _backup(config: Config, store: int, status: StoreStatus, most_s: float) -> Iterator[Finding]:
    times = [backups.taken_at(path) for path in backups.backups_of(config, store)[-1:]]
    if (memo := status.memos.get(backups.MEMO, "")).isdecimal():
        times.append(int(memo))
    if not times:
        text = "It has no backup. Run `tiendas backup` on its machine."
        yield Finding("warning", "backup", store, text)
    elif (age_s := status.at - max(times)) > most_s:
        text = f"Its last backup is {_in_words(age_s)} old. Run `tiendas backup` on its machine."
        yield Finding("warning", "backup", store, text)


def _in_words(seconds: float) -> str:
    for unit, size_s in (("days", 86400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * size_s:
            return f"{seconds / size_s:.0f} {unit}"
    return f"{seconds:.0f} s"
