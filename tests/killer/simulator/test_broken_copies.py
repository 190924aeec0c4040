"""Broken rules for the copy of a store's ledger."""

from msgspec.structs import replace

from killer.simulator.world import Promise
from tests.killer.simulator.breaking import NO_DISK_LOST, breaks
from tiendas.copies.holders import Holders
from tiendas.copies.waiting_room import WaitingRoom
from tiendas.store.copied_stock import CopiedStock
from tiendas.store.copy_pages import Pages
from tiendas.store.held_copies import HeldCopies

SMALL = NO_DISK_LOST | {"storm_s": 2.0, "stores": 2, "channels": 1}


@breaks(Promise.COPIED, WaitingRoom, "release", seed=0, **SMALL)
def test_a_store_answers_before_its_copy_has_the_write(real, room, now):
    going = [message for each in room._waiting for message in each.messages]
    room._waiting.clear()
    return going


@breaks(Promise.COPIED, Pages, "add", seed=0, **SMALL)
def test_a_copy_misses_its_refs(real, pages, page, through):
    real(pages, page, through)
    pages.database.sql.execute("UPDATE receipts SET ref = 'lost ' || rowid")


@breaks(Promise.COPIED, Holders, "take_place", seed=0, **SMALL, tasks=30)
def test_a_store_takes_its_holders_word_for_more_than_it_said(real, holders, store, place, now):
    real(holders, store, holders._ledger.head(), now)


@breaks(Promise.SETTLES, HeldCopies, "take_sighting", seed=0, **SMALL)
def test_nobody_holds_a_copy(real, held, store, sighting, now):
    return real(held, store, replace(sighting, hold=False), now)


@breaks(
    Promise.SETTLES,
    CopiedStock,
    "_take_known",
    seed=0,
    **SMALL | {"copies_share": 1, "storm_s": 14.0},
    old_folders=8,
    dead_disks=0,
    visits=0,
    tasks=30,
    faults=0,
)
def test_a_store_that_could_ask_nobody_never_checks(real, stock, sender, known, now):
    stock._holders.take_known(sender, known)
