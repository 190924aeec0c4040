"""One test's own channel and products, on a running chain that it shares with other tests."""

import json
from contextlib import ExitStack
from itertools import count

from ecommerce import Client
from tests.relay import Relay
from tests.support import wait_for
from tiendas.operator.side_doors import stamp
from tiendas.protocol import commands

_numbers = count(1)


class WebShop(ExitStack):
    def __init__(self, shops, folder):
        super().__init__()
        self.shops = shops
        self.folder = folder
        self.channel = f"shop{next(_numbers)}"
        self.chain = self.enter_context(shops.operator())
        self.callback(self.restore)

    def product(self, *units):
        """A new product, with these units at stores 0, 1 and so on."""
        name = f"P{next(_numbers)}"
        for store, quantity in enumerate(units):
            if quantity:
                self.write(store, commands.Receive({name: quantity}))
        return name

    def levels(self, product):
        """On hand and reserved, at each store."""
        return [self.shops.level(store, product) for store in sorted(self.shops.processes)]

    def on_hand(self, product):
        return [units for units, _ in self.levels(product)]

    def write(self, store, action, ref=None):
        return self.chain.write(store, action, stamp(ref=ref), object)[0]

    def client(self, relay=None):
        folder = (relay or self.shops).folder
        return self.enter_context(Client(folder, channel=self.channel))

    def relay(self):
        relay = Relay(self.shops.config, self.folder / "relayed")
        self.callback(relay.close)
        return relay

    def cut(self, *stores):
        for store in stores:
            self.write(store, commands.Cut())

    def restore(self):
        """Returns once every store runs, is connected, and trusts the others again."""
        self.shops.start()
        for store in self.shops.processes:
            self.write(store, commands.Reconnect())
        statuses = self.chain.statuses
        wait_for(lambda: not any(each.traffic.suspects for each in statuses().values()), "the ring")

    def file(self, name, content):
        path = self.folder / name
        path.write_text(content if isinstance(content, str) else json.dumps(content), "utf-8")
        return path

    def orders(self, *rows, name="orders.csv"):
        lines = ["order,product,quantity", *[",".join(map(str, row)) for row in rows]]
        return self.file(name, "\n".join(lines))

    def run(self, command, *arguments, **options):
        return self.shops.run(command, *arguments, env={"TIENDAS_CHANNEL": self.channel}, **options)

    def ecommerce(self, *arguments, **options):
        return self.run("ecommerce", *arguments, "--json", **options)

    def spawn(self, *arguments, **options):
        """An `ecommerce --json` that is killed when the test ends."""
        process = self.shops.spawn(
            "ecommerce", *arguments, "--json", "--channel", self.channel, **options
        )
        self.enter_context(process)
        self.callback(process.kill)
        return process


def statuses(ran):
    """By order. No order may have two lines."""
    found = {line["order"]: line["status"] for line in ran.lines}
    assert len(found) == len(ran.lines)
    return found
