"""The storefront's levels, in the orders of events that real processes are slow to bring about."""

import random

import pytest
from msgspec.structs import replace

from ecommerce.model import Level, LevelPage
from ecommerce.woocommerce.shapes import WooProduct, WooShelf
from ecommerce.woocommerce.storefront import Storefront
from tiendas.model.products import Listing

TEA = WooProduct(1, "simple", None, "Tea", "", "tea", "", 9, backorders=False, link="tea")
LISTING = Listing("TEA", "Tea", "Tea")


def storefront_of(product=TEA, listing=LISTING):
    storefront = Storefront()
    storefront.take_products([product])
    storefront.take_listings(storefront.names, {"TEA": listing} if listing else {})
    return storefront


def hear(storefront, units, silent=(), selling=(0, 1), name="Tea", former_ids=()):
    levels = [Level(store, name, each, 0, former_ids) for store, each in units.items()]
    storefront.take_levels(LevelPage(levels, 0, False, silent, False), frozenset(selling))
    shelves = storefront.next_writes(10, only_urgent=False)
    storefront.written(shelves)
    return [each.level for each in shelves]


def test_a_silent_store_is_not_taken_for_empty_but_a_sale_elsewhere_still_shows():
    storefront = storefront_of()
    assert hear(storefront, {0: 2}, silent=(1,)) == []
    assert hear(storefront, {0: 1}, silent=(1,)) == [1]
    assert hear(storefront, {1: 7}) == [8]
    assert hear(storefront, {}, silent=(1,)) == []


def test_a_paused_store_is_left_out():
    storefront = storefront_of()
    assert hear(storefront, {0: 2, 1: 3}) == [5]
    assert hear(storefront, {}, selling=(0,)) == [2]


def test_a_renamed_product_goes_on_being_followed():
    storefront = storefront_of()
    assert hear(storefront, {0: 2, 1: 3}) == [5]
    assert hear(storefront, {0: 1}, name="Chai", former_ids=("TEA",)) == [4]


def test_only_the_catalogue_or_a_new_sku_hands_a_product_back_to_woocommerce():
    def writes(storefront):
        storefront.take_levels(LevelPage([], 0, False, (), True), frozenset({0}))
        return storefront.next_writes(10, only_urgent=False)

    assert writes(storefront_of(listing=None)) == []
    assert writes(storefront_of(listing=replace(LISTING, untracked=True))) == [
        WooShelf(1, "", None)
    ]
    assert writes(storefront_of(replace(TEA, sku="tea-copy"), None)) == [WooShelf(1, "", None)]


@pytest.mark.parametrize("seed", range(50))
def test_the_level_ends_right_whichever_writes_or_answers_are_lost(seed):
    dice, storefront, shown = random.Random(seed), storefront_of(), TEA.level
    for step in range(30):
        units = dice.randrange(3)
        page = LevelPage([Level(0, "Tea", units, 0)], 0, False, (), False)
        storefront.take_levels(page, frozenset({0}))
        fate = dice.choice(("done", "lost", "unanswered")) if step < 29 else "done"
        if shelves := storefront.next_writes(10, only_urgent=False):
            shown = shown if fate == "lost" else shelves[0].level
            (storefront.written if fate == "done" else storefront.not_written)(shelves)
    assert shown == units
