"""Broken rules for what the stores share: users, the ring and the catalogue."""

from msgspec.structs import replace

from ecommerce.rules.ring_news import RingNews
from killer.simulator.administrators import Administrators
from killer.simulator.buyers import Buyers
from killer.simulator.world import Promise
from tests.killer.simulator.breaking import NO_DISK_LOST, breaks
from tiendas.cards.spread import Spread
from tiendas.catalogue.aliases import Aliases
from tiendas.model.values import Reservation
from tiendas.settings import user_cards

SHORT = NO_DISK_LOST | {"storm_s": 2.0}
EDITS = SHORT | {
    "users_share": 1,
    "user_edits": 16,
    "visits": 5,
    "faults": 5,
    "fault_kinds": ["cut"],
}


@breaks(Promise.SHARED, Spread, "_fetch_next", Administrators, seed=0, **EDITS)
def test_what_a_store_missed_is_never_fetched(real, spread, now):
    spread._heard = {store: dict(spread._index.digests) for store in spread._heard}


@breaks(Promise.SHARED, user_cards, "next_card", Administrators, seed=0, **EDITS)
def test_a_removal_starts_no_new_life(real, *arguments):
    card = real(*arguments)
    return card and replace(card, life=0, edits=card.edits if card.body else 0)


@breaks(
    Promise.HONEST, RingNews, "see", Administrators, seed=0, **SHORT, outdated_share=1, plenty=4
)
def test_a_web_shop_keeps_its_outdated_ring(real, news, store, digest):
    return True


@breaks(Promise.DURABLE, Reservation, "set_aside", Buyers, seed=1, **SHORT, alias_share=0.5)
def test_a_barcode_sets_aside_no_stock_of_its_product(real, reservation):
    return reservation.remaining


@breaks(Promise.SETTLES, Aliases, "_settle", Buyers, seed=0, **SHORT, alias_share=0.5, products=4)
def test_the_first_card_to_arrive_wins_a_barcode(real, *_):
    pass
