"""Delegation as transcripts: the stores here have no stock, and the ecommerce is a bare link."""

from msgspec.structs import replace

from killer.simulator.process import KEYRING, Process
from tests.scene import Scene
from tiendas.model.baskets import Baskets
from tiendas.model.errors import ReasonCode
from tiendas.model.products import Objection
from tiendas.protocol.messages import NoStock, Offer, OrderBatch, Release
from tiendas.protocol.peers import ecommerce_peer
from tiendas.ring import router
from tiendas.transport.link import Link
from tiendas.transport.resends import PATIENCE_S


class Caller(Process):
    def __init__(self, scene):
        super().__init__(scene.world, scene.wire, "caller", ("10.2.0.1", 5000))
        self.scene, self.heard = scene, []
        self.start()

    def boot(self):
        session = bytes(range(16))
        self.link = Link(ecommerce_peer(session), session, KEYRING, self.scene.chain.addresses)

    def step(self, datagrams):
        now = self.world.now
        self.heard += [m for each in datagrams for _, m in self.link.receive(*each, now)]
        self.wire.send(self.address, self.link.flush(now))
        return self.link.deadline

    def forget(self):
        pass

    def order(self, route, baskets=({"A": 1},), **fields):
        ids = [f"W{each}" for each in range(len(baskets))]
        order = OrderBatch(1, "web", self.scene.shop.journal.id, ids, Baskets.of(baskets), route)
        return replace(order, **fields)

    def send(self, store, *messages, answers=1):
        """Returns the answers, and how long they took."""
        began, self.heard = self.world.now, []
        for message in messages:
            self.link.send(store, message)
        self.wake()
        self.scene.play(self.world.until(lambda: len(self.heard) >= answers, 10, "the answers"))
        return self.heard, self.world.now - began


def test_a_batch_is_filled_along_the_ring_and_the_last_store_tells_of_the_rest():
    caller = Caller(Scene({"A": 1}, {}, {"B": 1}))
    order = caller.order((1, 2, 0), [{"A": 1}, {"B": 1}, {"C": 1}, {"A": 1}])
    heard, _ = caller.send(1, order, answers=3)
    offers = {m.visited: m.slots for m in heard if isinstance(m, Offer)}
    assert offers == {(1, 2): [1], (1, 2, 0): [0]}
    unknown = {2: Objection(ReasonCode.UNKNOWN_PRODUCT, "C")}
    assert NoStock(1, [2, 3], (1, 2, 0), (), busy=[3], objections=unknown) in heard


def test_a_store_that_finds_itself_in_the_visited_list_ends_the_lap():
    caller = Caller(Scene({}, {}, {"A": 1}))
    heard, _ = caller.send(0, caller.order((0, 1, 0, 2)))
    assert heard == [NoStock(1, None, (0, 1), (2,), [])]


def test_a_store_that_is_not_in_the_network_file_is_skipped():
    caller = Caller(Scene({"A": 0}, {"A": 0}))
    heard, _ = caller.send(0, caller.order((0, 7, 1)))
    assert heard == [NoStock(1, None, (0, 1), (7,), [])]


def test_silent_stores_cost_one_timeout_and_are_asked_again_once_back():
    scene = Scene({}, {"A": 1}, {"A": 1}, {})
    caller = Caller(scene)
    order, skipping = caller.order((0, 1, 2, 3)), [NoStock(1, None, (0, 3), (1, 2), [])]
    for store in scene.stores[1:3]:
        store.router.cut()
    heard, took_s = caller.send(0, order)
    assert heard == skipping and took_s > PATIENCE_S
    heard, took_s = caller.send(0, order)
    assert heard == skipping and took_s < 0.2
    scene.stores[1].reconnect()
    scene.wait(0.2)
    (offer,), _ = caller.send(0, order)
    assert offer.visited == (0, 1)


def test_a_store_that_is_behind_sheds_orders_and_serves_a_release_first(monkeypatch):
    monkeypatch.setattr(router, "MAX_WAITING_LINES", 15)
    caller = Caller(Scene({"A": 1}, {}))
    (offer,), _ = caller.send(0, caller.order((0,), ids=["first"]))
    second, third = caller.order((0,), lap=2), caller.order((0,), lap=3)
    heard, _ = caller.send(0, second, third, Release(offer.token, None), answers=2)
    assert {(type(m), m.lap) for m in heard} == {(Offer, 2), (NoStock, 3)}
    assert NoStock(3, None, (), (), busy=[0]) in heard


def test_a_cut_clears_no_suspect_but_an_answer_does():
    scene = Scene({}, {}, {})
    board = scene.stores[0].router
    scene.stores[1].router.cut()
    board.link.suspects.update({1, 2})
    board.cut()
    board.reconnect()
    assert board.link.suspects == {1, 2}
    scene.stores[0].wake()
    scene.wait(0.1)
    assert board.link.suspects == {1}
