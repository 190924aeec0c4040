"""What a name stands for, and what follows from that for an order or a sale.

A start waits only for what selling needs: aliases and traits. Names are loaded afterwards, and
read from disk until then.
"""

from collections.abc import Callable, Collection, Iterable
from enum import StrEnum, auto
from itertools import filterfalse
from typing import Protocol

from tiendas.cards.index import CardIndex
from tiendas.catalogue.aliases import Aliases
from tiendas.model.baskets import Baskets
from tiendas.model.cards import Card, CardKind
from tiendas.model.errors import ReasonCode
from tiendas.model.ids import product_key
from tiendas.model.limits import MAX_UNITS
from tiendas.model.products import Clash, Listing, Objection, spellings
from tiendas.model.values import Draw, Draws, regrouped


class Trait(StrEnum):
    """Each is a card of its own, so that two stores can change one product at once."""

    ID = auto()  # the present one, if it was renamed
    UNIT = auto()
    MAX_QUANTITY = auto()
    PARENT = auto()
    DISCONTINUED = auto()
    UNTRACKED = auto()

    def card_key(self, product: str) -> str:
        return f"{self}\t{product}"


class Stocked(Protocol):
    """What a store's own ledger says of products, which is known before it is on a card."""

    on_hand: dict[str, int]
    labels: dict[str, str]
    names: dict[str, str]


def product_body(name: str, label: str) -> bytes:
    """Of two cards that no person has edited the greater holds, so one with a name does."""
    return f"{name}\t{label}".encode()


def name_and_label(key: str, body: bytes) -> tuple[str, str]:
    name, _, label = body.decode(errors="replace").rpartition("\t")
    return name, label or key


