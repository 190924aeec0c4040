"""Changes to the chain: add, pause, resume and retire a store."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from tiendas.model.errors import BadInput, Refused
from tiendas.model.records import Note, NoteDelivered, Remembered, Stamp
from tiendas.model.values import Transfer, tag_of
from tiendas.operator import transfers
from tiendas.operator.admin import sharing
from tiendas.operator.admin.backups import database_files, set_aside
from tiendas.operator.chain import Chain
from tiendas.operator.status import answering, lagging, reconcile_commands
from tiendas.operator.transfers import open_at
from tiendas.protocol.commands import Done
from tiendas.protocol.status import ReadStatus, StoreStatus
from tiendas.settings.config import Config
from tiendas.settings.network import Store, network_from
from tiendas.settings.network_cards import bodies_of, ids_in
from tiendas.settings.network_file import NetworkFile, changing
from tiendas.stock.notes import lost_memo
from tiendas.store.database_lock import is_running


class StoreChange(NamedTuple):
    store: Store
    behind: list[int]  # stores that are not known to have it yet


def add_store(
    chain: Chain, name: str = "", address: str | None = None, store: int | None = None
) -> StoreChange:
    """It joins the end of the ring. On one machine, its address defaults to the next port."""
    config = chain.config
    with _editing(chain) as stores:
        network = config.network
        taken = {*network.names, *ids_in(NetworkFile(config).held().settings)}
        if store is None:
            store = 1 + max(taken)
        if store in taken:
            raise BadInput(f"the id {store} is taken; that of a retired store is never used again")
        for each in network.stores:
            if name and each.name.casefold() == name.casefold():
                move = f"tiendas invite --id {each.id} --address {address or 'IP:PORT'}"
                remedy = "It is retired" if each.retired else f"To move it: `{move}`"
                raise Refused(
                    f"there is a store called {name} already, at {each.address}. {remedy}"
                )
        if address is None and not network.on_loopback:
            raise BadInput("say where the new store runs, as in --address 10.8.0.5:9000")
        if address is None:
            address = f"127.0.0.1:{1 + max(each.network_address[1] for each in network.stores)}"
        stores[store] = Store(store, address, name)
    return _spread(chain, store)


def change_store(chain: Chain, store: int, **settings: object) -> StoreChange:
    with _editing(chain) as stores:
        stores[store] = replace(chain.config.network.store(store), **settings)
    return _spread(chain, store)


def set_paused(chain: Chain, store: int, paused: bool) -> StoreChange:
    return change_store(chain, store, paused=paused)


def retire(chain: Chain, store: int) -> StoreChange:
    """Refuses while anything is left in the store, or on its way to or from it."""
    was_paused = chain.config.network.store(store).paused
    _refuse_if_in_use(chain, store)
    try:
        # Paused first, so that no order slips in between the last look and the end.
        if store in set_paused(chain, store, True).behind:
            raise Refused(f"{chain.title(store)} did not take up the change: try again")
        _refuse_if_in_use(chain, store)
    except BaseException:
        set_paused(chain, store, was_paused)
        raise
    # It is told while it is still in the ring. Afterwards nobody would speak to it.
    with Chain(Config(chain.config.folder, "admin")) as before:
        changed = change_store(chain, store, retired=True, paused=was_paused)
        if not chain.config.database(store).exists():
            sharing.hand_out(before, NetworkFile(chain.config).held().cards, [store])
    return changed


def retire_lost(chain: Chain, store: int, by: Stamp) -> StoreChange:
    """For a store that will never start again. What was on its way there is written off."""
    config = chain.config
    if not config.network.store(store, retired_too=True).retired:
        if is_running(config, store) or chain.doors.ask_each({store: ReadStatus()}):
            raise Refused(f"{chain.title(store)} is running, so it is not lost: drop --lost")
        change_store(chain, store, retired=True)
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
    found = open_at(chain, asked)
    return [each for each in found if store in (each.source, each.target)]


def _awaiting_notes(chain: Chain, sender: int) -> set[int]:
    undelivered = {}
    for entry in chain.ledger(sender, tag_of(Note)):
        if isinstance(entry.record, Note):
            undelivered[entry.record.key] = entry.record.to
        elif isinstance(entry.record, NoteDelivered):
            undelivered.pop(entry.record.key, None)
    return set(undelivered.values())


@contextmanager
def _editing(chain: Chain) -> Iterator[dict[int, Store]]:
    """The stores, to change in place. A bad result is not written."""
    config, file = chain.config, NetworkFile(chain.config)
    if not sharing.running_here(config):
        sharing.catch_up(chain, sharing.in_touch(chain))
    with changing(config):
        config.reload(file.keep_in_step().network)
        stores = {store.id: store for store in config.network.stores}
        yield stores
        new = network_from(msgspec.to_builtins(replace(config.network, stores=(*stores.values(),))))
        changes = dict(bodies_of(new).items() - bodies_of(config.network).items())
        config.reload(file.keep_in_step(changes=changes).network)


def _spread(chain: Chain, store: int) -> StoreChange:
    """The store concerned is told even if it is cut. Any other learns when it is back."""
    config, network = chain.config, chain.config.network
    statuses = answering(chain)
    told = {*sharing.least_cut(statuses), *statuses.keys() & {store}}
    took = sharing.hand_out(chain, NetworkFile(config).held().cards, told)
    behind, _ = lagging(chain, lambda it: it.network_digest == network.digest, statuses, took)
    away = [each.id for each in network.active if not config.database(each.id).exists()]
    silent = [each for each in away if each not in statuses and each != store]
    behind += [] if network.on_loopback else silent
    return StoreChange(network.store(store, retired_too=True), sorted(behind))
