"""Orders are paced by the room that they take, and a long counter file holds up no customer."""

import os
from collections import Counter

from ecommerce import Order
from ecommerce.model import Terms
from ecommerce.rules.reservation_sync import LINES_A_QUERY
from tests.scene import Scene
from tests.support import wait_for
from tiendas.model.values import Status
from tiendas.protocol.messages import Reports


def test_orders_with_long_ids_of_any_script_are_all_answered(web_shop):
    product, client = web_shop.product(20_000), web_shop.client()
    orders = [Order(f"{'🧉' * 190}{number}", {product: 1}) for number in range(20_000)]
    results = client.place_many(orders, stores=[0], timeout="2m")
    assert Counter(result.status for result in results) == {"confirmed": 20_000}


def test_huge_orders_cancelled_during_a_cut_end_after_it_in_answers_of_bounded_size():
    lines, ids = {f"P{number}": 1 for number in range(1_000)}, [f"W{n}" for n in range(50)]
    scene = Scene(dict.fromkeys(lines, 50))
    store, answered_lines = scene.stores[0], []
    scene.play(scene.shop.place(ids, [lines] * 50, Terms(Status.RESERVED, 3600)))
    store.router.cut()
    scene.play(scene.shop.wish(ids, Status.CANCELLED, 0, 2.0))
    assert scene.status("W0").status == "pending"

    def measure(_, __, step):
        for _, reply in step.sends:
            if isinstance(reports := getattr(reply, "response", None), Reports):
                answered_lines.append(sum(len(each.lines) for each in reports.reservations))

    store.observers.append(measure)
    store.reconnect()
    scene.wait(10)
    assert not store.room.books.open
    assert max(answered_lines) <= 3 * LINES_A_QUERY  # an answer has each unheard state too
    assert {scene.status(each).status for each in ids} == {"cancelled"}


SLOW_READER = """
import os, time
from tiendas.tables import orders

read_orders = orders.read_orders

def read_when_told(path, **options):
    while not os.path.exists(f"{path}.go"):
        time.sleep(0.02)
    return read_orders(path, **options)

orders.read_orders = read_when_told
"""


def test_the_counter_sells_while_its_file_is_being_read(open_shops, tmp_path, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text(SLOW_READER)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    shops = open_shops({"A": 9}, start=False)
    shops.file("pedidos0.csv", "product,quantity\nA,2\n")
    shops.start()
    assert shops.run("tiendas", "sell", "--id", 0, "A=1", "--json").line["status"] == "sold"
    assert shops.level(0, "A") == (8, 0)
    shops.file("pedidos0.csv.go", "")
    wait_for(lambda: shops.level(0, "A") == (6, 0), "the file's sale")
