"""Scripted stories on the simulator's processes: the real rules, with faults chosen by the test."""

from functools import partial

from ecommerce.model import Terms
from ecommerce.recovery import reconcile
from ecommerce.rules import procedures
from ecommerce.rules.requests import ChainSettings
from ecommerce.rules.store_health import Ring
from killer.simulator.process import KEYRING
from killer.simulator.shop import Channel, SimulatedShop
from killer.simulator.store import SimulatedStore
from killer.simulator.wire import Wire
from killer.simulator.world import World
from tiendas.protocol.commands import Receive
from tiendas.protocol.messages import Query


class Scene:
    """Stores with these stocks, and two ecommerce processes that share a journal."""

    def __init__(self, *stocks):
        self.world = world = World(0)
        world.stormy = False
        self.wire = Wire(world)
        self.wire.heal()
        ring = {store: (f"10.0.0.{store}", 9000) for store in range(len(stocks))}
        self.chain = ChainSettings(Ring(tuple(ring)), ring, KEYRING)
        self.stores = [
            SimulatedStore(world, self.wire, each, ring, Receive(stocks[each])) for each in ring
        ]
        self.channel = Channel("web")
        self.shop, self.other_shop = (
            SimulatedShop(world, self.wire, self.channel, f"10.1.0.{each}", self.chain)
            for each in range(2)
        )
        for process in (*self.stores, *self.channel.shops):
            process.start()
        self.wait(0.1)
        self.shop.tracker.health.prepare_to_write()
        self.shop.wake()
        self.wait(0.4)

    def wait(self, for_s):
        self.world.run(iter([for_s]))

    def play(self, script):
        """Lets time pass until the script ends, and returns its value."""
        values = []

        def story():
            values.append((yield from script))

        self.world.run(story())
        return values[0]

    def place(self, order, lines, shop=None, **terms):
        call = self.play((shop or self.shop).place([order], [lines], Terms(**terms)))
        return call.ending or call.results[0]

    def status(self, order):
        return self.play(self.shop.look_up([order], 2.0)).results[0]

    def reconcile(self, shop=None, **options):
        procedure = partial(reconcile.reconcile, **options)
        return self.play((shop or self.shop).run("reconcile", procedure)).ending

    def settle(self, order, status, **details):
        finding = reconcile.Settlement(status, "manager", 3600.0, **details)
        procedure = partial(reconcile.settle, order=order, finding=finding)
        return self.play(self.shop.run("settle", procedure)).ending or self.status(order)

    def events(self):
        self.play(self.shop.run("read the news", procedures.read_news))
        return [(each.kind, each.store, each.lines) for each in self.shop.journal.events(0, 100)]

    def at_counter(self, store, action):
        return self.play(self.stores[store].ask(action, f"ref {self.world.now}"))

    def on_hand(self, product):
        return [store.room.books.on_hand.get(product, 0) for store in self.stores]

    def set_ring(self, ring):
        for store in self.stores:
            store.pause(store.id in ring.paused)
        for shop in self.channel.shops:
            shop.configure(self.chain._replace(ring=ring))

    def hold_back(self, store, *questions):
        """Keeps these questions from the store's Guardian. Returns the way to let them through."""
        board, held = self.stores[store].router, []
        take_work = board.take_work

        def is_held(request):
            return isinstance(request[1], Query) and isinstance(request[1].question, questions)

        def sift():
            work = take_work()
            held.extend(filter(is_held, work))
            return [each for each in work if not is_held(each)]

        def let_through():
            board.take_work = lambda: [held.pop(0) for _ in range(len(held))] + take_work()
            self.stores[store].wake()

        board.take_work = sift
        return let_through

    def replace_disk(self, store, backup):
        self.stores[store].replace_disk(backup)
        self.stores[store].start()

    def replace_journal(self, copy):
        for shop in self.channel.shops:
            shop.crash()
        self.channel.disk.replace(copy)
        for shop in self.channel.shops:
            shop.start()
