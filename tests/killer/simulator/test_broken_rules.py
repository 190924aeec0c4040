"""The checker can fail: each case breaks one rule of the product, and some seed must catch it."""

from math import inf

import pytest
from msgspec.structs import replace

from ecommerce.journal import states
from ecommerce.journal.journal import Journal
from ecommerce.rules import store_health
from ecommerce.rules.decider import Decider
from ecommerce.rules.offer_search import OfferSearch
from ecommerce.rules.reservation_sync import ReservationSync
from ecommerce.rules.ring_news import RingNews
from killer.simulator.administrators import Administrators
from killer.simulator.run import run_seed
from killer.simulator.world import Promise
from tiendas.cards.spread import Spread
from tiendas.copies.holders import Holders
from tiendas.copies.waiting_room import WaitingRoom
from tiendas.model.values import Handling, Status, less
from tiendas.protocol import commands
from tiendas.protocol.messages import Greeting
from tiendas.settings import user_cards
from tiendas.stock import channels, offers
from tiendas.stock.books import Books
from tiendas.stock.channels import Channels
from tiendas.stock.ledger import Ledger
from tiendas.stock.locks import Locks
from tiendas.stock.reservations import Reservations
from tiendas.stock.shelf import Shelf
from tiendas.stock.stockroom import Stockroom
from tiendas.stock.timeline import Timeline
from tiendas.store.copied_stock import CopiedStock
from tiendas.store.copy_pages import Pages
from tiendas.store.database import Database
from tiendas.store.held_copies import HeldCopies

MOST_SEEDS = 1_000
CASES = []


def breaks(promise, owner, name, *extensions):
    """The function takes the place of `owner.name`, and is given the real one first."""

    def register(broken):
        CASES.append(pytest.param(promise, owner, name, broken, extensions, id=broken.__name__))

    return register


@breaks(Promise.ONE_OWNER, Shelf, "too_few")
def the_counter_sells_reserved_units(real, shelf, lines):
    return less(lines, shelf._books.on_hand)


@breaks(Promise.ONE_OWNER, Reservations, "flag_shortages")
def a_loss_flags_no_reservation(real, reservations, products=()):
    return []


@breaks(Promise.HONEST, ReservationSync, "_take_answer")
def silence_counts_as_gone(real, sync, store, want, number, reply):
    if reply is None:
        unanswered = [wish.order for wish in want.wishes if wish.sequence == 1]
        sync._journal.impose(unanswered, store, Status.GONE, 0.0)
    real(sync, store, want, number, reply)


@breaks(Promise.ONE_FILL, Decider, "_claim")
def a_decision_without_compare_and_set(real, decider, search):
    decider._journal.lock()
    return {}


@breaks(Promise.ONE_FILL, Journal, "__init__")
def keep_is_sent_before_the_decision_is_on_disk(real, journal, sql, fresh_id):
    real(journal, sql, fresh_id)
    begin = sql.begin
    sql.begin = lambda synced: begin(
        synced=journal.memo(store_health.PHASE) != store_health.TRUSTED
    )


@breaks(Promise.ONE_FILL, Ledger, "reservations")
def a_store_says_gone_without_reading_its_disk(real, ledger, token, places):
    found = real(ledger, token, places)
    return {place: each for place, each in found.items() if each.key in ledger.books.open}


@breaks(Promise.DURABLE, Stockroom, "start")
def tokens_are_used_again_after_a_restart(real, room, boot, *rest):
    real(room, room.store + 1, *rest)


@breaks(Promise.DURABLE, Channels, "freeze")
def a_restored_store_carries_on(real, channels, channel=None):
    pass


@breaks(Promise.ONE_FILL, Channels, "answer")
def a_store_has_no_fence_against_the_journal_that_a_clone_replaced(real, channels, query):
    binding = channels._books.bindings.get(query.channel)
    if binding is None:
        return real(channels, query)
    holders = channels.__dict__.setdefault("holders", {})
    holders[binding.incarnation.id] = binding.holder
    old = holders.get(query.incarnation)
    if old is None or old.incarnation.home == binding.incarnation.home:
        return real(channels, query)
    answer = real(channels, replace(query, incarnation=binding.incarnation.id))
    return replace(answer, holder=old, copied=[]) if isinstance(answer, Greeting) else answer


@breaks(Promise.ONE_FILL, Journal, "end_of")
def a_journal_takes_any_incarnation_for_its_own(real, journal, incarnation):
    return 2**60


@breaks(Promise.VOUCHED, offers, "set_apart")
def what_nobody_has_counted_goes_on_the_web(real, order, *_):
    return order, []


@breaks(Promise.HONEST, OfferSearch, "take_no_stock")
def an_uncounted_product_is_out_of_stock(real, offer_search, answer):
    real(offer_search, replace(answer, unsure=()))


@breaks(Promise.DURABLE, Ledger, "keep_receipt")
def a_repeated_sale_is_made_again(real, ledger, ref, receipt):
    pass


@breaks(Promise.DURABLE, Database, "commit")
def a_store_answers_before_it_commits(real, database, writes, books, **options):
    late = database.__dict__.pop("late", None)
    if late:
        real(database, late, books)
    if options:
        real(database, writes, books, **options)
    else:
        database.late = writes


@breaks(Promise.DURABLE, Stockroom, "_write")
def a_count_undoes_the_sales_since(real, room, action, *rest):
    is_count = isinstance(action, commands.Count)
    return real(room, replace(action, age_s=0.0, earlier_s={}) if is_count else action, *rest)


