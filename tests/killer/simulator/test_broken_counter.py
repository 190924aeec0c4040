"""Broken rules for the counter, counts and clocks."""

from msgspec.structs import replace

from killer.simulator.world import Promise
from tests.killer.simulator.breaking import NO_DISK_LOST, breaks
from tiendas.model.values import less
from tiendas.protocol import commands
from tiendas.stock.books import Books
from tiendas.stock.ledger import Ledger
from tiendas.stock.reservations import Reservations
from tiendas.stock.shelf import Shelf
from tiendas.stock.stockroom import Stockroom
from tiendas.stock.timeline import Timeline
from tiendas.store.database import Database

BUSY = NO_DISK_LOST | {"storm_s": 5.0, "stores": 2, "products": 1, "tasks": 50}
JUMPY = BUSY | {"fault_kinds": ["clock_jump"], "faults": 20}


@breaks(Promise.ONE_OWNER, Shelf, "too_few", seed=2, **BUSY)
def test_the_counter_sells_reserved_units(real, shelf, lines):
    return less(lines, shelf._books.on_hand)


@breaks(Promise.ONE_OWNER, Reservations, "flag_shortages", seed=0, **BUSY, visits=18, plenty=30)
def test_a_loss_flags_no_reservation(real, reservations, products=()):
    return []


@breaks(Promise.DURABLE, Ledger, "keep_receipt", seed=0, **BUSY)
def test_a_repeated_sale_is_made_again(real, ledger, ref, receipt):
    pass


@breaks((Promise.DURABLE, Promise.COPIED), Database, "commit", seed=0, **BUSY)
def test_a_store_answers_before_it_commits(real, database, writes, books, **options):
    late = database.__dict__.pop("late", None)
    if late:
        real(database, late, books)
    if options:
        real(database, writes, books, **options)
    else:
        database.late = writes


@breaks(Promise.DURABLE, Stockroom, "_write", seed=2, **BUSY)
def test_a_count_undoes_the_sales_since(real, room, action, *rest):
    is_count = isinstance(action, commands.Count)
    return real(room, replace(action, age_s=0.0, earlier_s={}) if is_count else action, *rest)


@breaks(Promise.DURABLE, Timeline, "read", seed=0, **JUMPY)
def test_a_count_goes_by_the_times_as_they_were_written(real, timeline, position, at):
    return at


@breaks(Promise.DURABLE, Ledger, "counted_since", seed=2, **BUSY)
def test_a_late_delivery_is_added_to_a_count(real, ledger, product, utc):
    return False


@breaks(Promise.HONEST, Books, "_postpone", seed=0, **JUMPY, plenty=30)
def test_a_step_of_the_clock_ends_a_hold(real, books, by_s):
    return real(books, min(by_s, 0))


@breaks(Promise.TRADING, Reservations, "expire", seed=0, **BUSY)
def test_a_reservation_never_expires(real, reservations, due):
    return []


@breaks(Promise.TRADING, Shelf, "too_few", seed=0, **BUSY, plenty=4, visits=0)
def test_the_counter_keeps_back_the_last_unit(real, shelf, lines):
    return real(shelf, {product: units + 1 for product, units in lines.items()})
