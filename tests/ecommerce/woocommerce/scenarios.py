"""What must hold on any site. The stand-in and the real shop both run these, word for word."""

import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

from tests.ecommerce.woocommerce.harness import Item
from tests.support import wait_for


class Scenarios:
    def test_a_paid_order_is_reserved_then_ready_then_collected(self, shop):
        item = shop.item(2, 3)
        order = shop.buy({item: 2}, store=1)
        code = shop.code(order)
        shop.promised(item, 0, 2)
        shop.shows(item, 3)
        shop.counter("ready", "--id", 1, code)
        shop.becomes(order, "tiendas-ready")
        shop.counter("pickup", "--id", 1, code)
        shop.becomes(order, "completed")
        shop.note(order, "Collected at")
        assert shop.on_hand(item.sku)[:2] == [2, 1] and shop.site.level(item.id) == 3
        notes = shop.site.notes(order)
        assert len(notes) == len(set(notes))
        shop.site.set_quantity(order, 3)
        shop.note(order, f"{item.sku}=1 was added after the hand-over")
        assert code not in shop.log_file.read_text() and shop.key not in shop.log_file.read_text()

    def test_a_sku_in_another_letter_case_is_not_taken_for_a_late_addition(self, shop):
        shop.stock(sku := shop.sku(), 5)
        item = Item(shop.site.add_product(sku.lower(), 99), sku)
        shop.shows(item, 5)
        order = shop.buy({item: 2}, store=0)
        shop.counter("pickup", "--id", 0, shop.code(order))
        shop.note(order, "Collected at")
        assert not [note for note in shop.site.notes(order) if "Needs a person" in note]
        shop.site.set_quantity(order, 3)
        shop.note(order, f"{sku}=1 was added after the hand-over")

    def test_an_order_to_ship_is_split_and_gets_its_tracking_numbers(self, shop):
        first, second = shop.item(2), shop.item(0, 1)
        order = shop.buy({first: 2, second: 1})
        attempt = shop.attempt(order)
        shop.kill()
        shop.counter("ship", "--id", 0, attempt, "--only", f"{first.sku}=1", "--tracking", "T-1")
        shop.counter("ship", "--id", 0, attempt, "--tracking", "T-2")
        shop.counter("ship", "--id", 1, attempt, "--tracking", "T-3")
        shop.start()
        shop.becomes(order, "completed")
        assert all(shop.note(order, f"number is T-{number}") for number in (1, 2, 3))
        shop.shows(first, 0)

    def test_a_store_that_lacks_it_names_those_that_have_it(self, shop):
        item = shop.item(1, 2)
        shopper = shop.site.shopper()
        refusal = shopper.check_out({item: 2}, store=0).refusal
        assert item.sku in refusal and "Norte" in refusal
        assert shopper.check_out({item: 2}, store=1).order
        shop.promised(item, 0, 2)

    def test_what_is_cancelled_failed_refunded_or_deleted_goes_back_once(self, shop):
        item = shop.item(6)
        orders = [shop.buy({item: 1}, store=0) for _ in range(5)]
        for order in orders:
            shop.code(order)
        shop.shows(item, 1)
        for order, status in zip(orders, ("cancelled", "failed", "refunded"), strict=False):
            shop.site.set_status(order, status)
        shop.site.delete(orders[3], for_good=False)
        shop.site.delete(orders[4], for_good=True)
        shop.promised(item, 0)
        shop.shows(item, 6)
        shop.note(orders[0], "on sale again")
        shop.site.set_status(orders[0], "processing")
        shop.promised(item, 1)
        shop.shows(item, 5)

    def test_edits_and_refunds_amend_and_never_lose_the_units(self, shop):
        item = shop.item(3)
        order = shop.buy({item: 1}, store=0)
        code = shop.code(order)
        shop.site.set_quantity(order, 3)
        shop.promised(item, 3)
        shop.site.refund(order, 1)
        shop.promised(item, 2)
        shop.site.set_quantity(order, 9)
        shop.note(order, "cannot add")
        shop.becomes(order, "on-hold")
        shop.promised(item, 2)
        shop.shows(item, 1)
        shop.counter("pickup", "--id", 0, code)
        assert shop.on_hand(item.sku)[0] == 1

    def test_a_shopper_is_not_blocked_by_her_own_hold(self, shop):
        item, other = shop.item(1), shop.item(1)
        shopper = shop.site.shopper()
        first = shopper.check_out({item: 1}, store=0, pay="later").order
        shop.shows(item, 0)
        assert shop.site.shopper().check_out({item: 1}, store=0).refusal
        assert shopper.check_out({item: 1}, store=0, pay="later").order == first
        second = shopper.check_out({item: 1, other: 1}, store=0)
        assert second.order, second.refusal
        shop.code(second.order)
        shop.site.set_status(first, "processing")  # she pays in the first tab too
        shop.note(first, "nothing is reserved")
        shop.becomes(first, "on-hold")
        shop.promised(item, 1)
        shop.stock(item.sku, 1)
        shop.site.set_status(first, "processing")
        shop.code(first)
        shop.promised(item, 2)

    def test_a_declined_card_frees_the_unit_and_the_next_try_gets_it(self, shop):
        item = shop.item(1)
        shopper = shop.site.shopper()
        assert shopper.check_out({item: 1}, store=0, pay="declined").refusal
        shop.promised(item, 0)
        shop.code(shopper.check_out({item: 1}, store=0).order)
        shop.promised(item, 1)

    def test_a_late_payment_is_placed_again_and_a_late_customer_is_flagged(self, shop):
        item = shop.item(1)
        with shop.short_holds():
            order = shop.buy({item: 1}, store=0, pay="later")
            shop.promised(item, 0)
            shop.site.set_status(order, "processing")
            assert shop.attempt(order).endswith("-2")
            shop.note(order, "not collected in time")
        shop.becomes(order, "on-hold")
        shop.shows(item, 1)

    def test_a_bank_transfer_is_held_and_not_collectable_until_it_is_paid(self, shop):
        item = shop.item(2)
        order = shop.buy({item: 1}, store=0, pay="transfer")
        client = shop.client()

        def is_held_for_a_week():
            held = client.order_page(limit=1000, status="held").orders
            ends = [each.expires_at for each in held if each.order.startswith(f"{order}-")]
            return ends and (ends[0] - datetime.now(UTC)).days >= 6

        wait_for(is_held_for_a_week, "a week's hold")
        shop.site.set_status(order, "completed")  # the staff took the money and gave her the goods
        shop.note(order, "Collected at")
        assert shop.levels(item.sku)[0] == (1, 0)
        shop.shows(item, 1)

    def test_a_count_that_leaves_an_order_short_is_flagged(self, shop):
        item = shop.item(2)
        order = shop.buy({item: 2}, store=0)
        shop.code(order)
        shop.counter("write-off", "--id", 0, f"{item.sku}=1", "--reason", "broken")
        shop.note(order, f"is short of {item.sku}=1")
        shop.becomes(order, "on-hold")

    def test_what_no_store_stocks_is_left_to_woocommerce(self, shop):
        item, sku = shop.item(2), shop.sku()
        own = Item(shop.site.add_product(sku, 7, name="Poster"), sku)
        order = shop.buy({item: 1, own: 2}, store=0)
        shop.code(order)
        shop.shows(item, 1)
        assert shop.site.level(own.id) == 5
        assert "delivery: $15.00; 2 x Poster" in shop.counter("picklist", "--id", 0).stdout

    def test_a_level_that_somebody_types_over_is_put_right(self, shop):
        item = shop.item(4)
        shop.site.set_level(item.id, 40)
        shop.shows(item, 4)

    def test_thirty_shoppers_and_a_till_race_for_five_units(self, shop):
        item = shop.item(3, 2)
        shoppers = [shop.site.shopper(classic=bool(each % 2)) for each in range(30)]
        for number, shopper in enumerate(shoppers):
            shopper.fill({item: 1}, store=(0, 1, None)[number % 3])
        gun = threading.Barrier(31)

        def pay(shopper):
            gun.wait()
            return shopper.pay()

        def till():
            gun.wait()
            wait_for(lambda: any(held for _, held in shop.levels(item.sku)), "the first shopper")
            return [shop.sell(store, item.sku) for store in (0, 1)].count(True)

        with ThreadPoolExecutor(31) as pool:
            at_counter, tries = pool.submit(till), list(pool.map(pay, shoppers))
        orders = [each.order for each in tries if each.order]
        assert len(orders) + at_counter.result() == 5, tries
        assert all("stock" in it.refusal or "enough" in it.refusal for it in tries if not it.order)
        for order in orders:
            shop.attempt(order)
        assert [sum(each) for each in zip(*shop.levels(item.sku), strict=True)] == [len(orders)] * 2
        shop.shows(item, 0)

    def test_with_a_store_cut_nothing_is_oversold_and_all_ends_right(self, shop):
        item = shop.item(3, 1)
        unpaid, unwanted = shop.buy({item: 1}, store=0, pay="later"), shop.buy({item: 1}, store=0)
        shop.code(unwanted)
        shop.cut(0)
        try:
            shop.site.set_status(unpaid, "processing")
            shop.site.set_status(unwanted, "cancelled")
            assert "just now" in shop.site.shopper().check_out({item: 1}, store=0).refusal
            shop.code(shop.buy({item: 1}, store=1))
            assert shop.sell(0, item.sku)
            shop.note(unpaid, "still trying")
        finally:
            shop.restore()
        shop.code(unpaid)
        shop.promised(item, 1, 1)
        shop.shows(item, 1)

    def test_with_no_connector_checkout_is_refused_and_it_then_catches_up(self, shop):
        item = shop.item(5)
        unpaid = shop.buy({item: 1}, store=0, pay="later")
        unwanted, edited = shop.buy({item: 1}, store=0), shop.buy({item: 1}, store=0)
        shop.code(unwanted), shop.code(edited)
        shop.kill()
        assert "just now" in shop.site.shopper().check_out({item: 1}, store=0).refusal
        shop.site.set_status(unpaid, "completed")
        shop.site.delete(unwanted, for_good=True)
        shop.site.set_quantity(edited, 2)
        by_phone = shop.site.add_order(item.id, "completed")
        shop.start()
        shop.note(unpaid, "Collected at"), shop.note(by_phone, "Collected at")
        shop.promised(item, 2)
        shop.shows(item, 1)

    def test_the_connector_is_killed_in_the_middle_of_orders(self, shop):
        item = shop.item(20)
        shoppers = [shop.site.shopper(classic=bool(each % 2)) for each in range(12)]
        for shopper in shoppers:
            shopper.fill({item: 1}, store=0)
        with ThreadPoolExecutor(4) as pool:
            tries = [pool.submit(shopper.pay) for shopper in shoppers]
            wait_for(lambda: shop.levels(item.sku)[0][1], "the first hold")
            shop.kill()
        orders = [each.result().order for each in tries if each.result().order]
        shop.start()
        for order in orders:
            shop.code(order)
        shop.promised(item, len(orders))
        shop.shows(item, 20 - len(orders))

    def test_what_happens_while_the_site_is_down_reaches_it(self, shop):
        item = shop.item(3)
        order = shop.buy({item: 1}, store=0)
        code = shop.code(order)
        with shop.site.down():
            shop.counter("pickup", "--id", 0, code)
            assert shop.sell(0, item.sku)
            wait_for(lambda: shop.logged("waiting"), "a complaint")
        shop.becomes(order, "completed")
        shop.shows(item, 1)

    def test_the_import_brings_variations_barcodes_and_untracked_products(self, shop):
        site, (shirt, small, shoe, big, card, plain) = shop.site, [shop.sku() for _ in range(6)]
        barcode = f"84{int(plain[1:], 16):011}"
        sizes = site.add_product(shirt, 8, name="Shirt", kind="variable")
        variation = site.add_product(small, None, parent=sizes)
        pair = site.add_product(big, 4, parent=site.add_product(shoe, None, kind="variable"))
        site.add_product(card, None, name="Gift card")
        tea = site.add_product(plain, 3, name="Tea & <b>cake</b>", barcode=barcode)
        nameless = site.add_product("", 3)
        shop.stock(lost := shop.sku(), 1)
        said = shop.ecommerce("woocommerce", "import", "--site", site.url).lines
        problems = {(each["product"] or each["id"], each["problem"]) for each in said}
        assert {(nameless, "no_sku"), (plain, "not_stocked"), (lost, "not_on_site")} <= problems
        found = shop.client().products([small, big, card, barcode, shoe])
        assert found[small].parent == shirt and not found[big].parent and shoe not in found
        assert found[card].untracked and not found[big].untracked
        assert (found[barcode].product, found[barcode].name) == (plain, "Tea & cake")
        shop.item(1)  # by when the connector has looked the others up too
        assert [site.level(each) for each in (sizes, pair, tea)] == [8, 4, 3]
        shop.stock(shirt, 2), shop.stock(big, 1)
        shop.shows(Item(sizes, shirt), 2), shop.shows(Item(pair, big), 1)
        order = shop.buy({Item(variation, small): 2, Item(pair, big): 1}, store=0)
        shop.code(order)
        assert small in shop.counter("picklist", "--id", 0).stdout
        shop.shows(Item(sizes, shirt), 0), shop.shows(Item(pair, big), 0)
