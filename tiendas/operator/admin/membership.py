"""Changes to the chain: add, pause, resume and retire a store. Each edits network.toml."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import tomlkit
from filelock import FileLock
from msgspec.structs import replace

from tiendas.model.errors import BadInput, Refused
from tiendas.model.records import Note, NoteDelivered, Remembered, Stamp
from tiendas.model.values import Transfer, tag_of
from tiendas.operator import transfers
from tiendas.operator.admin.backups import database_files, set_aside
from tiendas.operator.chain import Chain
from tiendas.operator.status import lagging, reconcile_commands
from tiendas.protocol.commands import Done, ReadStatus, ReadTransfers, StoreStatus, TransferList
from tiendas.settings.config import Config
from tiendas.settings.network import Store, parse_network
from tiendas.stock.notes import lost_memo
from tiendas.store.database_lock import is_running
from tiendas.system.files import write_private


class StoreChange(NamedTuple):
    store: Store
    behind: list[int]  # stores that still run on the old file, and need a copy of the new one


def add_store(
    chain: Chain, name: str = "", address: str | None = None, store: int | None = None
) -> StoreChange:
    """It joins the end of the ring. On one machine, its address defaults to the next port."""
    with _editing(chain.config) as stores:
        network = chain.config.network
        if store is None:
            store = 1 + max(each.id for each in network.stores)
        if any(each.id == store for each in network.stores):
            raise BadInput(f"the id {store} is taken; that of a retired store is never used again")
        if name and any(each.name.casefold() == name.casefold() for each in network.stores):
            raise Refused(f"there is a store called {name} already")
        if address is None and not network.on_loopback:
            raise BadInput("say where the new store runs, as in --address 10.8.0.5:9000")
        if address is None:
            address = f"127.0.0.1:{1 + max(each.network_address[1] for each in network.stores)}"
        stores.append({"id": store, "name": name, "address": address})
    return _spread(chain, store)


def set_paused(chain: Chain, store: int, paused: bool) -> StoreChange:
    chain.config.network.store(store)
    _set_flag(chain.config, store, "paused", paused)
    return _spread(chain, store)


def retire(chain: Chain, store: int) -> StoreChange:
    """Refuses while anything is left in the store, or on its way to or from it."""
    was_paused = chain.config.network.store(store).paused
    _refuse_if_in_use(chain, store)
    try:
        # Paused first, so that no order slips in between the last look and the end.
        if store in set_paused(chain, store, True).behind:
            raise Refused(
                f"{chain.title(store)} runs on another network.toml: retire it on its own machine"
            )
        _refuse_if_in_use(chain, store)
        _set_flag(chain.config, store, "retired", True)
    finally:
        _set_flag(chain.config, store, "paused", was_paused)
    return _spread(chain, store)


def retire_lost(chain: Chain, store: int, by: Stamp) -> StoreChange:
    """For a store that will never start again. What was on its way there is written off."""
    config = chain.config
    if not config.network.store(store, retired_too=True).retired:
        if is_running(config, store) or chain.doors.ask_each({store: ReadStatus()}):
            raise Refused(f"{chain.title(store)} is running, so it is not lost: drop --lost")
        _set_flag(config, store, "retired", True)
        set_aside(database_files(config, store), config.data / f"lost-store{store}")
    changed = _spread(chain, store)
    for other in chain.statuses():
        chain.write(other, Remembered(lost_memo(store), ""), by, Done)
        for each in _transfers_with(chain, other, store):
            if each.target == store:
                transfers.tell(chain, other, replace(each, closed=True), by)
    return changed


def _refuse_if_in_use(chain: Chain, store: int) -> None:
    statuses = chain.statuses()
    if store not in statuses:
        raise chain.no_answer([store], "it was not retired (if its ledger is gone, add --lost)")
    if silent := [each.id for each in chain.config.network.active if each.id not in statuses]:
        raise chain.no_answer(silent, f"goods may be on their way to store {store} unseen")
    if left := list(_loose_ends(chain, store, statuses)):
        raise Refused("\n  ".join([f"{chain.title(store)} cannot be retired yet:", *left]))


def _loose_ends(chain: Chain, store: int, statuses: dict[int, StoreStatus]) -> Iterator[str]:
    status = statuses[store]
    if units := sum(row.on_hand for row in chain.stock(store)):
        yield f"units on hand: {units:,}. Move them with `tiendas transfer send --everything`"
    if orders := status.reservations + status.locked_orders:
        yield f"open orders: {orders:,}. See `tiendas picklist --all` and `tiendas pause`"
    moving = {each.id for other in statuses for each in _transfers_with(chain, other, store)}
    if moving:
        yield f"open transfers: {', '.join(sorted(moving))}. Receive or close them"
    senders = [other for other, its in statuses.items() if its.undelivered_notes]
    if any(other == store or store in _awaiting_notes(chain, other) for other in senders):
        yield "news of a transfer or a return is still on its way. See `tiendas doctor`"
    if channels := sorted({*status.unread, *status.awaiting}):
        yield f"a web shop has not read its latest news. Run {reconcile_commands(channels)}"


def _transfers_with(chain: Chain, asked: int, store: int) -> list[Transfer]:
    found = chain.read(asked, ReadTransfers(), TransferList).transfers
    return [each for each in found if store in (each.source, each.target)]


def _awaiting_notes(chain: Chain, sender: int) -> set[int]:
    undelivered = {}
    for entry in chain.ledger(sender, tag_of(Note)):
        if isinstance(entry.record, Note):
            undelivered[entry.record.key] = entry.record.to
        elif isinstance(entry.record, NoteDelivered):
            undelivered.pop(entry.record.key, None)
    return set(undelivered.values())


def _set_flag(config: Config, store: int, flag: str, value: bool) -> None:
    with _editing(config) as stores:
        for each in stores:
            if each["id"] == store and value:
                each[flag] = True
            elif each["id"] == store:
                each.pop(flag, None)


@contextmanager
def changing(config: Config) -> Iterator[None]:
    """One change to the folder's files at a time, with `config` fresh before and after."""
    config.make_data_folder()
    with FileLock(config.data / "config.lock"):
        config.reload()
        yield
        config.reload()


@contextmanager
def _editing(config: Config) -> Iterator[Any]:
    """The file's stores, to change in place. Comments stay, and a bad result is not written."""
    path = config.network_file
    with changing(config):
        before = path.read_bytes().decode("utf-8-sig")
        document = tomlkit.parse(before)
        yield document["stores"]
        if (after := tomlkit.dumps(document)) != before:
            parse_network(after.encode(errors="replace"), path)
            write_private(path, after, replace=True, mode=path.stat().st_mode & 0o777)


def _spread(chain: Chain, store: int) -> StoreChange:
    network = chain.config.network
    behind, _ = lagging(chain, lambda traffic: traffic.network_digest == network.digest)
    return StoreChange(network.store(store, retired_too=True), behind)
