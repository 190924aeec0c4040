"""A chain, a real connector process, and a site, which is either WooCommerce or its stand-in."""

import json
import secrets
from contextlib import contextmanager
from typing import NamedTuple

import tomlkit

from tests.support import Shops, free_port, wait_for
from tests.web_shop import WebShop
from tiendas.protocol import commands
from tiendas.system.files import write_private


class Item(NamedTuple):
    id: int
    sku: str


class Bought(NamedTuple):
    order: int | None
    refusal: str = ""


@contextmanager
def running(folder, make_site):
    with Shops(folder / "chain", 2) as shops:
        shops.start()
        with Harness(shops, folder) as harness:
            harness.connect(make_site)
            yield harness


class Harness(WebShop):
    def connect(self, make_site):
        shops, folder = self.shops, self.folder
        self.port, self.log_file = free_port(), folder / "connector.log"
        made = shops.run(
            "ecommerce", "woocommerce", "plugin", folder / "tiendas.zip", "--json"
        ).line
        self.key = (shops.folder / "woocommerce.key").read_text().strip()
        self.site = self.enter_context(
            make_site(made["file"], f"http://127.0.0.1:{self.port}", self.key)
        )
        self.start()

    @property
    def log(self):
        return [json.loads(line) for line in self.log_file.read_text().split("\n")[:-1]]

    def start(self):
        words = "woocommerce", "run", "--site", self.site.url, "--port", self.port
        with self.log_file.open("w") as log:
            self.process = self.spawn(*words, stdout=log)
        wait_for(lambda: self.logged("in_step"), "the connector", 900)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def restart(self):
        self.kill()
        self.start()

    def sku(self):
        return f"W{secrets.token_hex(4).upper()}"

    def stock(self, sku, *units):
        for store, quantity in enumerate(units):
            if quantity:
                self.write(store, commands.Receive({sku: quantity}))

    def item(self, *units, name=None):
        """A product of both, once the site shows the stores' level and not its own."""
        sku = self.sku()
        self.stock(sku, *units)
        item = Item(self.site.add_product(sku, 99, name=name or f"Mate {sku}"), sku)
        self.shows(item, sum(units))
        return item

    def sell(self, store, sku):
        return self.write(store, commands.Sell({sku: 1})).status == "sold"

    @contextmanager
    def short_holds(self):
        def put(**settings):
            path = self.shops.folder / "network.toml"
            document = tomlkit.parse(path.read_text())
            document.update(settings)
            write_private(path, tomlkit.dumps(document), replace=True)
            self.restart()  # to be sure that it has read them

        put(checkout_hold="2s", hold="3s")
        try:
            yield
        finally:
            put(checkout_hold="16m", hold="49h")  # the file's first text would be undone

    def counter(self, *words):
        return self.run("tiendas", *words, "--json")

    def shows(self, item, level):
        wait_for(lambda: self.site.level(item.id) == level, f"the site to show {level}")

    def promised(self, item, *units):
        """Waits for these reserved units, at stores 0, 1 and so on."""
        wanted = [*units, *[0] * (len(self.shops.processes) - len(units))]
        wait_for(lambda: [it for _, it in self.levels(item.sku)] == wanted, f"{wanted} reserved")

    def becomes(self, order, status):
        wait_for(lambda: self.site.status(order) == status, f"order {order} to be {status}")

    def note(self, order, words):
        def found():
            return next((text for text in self.site.notes(order) if words in text), None)

        return wait_for(found, f"the note {words!r}")

    def code(self, order):
        return self.note(order, "pickup code is").split("pickup code is ")[1].split(".")[0]

    def attempt(self, order):
        return self.note(order, "Reserved at").split(", as ")[1].rstrip(".")

    def buy(self, cart, **how):
        bought = self.site.shopper().check_out(cart, **how)
        assert bought.order, bought.refusal
        return bought.order

    def logged(self, event):
        assert self.process.poll() is None, self.process.stderr.read()
        return [line for line in self.log if line["event"] == event]
