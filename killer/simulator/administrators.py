"""Edits of users at any store, web shops with an outdated ring, and the check that all agree."""

from functools import partial

from ecommerce.rules.ring_news import Learnt
from killer.simulator.checker.checker import Checker
from killer.simulator.shop import SimulatedShop
from killer.simulator.store import SimulatedStore
from killer.simulator.topology import Plugin, Topology
from killer.simulator.world import Promise, Script, Violation
from tiendas.model.cards import Card, CardKind
from tiendas.model.records import Started
from tiendas.protocol.cards import GiveCards, bundle
from tiendas.settings.user_cards import directory_of, edited_user_cards
from tiendas.stock.stockroom import Request, Step

SHARE_OF_RUNS = 0.3
NAMES = "ana", "bo"
GRANTS = "view", "counter"
_NETWORK = GiveCards(bundle([Card(CardKind.NETWORK, "ring", 0, 1, 0, b"[]")]))


class Administrators(Plugin):
    """Each user that is made has a password of their own, by which the check knows them."""

    def __init__(self, topology: Topology, _: Checker) -> None:
        super().__init__(topology)
        self._edits = 0
        self._editing = 0
        self._removed: list[tuple[SimulatedStore, int, str]] = []  # and the disk that knows it
        self._made: list[tuple[SimulatedStore, int, Card]] = []
        if self.world.chance(self.world.given("outdated_share", SHARE_OF_RUNS)):
            self._outdate_the_shops()

    def storm(self) -> None:
        if self.world.chance(self.world.given("users_share", SHARE_OF_RUNS)):
            self.topology.now_and_then(self.world.pick("user_edits", (6, 16)), self._edit)

    def settle(self) -> Script[None]:
        yield from self.world.until(lambda: not self._editing, 30.0, "every edit was answered")

    def verify(self) -> None:
        stores = self.topology.stores
        cards, *others = map(_users_at, stores)
        if any(each != cards for each in others):
            raise Violation(Promise.SHARED, "the stores end with different users")
        passwords = {user.password for user in directory_of(cards).users.values()}
        for store, disks, password in self._removed:
            if disks == store.disks and password in passwords:
                raise Violation(Promise.SHARED, f"{password}, removed at {store.name}, is back")
        for store, disks, card in self._made:
            if disks == store.disks and (card.key not in cards or cards[card.key] < card):
                raise Violation(Promise.SHARED, f"{store.name}'s edit of {card.key} is lost")

    def _edit(self) -> Script[None]:
        world, stores = self.world, self.topology.stores
        cut = [store for store in stores if store.is_up and store.router.is_cut]
        store = world.random.choice([*stores, *cut * 4])
        if not store.is_up:
            return
        self._edits += 1
        name, mark, held = world.random.choice(NAMES), f"edit{self._edits}", _users_at(store)
        directory, disks, removed = directory_of(held), store.disks, None
        if name not in directory.users:
            what, directory.add_user(name).password = "user_added", f"{name} of {mark}"
        elif world.chance(0.4):
            what, removed = "user_removed", directory.users.pop(name).password
        else:
            what = "user_edited"
            directory.users[name].grants ^= {world.random.choice(GRANTS)}
        cards = edited_user_cards(held, directory, mark, store.now.utc)
        world.log(store.name, "is given", what, name)
        world.counts[f"cards.{what}"] += 1
        world.counts["cards.while_cut"] += store.router.is_cut
        self._editing += 1
        if (yield from store.ask(GiveCards(bundle(cards)), "")):
            self._made += [(store, disks, card) for card in cards]
            self._removed += [(store, disks, removed)] if removed else []
        self._editing -= 1

    def _outdate_the_shops(self) -> None:
        """They missed that the last store was resumed. The usual checks judge their answers."""
        topology = self.topology
        ring = topology.chain.ring._replace(paused=frozenset([topology.stores[-1].id]))
        for shop in topology.shops:
            shop.configure(topology.chain._replace(ring=ring))
            shop.on_learnt = partial(self._teach, shop)
        for store in topology.stores:
            store.observers.append(_read_the_folder)

    def _teach(self, shop: SimulatedShop, learnt: Learnt) -> None:
        self.world.counts["cards.ring_learnt"] += 1
        chain, stores = self.topology.chain, self.topology.stores
        ring = chain.ring._replace(paused=frozenset(it.id for it in stores if it.is_paused))
        shop.configure(chain._replace(ring=ring, networks=learnt.digests))


def _read_the_folder(store: SimulatedStore, _: list[Request], step: Step) -> None:
    if any(isinstance(entry.record, Started) for entry in step.writes.entries):
        store.submit(_NETWORK, "")


def _users_at(store: SimulatedStore) -> dict[str, Card]:
    return {card.key: card for card in store.room.cards.saved(CardKind.USER)}
