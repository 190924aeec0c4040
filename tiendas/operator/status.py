"""Each store's state at a glance."""

import shlex
import time
from collections.abc import Callable, Collection
from typing import Literal

from msgspec import Struct

from tiendas.operator.chain import Chain
from tiendas.operator.losses import doubts
from tiendas.operator.side_doors import SILENCE_S
from tiendas.protocol.status import ReadStatus, StoreStatus, Traffic
from tiendas.settings.network import Store
from tiendas.store.database_lock import is_running

RELOAD_S = 10.0  # a store looks at its files twice a second, unless it is very busy


class StoreState(Struct, frozen=True, omit_defaults=True):
    store: int
    state: Literal["up", "cut", "down"]
    name: str
    address: str
    web: str  # "open", or why it is not
    products: int | None = None
    reservations: int | None = None
    paused: bool = False
    frozen: bool = False  # it lost data, and waits for a channel to replay its orders
    copied: bool | None = None  # whether a neighbour has every write that it has answered
    remarks: list[str] = []
    version: str | None = None  # of tiendas


def states(chain: Chain, silence_s: float = SILENCE_S) -> list[StoreState]:
    """In ring order. A retired store is no longer part of the chain, and is left out."""
    statuses = chain.statuses(silence_s)
    found = [state_of(store, statuses.get(store.id)) for store in chain.config.network.active]
    for state in found:
        if trouble := chain.doors.wire_trouble(state.store):
            state.remarks.append(trouble)
    return found


def state_of(store: Store, status: StoreStatus | None) -> StoreState:
    remarks = ["paused: takes no web orders"] if store.paused else []
    if status is None or status.traffic is None:
        who = store.name, store.address
        return StoreState(store.id, "down", *who, "is down", paused=store.paused, remarks=remarks)
    traffic = status.traffic
    found = list(doubts(store.id, status))
    remarks += [each.what for each in found]
    closed = [each.what for each in found if each.closes_web]
    closed += ["is paused"] if store.paused else []
    closed += ["is cut off"] if traffic.cut else []
    if trouble := copy_trouble(status):
        remarks.append(f"not copied: {trouble}")
    if traffic.loss or traffic.delay_s:
        remarks.append(f"bad link: {traffic.loss:.0%} loss, {traffic.delay_s * 1000:.0f} ms delay")
    if status.undelivered_notes:
        remarks.append(f"notes for other stores still to deliver: {status.undelivered_notes:,}")
    return StoreState(
        *(store.id, "cut" if traffic.cut else "up", store.name, store.address),
        web="; ".join(closed) or "open",
        products=status.products,
        reservations=status.reservations,
        paused=store.paused,
        frozen=bool(status.awaiting),
        remarks=remarks,
        version=traffic.version,
        copied=not trouble,
    )


def reconcile_commands(channels: list[str]) -> str:
    return " and ".join(f"`ecommerce reconcile --channel {shlex.quote(it)}`" for it in channels)


def copy_trouble(status: StoreStatus) -> str | None:
    """Why a running store's latest writes may be on its own disk alone."""
    copy = status.copy
    if copy is None or copy.holder is None:
        return "there is no other store"
    if status.traffic and status.traffic.cut:
        return "it is cut"
    return None if copy.copied else f"store {copy.holder} is silent, or has yet to catch up"


def answering(chain: Chain) -> dict[int, StoreStatus]:
    """A store that has never run here, or is stopped, is not worth a long wait."""
    return chain.statuses(0.3 if chain.config.network.on_loopback else SILENCE_S)


def lagging(
    chain: Chain,
    is_current: Callable[[Traffic], bool],
    statuses: dict[int, StoreStatus],
    told: Collection[int] = (),
) -> tuple[list[int], list[int]]:
    """Gives this folder's stores, and those told, time to take up a change.

    Returns the stores that have not, and the silent.
    """
    config, deadline = chain.config, time.monotonic() + RELOAD_S
    stores = [store.id for store in config.network.active]
    expected = [store for store in stores if store in told or is_running(config, store)]
    found = {store: status.traffic for store, status in statuses.items()}
    while True:
        behind = [
            store for store, traffic in found.items() if not traffic or not is_current(traffic)
        ]
        waiting = [store for store in expected if store in behind or store not in found]
        if not waiting or time.monotonic() > deadline:
            return behind, [store for store in stores if store not in found]
        time.sleep(0.05)
        answers = chain.doors.ask_each({store: ReadStatus() for store in waiting})
        found |= {store: getattr(it.outcome, "traffic", None) for store, it in answers.items()}
