"""Turns a change to a product into cards, or refuses it before any is written."""

from collections.abc import Callable, Iterable

from msgspec.structs import replace

from tiendas.cards.spread import MAX_PUSHED_CARDS
from tiendas.catalogue.aliases import alias_key
from tiendas.catalogue.products import Products, Trait, name_and_label, product_body
from tiendas.model.cards import CardKind, unedited_card
from tiendas.model.errors import BadInput, ReasonCode, Refused
from tiendas.model.ids import product_key
from tiendas.model.products import ProductEdit, spellings, unknown_products
from tiendas.protocol.cards import bundle
from tiendas.protocol.products import ProductsEdited

Bodies = dict[str, bytes]
OnRefusal = Callable[[Refused], None]


def _refuse(refusal: Refused) -> None:
    raise refusal


class Editor:
    def __init__(self, products: Products) -> None:
        self._products = products
        self._cards = products.cards

    def edit(self, edit: ProductEdit, utc: float) -> ProductsEdited:
        since = len(self._cards.made_here)
        try:
            key = self._products.key_of(product_key(edit.product))
            is_new = self._apply(edit, utc, _refuse)
        except BadInput as error:
            raise Refused(error, ReasonCode.BAD_INPUT) from None
        outcome = self._outcome([edit.product] if is_new else [], [], since)
        return replace(outcome, listing=self._products.listing(key))

    def load(self, edits: Iterable[ProductEdit], utc: float | None) -> ProductsEdited:
        """With no time, they only fill in what no person has said: that is for opening stock."""
        since, new, left_out = len(self._cards.made_here), [], list[Refused]()
        for edit in edits:
            try:
                new += [edit.product] if self._apply(edit, utc, left_out.append) else []
            except (Refused, BadInput) as error:
                left_out.append(Refused(error))
        return self._outcome(new, list(map(str, left_out)), since)

    def take_names(self, names: dict[str, str], utc: float) -> None:
        """Of a delivery or a count. A product with no card gets its name when it gets one."""
        held = filter(None, map(self._products.card, names))
        bodies = {
            it.key: product_body(names[it.key], name_and_label(it.key, it.body)[1]) for it in held
        }
        self._cards.edit(CardKind.PRODUCT, bodies, utc)

    def _outcome(self, new: list[str], notes: list[str], since: int) -> ProductsEdited:
        cards = self._cards.made_here[since:]
        return ProductsEdited(new, notes, bundle(cards if len(cards) <= MAX_PUSHED_CARDS else []))

    def _apply(self, edit: ProductEdit, utc: float | None, leave_out: OnRefusal) -> bool:
        """True for a new product."""
        products = self._products
        key = products.key_of(product_key(edit.product))
        is_new = not products.exists(key)
        if is_new and (edit.rename or edit.remove_barcodes or edit.discontinued is not None):
            raise unknown_products({edit.product: 0})
        name, label = ("", edit.product) if is_new else products.described(key)
        aliases = self._aliases(key, edit, leave_out)
        traits = self._traits(key, edit, leave_out)
        if edit.name is not None:
            self._write(CardKind.PRODUCT, {key: product_body(edit.name, label)}, utc)
        elif products.card(key) is None:
            self._write(CardKind.PRODUCT, {key: product_body(name, label)}, None)
        self._write(CardKind.ALIAS, aliases, utc)
        self._write(CardKind.TRAIT, traits, utc)
        return is_new

    def _aliases(self, key: str, edit: ProductEdit, leave_out: OnRefusal) -> Bodies:
        held, bodies = {each.card_key for each in self._products.aliases.of(key)}, {}
        for code in edit.remove_barcodes:
            if (card_key := alias_key("barcode", product_key(code), key)) not in held:
                text = f"{code} is not a barcode of {self._products.id_of(key)}"
                leave_out(Refused(text, ReasonCode.BAD_INPUT))
            bodies[card_key] = b""
        for code in edit.barcodes:
            card_key = alias_key("barcode", product_key(code), key)
            if card_key not in held and self._is_free(code, key, leave_out):
                bodies[card_key] = code.encode()
        new_id = edit.rename
        if new_id and product_key(new_id) != key and self._is_free(new_id, key, leave_out):
            bodies[alias_key("id", product_key(new_id), key)] = new_id.encode()
        return bodies

    def _is_free(self, text: str, key: str, leave_out: OnRefusal) -> bool:
        products = self._products
        for name in spellings(product_key(text)):
            if (owner := products.aliases.owners.get(name, key)) != key:
                other = products.id_of(owner)
                why = f"{text} already names {other}"
                if name not in map(product_key, products.aliases.texts(owner, "id")):
                    why += f": free it with `tiendas product {other} --remove-barcode {text}`"
            elif name != key and products.exists(name) and not products.is_discontinued(name):
                why = (
                    f"{text} is the id of another product. If that one is a slip, count it as 0 "
                    "and discontinue it first"
                )
            else:
                continue
            leave_out(Refused(why, ReasonCode.NAME_TAKEN))
            return False
        return True

    def _traits(self, key: str, edit: ProductEdit, leave_out: OnRefusal) -> Bodies:
        given: dict[Trait, str | int | None] = {
            Trait.ID: edit.rename,
            Trait.UNIT: edit.unit,
            Trait.MAX_QUANTITY: edit.max_quantity,
            Trait.PARENT: edit.parent and self._parent(key, edit.parent, leave_out),
            Trait.DISCONTINUED: edit.discontinued,
            Trait.UNTRACKED: edit.untracked,
        }
        return {
            trait.card_key(key): str(value).encode() if value else b""
            for trait, value in given.items()
            if value is not None
        }

    def _parent(self, key: str, name: str, leave_out: OnRefusal) -> str | None:
        products = self._products
        parent = products.key_of(product_key(name))
        if not products.exists(parent):
            leave_out(unknown_products({name: 0}))
        elif parent == key or parent in products.traits[Trait.PARENT] or products.has_variants(key):
            text = f"{key} cannot draw on {parent}: a parent has stock of its own"
            leave_out(Refused(text, ReasonCode.BAD_INPUT))
        else:
            return parent
        return None

    def _write(self, kind: CardKind, bodies: Bodies, utc: float | None) -> None:
        if utc is None:
            found = [unedited_card(kind, key, body) for key, body in bodies.items() if body]
            self._cards.made_here += self._cards.merge(found)
        else:
            self._cards.edit(kind, bodies, utc)