class Products:
    def __init__(self, cards: CardIndex, books: Stocked) -> None:
        self.cards = cards
        self.books = books
        self.max_quantity = MAX_UNITS  # the chain's
        self.loaded: dict[str, bytes] = {}  # the bodies of product cards
        self.aliases = Aliases()
        self.traits: dict[str, dict[str, str]] = {trait: {} for trait in Trait}
        self.watchers: list[Callable[[str], None]] = []  # told each product whose entry changes
        self.rule_changes = 0  # goes up with each change to a trait
        self._discontinued = self.traits[Trait.DISCONTINUED]
        self._irregular: set[str] = set()  # any other name is a key with stock of its own
        self.variants: dict[str, set[str]] = {}  # by their parent
        for kind, take in ((CardKind.ALIAS, self._take_alias), (CardKind.TRAIT, self._take_trait)):
            for card in cards.saved(kind):
                take(None, card)
            cards.watchers[kind].append(take)
        self._first_ids: dict[str, str] = {}
        cards.watchers[CardKind.PRODUCT].append(self._forget_first_id)

    def key_of(self, name: str) -> str:
        """A product's own id comes before an alias, unless that product is discontinued."""
        key = self.aliases.owners.get(name, name)
        return name if key != name and self.exists(name) and name not in self._discontinued else key

    def exists(self, key: str) -> bool:
        return key in self.books.on_hand or key in self.loaded or self.card(key) is not None

    def card(self, key: str) -> Card | None:
        card = self.cards.get(CardKind.PRODUCT, key)
        return card if card and card.body else None

    def shelf_of(self, key: str) -> str:
        """A variant that has units of its own here uses them up first, or they would be lost."""
        parents, seen = self.traits[Trait.PARENT], []
        while key in parents and key not in seen and not self.books.on_hand.get(key):
            seen.append(key)
            key = parents[key]
        return min(seen[seen.index(key) :]) if key in seen else key  # two edits made a circle

    def draw(self, name: str) -> Draw:
        key = self.key_of(name)
        shelf, untracked = self.shelf_of(key), self.traits[Trait.UNTRACKED]
        return Draw(key, None if key in untracked or shelf in untracked else shelf)

    def draws(self, names: Iterable[str]) -> Draws:
        """Of those names that are not plain keys. A batch of plain keys costs one call."""
        odd = sorted(self._irregular.intersection(names)) if self._irregular else ()
        return {name: it for name in odd if (it := self.draw(name)) != Draw(name, name)}

    def by_key(self, lines: dict[str, int]) -> dict[str, int]:
        return self._gathered(lines, self.key_of)

    def by_shelf(self, lines: dict[str, int]) -> dict[str, int]:
        """For goods that arrive, leave or are counted. An untracked product's are booked too."""
        return self._gathered(lines, self.shelf_named)

    def shelf_named(self, name: str) -> str:
        return self.shelf_of(self.key_of(name)) if name in self._irregular else name

    def are_plain(self, names: Iterable[str]) -> bool:
        return not self._irregular or self._irregular.isdisjoint(names)

    def is_discontinued(self, key: str) -> bool:
        return key in self._discontinued or self.traits[Trait.PARENT].get(key) in self._discontinued

    def limit_of(self, key: str) -> int:
        own = self.traits[Trait.MAX_QUANTITY].get(key, "")
        return int(own) if own.isdecimal() else self.max_quantity

    def own_limits(self) -> dict[str, int]:
        return {
            name: self.limit_of(key)
            for key in self.traits[Trait.MAX_QUANTITY]
            for name in (key, *self.aliases.names(key))
            if self.key_of(name) == key
        }

    def over_limit(self, lines: dict[str, int]) -> Objection | None:
        """The limit holds for a product's sum, under however many names."""
        sums = self.by_key(lines)
        for name in lines:
            if sums[key := self.key_of(name)] > (limit := self.limit_of(key)):
                return Objection(ReasonCode.OVER_MAX_QUANTITY, name, limit)
        return None

    def discontinued_in(self, names: Iterable[str]) -> Objection | None:
        ended = (name for name in names if self.is_discontinued(self.key_of(name)))
        return next((Objection(ReasonCode.DISCONTINUED, name) for name in ended), None)

    def objections(self, baskets: Baskets) -> dict[int, Objection]:
        """To web orders, by their index."""
        most, irregular = self.max_quantity, self._irregular
        if max(baskets.units) <= most and self.are_plain(baskets.products):
            return {}
        doubtful = {
            baskets.holding(line): None
            for line, (name, units) in enumerate(baskets.items())
            if units > most or name in irregular
        }
        found = {}
        for index in doubtful:
            lines = baskets[index]
            if objection := self.over_limit(lines) or self.discontinued_in(lines):
                found[index] = objection
        return found

    def unknown(self, names: Iterable[str]) -> set[str]:
        unstocked = set(names).difference(self.books.on_hand).difference(self.loaded)
        return {name for name in unstocked if not self.exists(self.key_of(name))}

    def new_id(self, key: str) -> str | None:
        """None too if another product has come to have that id."""
        label = self.traits[Trait.ID].get(key)
        return label if label and self.key_of(product_key(label)) == key else None

    def renames(self) -> dict[str, str]:
        return {key: label for key in self.traits[Trait.ID] if (label := self.new_id(key))}

    def stockless(self) -> list[str]:
        """The variants and the untracked."""
        return [*self.traits[Trait.PARENT], *self.traits[Trait.UNTRACKED]]

    def has_variants(self, key: str) -> bool:
        return bool(self.variants.get(key))

    def described(self, key: str) -> tuple[str, str]:
        """Its name and its first id. The ledger has them until they are on a card."""
        books = self.books
        if body := self.loaded.get(key):
            name, label = name_and_label(key, body)
            if name or key not in books.names:
                return name, label
        if (card := self.card(key)) is None:
            return books.names.get(key, ""), books.labels.get(key, key)
        name, label = name_and_label(key, card.body)
        return name if name or card.edits else books.names.get(key, ""), label

    def id_of(self, key: str) -> str:
        return self.new_id(key) or self.described(key)[1]

    def ids_of(self, keys: list[str]) -> list[str]:
        """Of stocked products or those with a card. Followers ask for the same ones on and on."""
        known, renamed = self._first_ids, self.traits[Trait.ID]
        for key in filterfalse(known.__contains__, keys):
            label = self.described(key)[1]
            known[key] = key if label == key else label  # the same text is kept once
        if renamed.keys().isdisjoint(keys):
            return list(map(known.__getitem__, keys))
        return [self.new_id(key) or known[key] for key in keys]

    def has_details(self, key: str) -> bool:
        return key in self._irregular or bool(self.aliases.of(key))

    def listing(self, key: str) -> Listing:
        name, first_id = self.described(key)
        if not self.has_details(key):
            return Listing(key, first_id, name)
        label, traits = self.new_id(key) or first_id, self.traits
        ids = dict.fromkeys((first_id, *self.aliases.texts(key, "id")))
        parent = traits[Trait.PARENT].get(key)
        return Listing(
            *(key, label, name, self.aliases.texts(key, "barcode")),
            former_ids=tuple(each for each in ids if product_key(each) != product_key(label)),
            unit=traits[Trait.UNIT].get(key, ""),
            max_quantity=self.limit_of(key) if key in traits[Trait.MAX_QUANTITY] else None,
            parent=parent and self.id_of(parent),
            discontinued=self.is_discontinued(key),
            untracked=key in traits[Trait.UNTRACKED],
        )

    def look_up(self, names: Iterable[str]) -> dict[str, Listing]:
        keys = {name: self.key_of(name) for name in names}
        return {name: self.listing(key) for name, key in keys.items() if self.exists(key)}

    def clashes(self, own_ids: Collection[str]) -> list[Clash]:
        """`own_ids`: the key of every product."""
        owners, rivals = self.aliases.owners, self.aliases.rivals
        clashes = []
        for name in sorted({*rivals, *filter(own_ids.__contains__, owners)}):
            keys = dict.fromkeys(
                (self.key_of(name), *rivals.get(spellings(name)[0], [owners[name]]))
            )
            if len(keys) > 1:
                clashes.append(Clash(name, list(map(self.id_of, keys))))
        return clashes

    def _gathered(self, lines: dict[str, int], key_of: Callable[[str], str]) -> dict[str, int]:
        return lines if self.are_plain(lines) else regrouped(lines, key_of)

    def _take_alias(self, _: Card | None, card: Card) -> None:
        name, product = self.aliases.take(card)
        self._irregular.update(spellings(name))
        self._tell(product)

    def _take_trait(self, _: Card | None, card: Card) -> None:
        trait, _tab, product = card.key.partition("\t")
        values = self.traits.setdefault(trait, {})
        old, new = values.pop(product, ""), card.body.decode(errors="replace")
        if new:
            values[product] = new
        if trait == Trait.PARENT:
            self.variants.get(old, set()).discard(product)
            if new:
                self.variants.setdefault(new, set()).add(product)
        self._irregular.add(product)
        self.rule_changes += 1
        self._tell(product)

    def _forget_first_id(self, _: Card | None, card: Card) -> None:
        self._first_ids.pop(card.key, None)

    def _tell(self, product: str) -> None:
        for watcher in self.watchers:
            watcher(product)
