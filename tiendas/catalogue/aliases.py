"""The barcodes and the later ids of products. Each is a card, so that additions merge."""

from typing import Literal

from msgspec import Struct

from tiendas.model.cards import Card
from tiendas.model.products import spellings

Sort = Literal["barcode", "id"]


class Alias(Struct, frozen=True, gc=False):
    card_key: str
    text: str  # as it was given
    at: int

    @property
    def sort(self) -> str:
        return self.card_key.partition("\t")[0]

    @property
    def name(self) -> str:
        return _parts(self.card_key)[0]


def alias_key(sort: Sort, name: str, product: str) -> str:
    return f"{sort}\t{spellings(name)[0]}\t{product}"


def _parts(card_key: str) -> tuple[str, str]:
    name, _, product = card_key.partition("\t")[2].partition("\t")
    return name, product


class Aliases:
    def __init__(self) -> None:
        self.owners: dict[str, str] = {}  # a product's key, by each spelling of each alias
        self.rivals: dict[str, list[str]] = {}  # where there are several: the owner comes first
        self._by_product: dict[str, tuple[Alias, ...]] = {}

    def of(self, product: str) -> tuple[Alias, ...]:
        return self._by_product.get(product, ())

    def texts(self, product: str, sort: Sort) -> tuple[str, ...]:
        return tuple(sorted(each.text for each in self.of(product) if each.sort == sort))

    def names(self, product: str) -> list[str]:
        return [name for each in self.of(product) for name in spellings(each.name)]

    def take(self, card: Card) -> tuple[str, str]:
        """Returns the alias and its product."""
        name, product = _parts(card.key)
        held = tuple(each for each in self.of(product) if each.card_key != card.key)
        if card.body:
            held += (Alias(card.key, card.body.decode(errors="replace"), card.at),)
        self._by_product[product] = held
        owner = self.owners.get(name)
        if owner is None and card.body:
            self.owners.update(dict.fromkeys(spellings(name), product))
        elif owner is not None:
            self._settle(name, {owner, product, *self.rivals.pop(name, ())})
        return name, product

    def _settle(self, name: str, products: set[str]) -> None:
        """The product that was given it first keeps it, whichever card came first."""
        claims = sorted((it.at, key) for key in products for it in self.of(key) if it.name == name)
        claimants = list(dict.fromkeys(key for _, key in claims))
        if len(claimants) > 1:
            self.rivals[name] = claimants
        for spelling in spellings(name):
            if claimants:
                self.owners[spelling] = claimants[0]
            else:
                self.owners.pop(spelling, None)
