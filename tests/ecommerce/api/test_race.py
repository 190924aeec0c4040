import random
import threading
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor

import httpx

from tests.api_server import serving
from tests.ecommerce.ledgers import times_filled
from tests.support import wait_for

ORDERS, UNITS = 300, (60, 60, 60, 20)


def test_two_servers_race_while_one_is_killed_and_a_store_is_cut(web_shop, database_server):
    product, shops = web_shop.product(*UNITS), web_shop.shops
    words = "--channel", web_shop.channel, "--journal", database_server.url
    ids = [f"#{number}" for number in range(ORDERS)]
    random.Random(1).shuffle(ids)
    told, killed = defaultdict(list), threading.Event()

    def place(api, order):
        if order == ids[50] and api is survivor:
            web_shop.cut(3)
        if order == ids[150] and api is victim:
            victim.process.kill()
            killed.set()
        try:
            response = api.place(order, {product: 1}, timeout="2s")
        except httpx.TransportError:
            assert api is victim and killed.wait(30)
        else:
            assert response.status_code == 200, response.text
            told[order].append(response.json())

    def settled():
        orders = [{"id": order, "lines": {product: 1}} for order in ids]
        lines = survivor.post("/orders", json={"orders": orders}).json()["results"]
        is_over = all(line["status"] in ("confirmed", "out_of_stock") for line in lines)
        return is_over and {line["order"]: line for line in lines}

    with serving(shops, *words) as survivor, serving(shops, *words) as victim:
        with ThreadPoolExecutor(64) as pool:
            list(pool.map(place, [victim, survivor] * ORDERS, [n for n in ids for _ in "12"]))
        victim.process.wait()
        web_shop.restore()
        final = wait_for(settled, "every order to settle", 120)

    confirmed = [order for order in ids if final[order]["status"] == "confirmed"]
    assert len(confirmed) == sum(UNITS)
    assert times_filled(web_shop) == dict.fromkeys(confirmed, 1)
    assert web_shop.levels(product) == [(0, 0)] * 4
    assert sum(len(lines) == 2 for lines in told.values()) >= 50, "the servers did not race"
    for order, lines in told.items():
        for line in lines:
            if line["status"] in ("confirmed", "out_of_stock"):
                assert all(line[key] == final[order][key] for key in ("status", "stores"))
    shops.run("tiendas", "audit")
