"""Broken rules for the way of a web order."""

from math import inf

from msgspec.structs import replace

from ecommerce.journal import states
from ecommerce.journal.journal import Journal
from ecommerce.rules import store_health
from ecommerce.rules.decider import Decider
from ecommerce.rules.offer_search import OfferSearch
from ecommerce.rules.reservation_sync import ReservationSync
from killer.simulator.world import Promise
from tests.killer.simulator.breaking import NO_DISK_LOST, breaks
from tiendas.model.values import Status
from tiendas.stock.ledger import Ledger
from tiendas.stock.locks import Locks
from tiendas.stock.stockroom import Stockroom

BUSY = NO_DISK_LOST | {"storm_s": 2.0, "visits": 18, "tasks": 3}
ROUGH = BUSY | {"plenty": 30, "ambush_share": 0.25, "faults": 9}


@breaks(
    (Promise.HONEST, Promise.ONE_FILL),
    ReservationSync,
    "_take_answer",
    seed=2,
    **ROUGH,
    fault_kinds=["cut"],
)
def test_silence_counts_as_gone(real, sync, store, want, number, reply):
    if reply is None:
        unanswered = [wish.order for wish in want.wishes if wish.sequence == 1]
        sync._journal.impose(unanswered, store, Status.GONE, 0.0)
    real(sync, store, want, number, reply)


@breaks(Promise.ONE_FILL, Decider, "_claim", seed=2, **BUSY, shops=2)
def test_a_decision_without_compare_and_set(real, decider, search):
    decider._journal.lock()
    return {}


@breaks(
    (Promise.SETTLES, Promise.ONE_FILL),
    Journal,
    "__init__",
    seed=0,
    **ROUGH,
    fault_kinds=["power_cut"],
)
def test_keep_is_sent_before_the_decision_is_on_disk(real, journal, sql, fresh_id):
    real(journal, sql, fresh_id)
    begin = sql.begin
    sql.begin = lambda synced: begin(
        synced=journal.memo(store_health.PHASE) != store_health.TRUSTED
    )


@breaks(
    (Promise.HONEST, Promise.ONE_FILL),
    Ledger,
    "reservations",
    seed=0,
    **ROUGH,
    fault_kinds=["crash"],
)
def test_a_store_says_gone_without_reading_its_disk(real, ledger, token, places):
    found = real(ledger, token, places)
    return {place: each for place, each in found.items() if each.key in ledger.books.open}


@breaks(Promise.DURABLE, Stockroom, "start", seed=0, **ROUGH, fault_kinds=["crash"])
def test_tokens_are_used_again_after_a_restart(real, room, boot, *rest):
    real(room, room.store + 1, *rest)


@breaks(
    Promise.HONEST, OfferSearch, "take_no_stock", seed=0, **BUSY, products=1, plenty=4, loss=0.2
)
def test_a_locked_unit_counts_as_no_stock(real, offer_search, answer):
    real(offer_search, replace(answer, busy=[]))


@breaks(
    Promise.HONEST,
    OfferSearch,
    "take_no_stock",
    seed=0,
    **BUSY,
    plenty=4,
    faults=5,
    fault_kinds=["cut"],
)
def test_a_skipped_store_counts_as_having_said_no(real, offer_search, answer):
    real(offer_search, replace(answer, visited=answer.visited + answer.skipped, skipped=()))


@breaks(Promise.HONEST, states, "make_wish", seed=0, **BUSY, plenty=30)
def test_a_cancel_does_not_wait_for_the_store(real, state, change):
    changed = real(state, change)
    for part in state.parts if change.wish is Status.CANCELLED else ():
        states.impose(state, part, Status.CANCELLED)
    return changed


@breaks(
    Promise.HONEST,
    states,
    "_asked_of_parts",
    seed=1,
    **BUSY,
    split_share=1,
    plenty=30,
    products=4,
    stores=4,
)
def test_a_split_is_sold_before_every_part_is_held(real, state):
    return state.wish


@breaks(Promise.SETTLES, Locks, "lapse", seed=5, **ROUGH, fault_kinds=["partition"], loss=0.3)
def test_a_stray_lock_never_lapses(real, locks, now):
    for lock in locks._locks.values():
        lock.lapses_at = inf


@breaks(Promise.SETTLES, ReservationSync, "_sweep", seed=0, **ROUGH, fault_kinds=["crash"])
def test_nobody_finishes_what_a_crash_left_pending(real, sync):
    pass