@breaks(Promise.DURABLE, Timeline, "read")
def a_count_goes_by_the_times_as_they_were_written(real, timeline, position, at):
    return at


@breaks(Promise.DURABLE, Ledger, "counted_since")
def a_late_delivery_is_added_to_a_count(real, ledger, product, utc):
    return False


@breaks(Promise.HONEST, Books, "_postpone")
def a_step_of_the_clock_ends_a_hold(real, books, by_s):
    return real(books, min(by_s, 0))


@breaks(Promise.TRADING, Reservations, "expire")
def a_reservation_never_expires(real, reservations, due):
    return []


@breaks(Promise.TRADING, Shelf, "too_few")
def the_counter_keeps_back_the_last_unit(real, shelf, lines):
    return real(shelf, {product: units + 1 for product, units in lines.items()})


@breaks(Promise.HONEST, OfferSearch, "take_no_stock")
def a_locked_unit_counts_as_no_stock(real, offer_search, answer):
    real(offer_search, replace(answer, busy=[]))


@breaks(Promise.HONEST, OfferSearch, "take_no_stock")
def a_skipped_store_counts_as_having_said_no(real, offer_search, answer):
    real(offer_search, replace(answer, visited=answer.visited + answer.skipped, skipped=()))


@breaks(Promise.HONEST, states, "make_wish")
def a_cancel_does_not_wait_for_the_store(real, state, change):
    changed = real(state, change)
    for part in state.parts if change.wish is Status.CANCELLED else ():
        states.impose(state, part, Status.CANCELLED)
    return changed


@breaks(Promise.HONEST, states, "_asked_of_parts")
def a_split_is_sold_before_every_part_is_held(real, state):
    return state.wish


@breaks(Promise.SETTLES, Locks, "lapse")
def a_stray_lock_never_lapses(real, locks, now):
    for lock in locks._locks.values():
        lock.lapses_at = inf


@breaks(Promise.SETTLES, ReservationSync, "_sweep")
def nobody_finishes_what_a_crash_left_pending(real, sync):
    pass


@breaks(Promise.ONE_OWNER, channels, "can_amend")
def an_amendment_adds_units_that_are_not_free(real, old, lines, free):
    return real(old, lines, lines)


@breaks(Promise.HONEST, channels, "amended")
def an_amendment_adds_and_drops_nothing(real, old, lines, sequence):
    return real(old, old.lines | lines, sequence)


@breaks(Promise.HONEST, states, "wish_for")
def a_refused_amendment_is_tried_again_with_the_next_wish(real, state, part):
    return replace(real(state, part), lines=state.new_lines)


@breaks(Promise.HONEST, Handling, "lets_expire")
def an_order_to_ship_expires(real, handling, status):
    return real(Handling(), status)


@breaks(Promise.DURABLE, Ledger, "unheard")
def an_answer_that_overtakes_the_feed_hides_its_events(real, ledger, token, present, heard):
    return []


@breaks(Promise.DURABLE, states, "_news_in")
def a_shipped_event_has_no_tracking(real, state, part, report):
    return real(state, part, replace(report, tracking=""))


@breaks(Promise.SHARED, Spread, "_fetch_next", Administrators)
def what_a_store_missed_is_never_fetched(real, spread, now):
    spread._heard = {store: dict(spread._index.digests) for store in spread._heard}


@breaks(Promise.SHARED, user_cards, "next_card", Administrators)
def a_removal_starts_no_new_life(real, *arguments):
    card = real(*arguments)
    return card and replace(card, life=0, edits=card.edits if card.body else 0)


@breaks(Promise.HONEST, RingNews, "see", Administrators)
def a_web_shop_keeps_its_outdated_ring(real, news, store, digest):
    return True


@breaks(Promise.COPIED, WaitingRoom, "release")
def a_store_answers_before_its_copy_has_the_write(real, room, now):
    going = [message for each in room._waiting for message in each.messages]
    room._waiting.clear()
    return going


@breaks(Promise.COPIED, Pages, "add")
def a_copy_misses_its_refs(real, pages, page, through):
    real(pages, page, through)
    pages.database.sql.execute("UPDATE receipts SET ref = 'lost ' || rowid")


@breaks(Promise.COPIED, Holders, "take_place")
def a_store_takes_its_holders_word_for_more_than_it_said(real, holders, store, place, now):
    real(holders, store, holders._ledger.head(), now)


@breaks(Promise.SETTLES, HeldCopies, "take_sighting")
def nobody_holds_a_copy(real, held, store, sighting, now):
    return real(held, store, replace(sighting, hold=False), now)


@breaks(Promise.SETTLES, CopiedStock, "_take_known")
def a_store_that_could_ask_nobody_never_checks(real, stock, sender, known):
    stock._holders.take_known(sender, known)


@pytest.mark.parametrize(("promise", "owner", "name", "broken", "extensions"), CASES)
def test_a_broken_rule_is_caught(monkeypatch, promise, owner, name, broken, extensions):
    real = getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *given, **options: broken(real, *given, **options))
    for seed in range(MOST_SEEDS):
        if (run_seed(seed, extensions=extensions).failure or "").startswith(promise):
            break
    else:
        pytest.fail(f"no seed broke the promise that {promise}")
    monkeypatch.undo()
    assert run_seed(seed, extensions=extensions).failure is None
