"""Many orders, several ecommerces, and `kill -9` in the middle. Every unit must add up."""

import json
import random
import signal
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from ecommerce import Order
from tests.support import wait_for
from tests.web_shop import statuses
from tiendas.model.limits import MAX_ID_CHARS, MAX_PRODUCT_CHARS
from tiendas.protocol.commands import Receive

# More than a 16-bit id can count, and more than a run takes on before its output is read.
MANY = 70_000


@pytest.fixture(scope="module", autouse=True)
def audited(four_stores):
    yield
    four_stores.run("tiendas", "audit")


def many_orders(web_shop, product, count=MANY, prefix="W"):
    rows = [(f"{prefix}{number}", product, 1) for number in range(count)]
    return web_shop.orders(*rows, name=f"{prefix}.csv")


def run_together(web_shop, files):
    with ThreadPoolExecutor(len(files)) as pool:
        return list(pool.map(web_shop.ecommerce, files))


def test_70000_orders_in_one_run_take_the_last_unit_and_no_more(web_shop):
    product = web_shop.product(30_000, 20_000, 19_990, 0)
    outcomes = Counter(statuses(web_shop.ecommerce(many_orders(web_shop, product))).values())
    assert outcomes == {"confirmed": 69_990, "out_of_stock": 10}
    assert web_shop.levels(product) == [(0, 0)] * 4


def test_a_store_is_killed_mid_file(web_shop):
    product = web_shop.product(0, MANY + 5)
    file = many_orders(web_shop, product)
    process = web_shop.spawn(file, "--timeout", "3s")
    told = [process.stdout.readline()]
    web_shop.shops.kill(1)
    first = [json.loads(line) for line in (*told, *process.stdout)]
    assert (process.wait(), len(first)) == (1, MANY)
    assert {line["status"] for line in first} <= {"confirmed", "pending", "unavailable"}
    web_shop.restore()
    sold = {line["order"] for line in first if line["status"] == "confirmed"}
    assert 0 < len(sold) <= MANY + 5 - web_shop.on_hand(product)[1] < MANY

    rerun = web_shop.ecommerce(file).lines
    assert Counter(line["status"] for line in rerun) == {"confirmed": MANY}
    assert sold <= {line["order"] for line in rerun if line.get("replayed")}
    assert web_shop.on_hand(product)[1] == 5


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGINT], ids=["kill -9", "Ctrl-C"])
def test_the_ecommerce_is_stopped_mid_file(web_shop, how):
    product = web_shop.product(*[MANY] * 4)
    file = many_orders(web_shop, product)
    process = web_shop.spawn(file)
    told = json.loads(process.stdout.readline())
    process.send_signal(how)
    _, said = process.communicate()
    if how == signal.SIGINT:
        assert process.returncode == 130 and "Run it again to finish" in said
    assert 3 * MANY < sum(web_shop.on_hand(product)) < 4 * MANY

    rerun = {line["order"]: line for line in web_shop.ecommerce(file).lines}
    assert Counter(line["status"] for line in rerun.values()) == {"confirmed": MANY}
    assert rerun[told["order"]]["replayed"] and rerun[told["order"]]["stores"] == told["stores"]
    assert sum(web_shop.on_hand(product)) == 3 * MANY


def test_several_ecommerces_race_for_too_few_units(web_shop):
    product = web_shop.product(1_000, 1_000, 1_000, 1_000)
    files = [many_orders(web_shop, product, 2_000, prefix) for prefix in "ABC"]
    outcomes = Counter(
        line["status"] for ran in run_together(web_shop, files) for line in ran.lines
    )
    assert outcomes == {"confirmed": 4_000, "out_of_stock": 2_000}
    assert web_shop.levels(product) == [(0, 0)] * 4


def test_several_ecommerces_on_one_file_agree_and_sell_it_once(web_shop):
    product = web_shop.product(*[5_000] * 4)
    file = web_shop.file("no-ids.csv", "product,quantity\n" + f"{product},1\n" * 5_000)
    runs = [ran.lines for ran in run_together(web_shop, [file] * 3)]
    states = [{line["order"]: (line["status"], line["stores"]) for line in lines} for lines in runs]
    assert states[0] == states[1] == states[2]
    assert sum(not line.get("replayed") for lines in runs for line in lines) == 5_000
    assert sum(web_shop.on_hand(product)) == 15_000
    wait_for(lambda: not any(held for _, held in web_shop.levels(product)), "locks to be freed")


def a_days_rows(rng):
    """A wholesaler's day: long orders, repeated products, two letter cases, credit notes."""
    codes = [f"{20_000 + number}{rng.choice(['', '', 'A', 'B'])}" for number in range(1_200)]
    weights = [1 / (rank + 5) for rank in range(len(codes))]
    for invoice in range(536_000, 536_150):
        is_credit = rng.random() < 0.1
        for code in rng.choices(codes, weights, k=min(600, 1 + int(rng.lognormvariate(2.5, 1.2)))):
            units = rng.choices([1, 2, 6, 12, 48, 480], [400, 200, 200, 150, 20, 1])[0]
            spelt = code.lower() if rng.random() < 0.05 else code
            yield f"{'C' * is_credit}{invoice}", spelt, -units if is_credit else units


def test_every_unit_of_a_days_orders_adds_up(web_shop):
    rng = random.Random(6)
    rows = list(a_days_rows(rng))
    baskets, demand = {}, Counter()
    for order, code, units in rows:
        baskets.setdefault(order, Counter())[code.upper()] += units
        demand[code.upper()] += max(units, 0)
    stocks = [
        {code: int(n * rng.uniform(0.3, 1.5)) for code, n in demand.items()} for _ in range(4)
    ]
    for store, stock in enumerate(stocks):
        web_shop.write(store, Receive(stock))
    text = "".join(f'{order},{code},"MUG, RED",{units},2.55\n' for order, code, units in rows)
    file = web_shop.file("day.csv", "InvoiceNo,StockCode,Description,Quantity,UnitPrice\n" + text)

    ran = web_shop.ecommerce(file, "--skip-invalid")
    outcomes = statuses(ran)
    assert outcomes.keys() == baskets.keys()
    assert set(outcomes.values()) == {"confirmed", "out_of_stock", "rejected"}
    for line in ran.lines:
        basket = baskets[line["order"]]
        is_valid = all(0 < units <= 256 for units in basket.values())
        assert (line["status"] != "rejected") == is_valid
        for store in line["stores"]:
            for code, units in basket.items():
                stocks[store][code] -= units
    for store, stock in enumerate(stocks):
        shelf = {row.key: row.on_hand for row in web_shop.chain.stock(store, list(stock))}
        assert +Counter(shelf) == +Counter(stock) and min(stock.values()) >= 0
        for order in (order for order, status in outcomes.items() if status == "out_of_stock"):
            assert any(stock[code] < units for code, units in baskets[order].items())


def test_the_longest_ids_and_products_still_fit_a_message(web_shop):
    product = "🛒" * MAX_PRODUCT_CHARS
    web_shop.write(0, Receive({product: 4_000}))
    orders = [Order(str(n).rjust(MAX_ID_CHARS, "🧾"), {product: 1}) for n in range(4_000)]
    results = web_shop.client().place_many(orders, entry=0)
    assert Counter(result.status for result in results) == {"confirmed": 4_000}
