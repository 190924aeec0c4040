"""Answers to questions about the catalogue, for an operator and for an ecommerce alike."""

from collections.abc import Callable

from tiendas.catalogue.products import Products
from tiendas.catalogue.search import SearchIndex
from tiendas.catalogue.upkeep import Upkeep
from tiendas.model.values import Draw
from tiendas.protocol import products as messages


class CatalogueReader:
    def __init__(self, products: Products, stocked: Callable[[], list[str]]) -> None:
        self._products = products
        self._index = SearchIndex(products)
        self.upkeep = Upkeep(products, self._index, stocked)

    def answer(self, question: messages.CatalogueQuestion) -> messages.CatalogueAnswer:
        match question:
            case messages.LookUpProducts():
                return messages.KnownProducts(self._products.look_up(question.names))
            case messages.ResolveNames():
                return self._resolve(question.names)
            case messages.ReadLimits():
                return messages.OwnLimits(self._products.own_limits())
            case messages.FindProducts():
                if self._catch_up():
                    return self._index.find(question)
                return messages.Matches([], 0, question.start)

    def renames(self, question: messages.ReadRenames) -> messages.Renames:
        ids = self._products.renames()
        if question.clashes and self._catch_up():
            return messages.Renames(ids, self._products.clashes(self._index.places))
        return messages.Renames(ids)

    def _resolve(self, names: list[str]) -> messages.Resolved:
        products = self._products
        keys = {name: it.product for name, it in products.draws(names).items()}
        draws = {name: Draw(key, products.shelf_of(key)) for name, key in keys.items()}
        return messages.Resolved(draws, sorted(products.unknown(names)))

    def _catch_up(self) -> bool:
        """If it is not done yet, the asker asks again."""
        self.upkeep.take_turn()
        return self.upkeep.is_done
