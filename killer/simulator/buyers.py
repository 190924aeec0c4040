"""Buyers who edit the catalogue at any store, while orders and sales use its new names."""

from killer.simulator.checker.checker import Checker
from killer.simulator.checker.names import BARCODE, GIFT_CARD, NEW_ID, SORTS, VARIANT
from killer.simulator.store import SimulatedStore
from killer.simulator.topology import Plugin, Topology
from killer.simulator.world import Promise, Script, Violation
from tiendas.model.products import ProductEdit
from tiendas.protocol.commands import Failure
from tiendas.protocol.products import EditProduct

CONTESTED = "036000291452"  # a barcode that nobody orders, and that any product may be given
AGREE_S = 30.0


class Buyers(Plugin):
    def __init__(self, topology: Topology, _: Checker) -> None:
        super().__init__(topology)
        self._edits = 0
        self._at_work = 0

    def storm(self) -> None:
        if self.topology.alias_share:
            self.world.spawn(self._introduce())
            self.topology.now_and_then(self.world.random.choice((3, 8)), self._meddle)

    def settle(self) -> Script[None]:
        def is_over() -> bool:
            return not self._at_work and len(set(map(self._reading, self.topology.stores))) == 1

        yield from self.world.until(is_over, AGREE_S, "every store had the same catalogue")

    def verify(self) -> None:
        for store in self.topology.stores:
            if strays := store.room.books.on_hand.keys() - set(self.topology.products):
                what = f"{store.name} has made a product of the name {min(strays)}"
                raise Violation(Promise.HONEST, what, store.name)
        self.world.counts["catalogue.clash"] += bool(store.room.products.aliases.rivals)

    def _introduce(self) -> Script[None]:
        edits = [ProductEdit(GIFT_CARD, untracked=True)]
        for product in self.topology.products:
            edits += [
                ProductEdit(product, barcodes=(product + BARCODE,)),
                ProductEdit(product, rename=product + NEW_ID),
                ProductEdit(product + VARIANT, parent=product),
            ]
        for product in self.topology.products:
            self.world.spawn(self._make(ProductEdit(product, barcodes=(CONTESTED,))))
        for edit in edits:
            self.world.spawn(self._make(edit))
            yield self.world.random.uniform(0, 0.05)

    def _meddle(self) -> Script[None]:
        random, chance = self.world.random, self.world.chance
        product = random.choice(self.topology.products)
        edits = (
            ProductEdit(product, name=f"name {self._edits}"),
            ProductEdit(product, barcodes=(f"0{CONTESTED}",)),
            ProductEdit(product, barcodes=(CONTESTED,)),
            ProductEdit(product, remove_barcodes=(CONTESTED,)),
            ProductEdit(product, remove_barcodes=(product + BARCODE,)),
            ProductEdit(product + VARIANT, discontinued=chance(0.7)),
        )
        yield from self._make(random.choice(edits))

    def _make(self, edit: ProductEdit) -> Script[None]:
        self._edits += 1
        self._at_work += 1
        store = self.world.random.choice(self.topology.stores)
        outcome = yield from store.ask(EditProduct(edit), f"edit {self._edits}")
        end = "refused" if isinstance(outcome, Failure) else "edited"
        self.world.counts[f"catalogue.{end}"] += 1
        self._at_work -= 1

    def _reading(self, store: SimulatedStore) -> str:
        """What the store makes of every name."""
        names = [CONTESTED, f"0{CONTESTED}", GIFT_CARD, *self.topology.products]
        names += [product + sort for product in self.topology.products for sort in SORTS]
        return repr(store.room.products.look_up(names))
