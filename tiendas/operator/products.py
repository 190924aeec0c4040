"""The chain's catalogue. Every store holds it whole, so any one that answers will do."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from tiendas.model.errors import BadInput
from tiendas.model.handling import clean_text
from tiendas.model.ids import clean_id, product_key
from tiendas.model.limits import MAX_ORDER_LINES, MAX_PRODUCT_CHARS, MAX_TEXT_CHARS
from tiendas.model.lines import check_units
from tiendas.model.products import (
    MAX_BARCODES_AN_EDIT,
    MAX_UNIT_CHARS,
    Clash,
    Found,
    Listing,
    ProductEdit,
)
from tiendas.model.records import Stamp
from tiendas.model.values import Draws, as_products
from tiendas.operator.admin.sharing import least_cut
from tiendas.operator.chain import Chain
from tiendas.operator.side_doors import stamp
from tiendas.protocol import products as messages
from tiendas.protocol.cards import GiveCards, bundle, unbundle

QUICK_S = 0.3  # a store that takes longer is not waited for, while another will do


class Edited(Struct, frozen=True):
    listing: Listing
    new: bool
    replayed: bool


class LoadedProducts(NamedTuple):
    new: list[str]
    notes: list[str]  # what was left out


def any_store(chain: Chain, *, to_read: bool = False) -> int:
    """The first that answers, and is not cut if any is not. A stopped one's file can be read."""
    if stores := least_cut(chain.statuses(QUICK_S) or chain.statuses()):
        return stores[0]
    everyone = [store.id for store in chain.config.network.active]
    if to_read and (stopped := next(filter(chain.is_read_from_file, everyone), None)) is not None:
        return stopped
    raise chain.no_answer(everyone, "the catalogue is out of reach")


def edit(chain: Chain, change: ProductEdit, by: Stamp, store: int | None = None) -> Edited:
    """For the whole chain. A store that is out of reach hears of it from the others."""
    change, store = checked(change), any_store(chain) if store is None else store
    done, replayed = chain.write(store, messages.EditProduct(change), by, messages.ProductsEdited)
    _hand_out(chain, done, store)
    assert done.listing
    return Edited(done.listing, bool(done.new), replayed)


def load(
    chain: Chain, edits: Sequence[ProductEdit], author: str | None, store: int | None = None
) -> LoadedProducts:
    """Many at once, parents before their variants. It is safe to repeat."""
    loaded = LoadedProducts([], [])
    for start in range(0, len(edits), messages.EDITS_A_WRITE):
        store = any_store(chain) if store is None else store
        part = messages.LoadProducts(list(edits[start : start + messages.EDITS_A_WRITE]))
        done, _ = chain.write(store, part, stamp(author), messages.ProductsEdited)
        if len(edits) <= messages.EDITS_A_WRITE:
            _hand_out(chain, done, store)
        loaded.new.extend(done.new)
        loaded.notes.extend(done.notes)
    return loaded


def look_up(chain: Chain, names: Iterable[str], store: int | None = None) -> dict[str, Listing]:
    """By an id, a former id or a barcode, under that name's `product_key`. Some may be missing."""
    keys, found = list(dict.fromkeys(map(product_key, names))), dict[str, Listing]()
    store = any_store(chain, to_read=True) if store is None else store
    for start in range(0, len(keys), messages.PAGE_LISTINGS):
        question = messages.LookUpProducts(keys[start : start + messages.PAGE_LISTINGS])
        found |= chain.read(store, question, messages.KnownProducts).listings
    return found


def draws(chain: Chain, store: int, names: Iterable[str]) -> Draws:
    """Of those that are not the key of their own stock. An untracked product has its own here."""
    keys, found = list(names), Draws()
    for start in range(0, len(keys), MAX_ORDER_LINES):
        question = messages.ResolveNames(keys[start : start + MAX_ORDER_LINES])
        found |= chain.read(store, question, messages.Resolved).draws
    return found


def by_key(chain: Chain, store: int, lines: dict[str, int]) -> dict[str, int]:
    return as_products(lines, draws(chain, store, lines))


def search(
    chain: Chain, words: str, store: int | None = None, start: int = 0, size: int | None = None
) -> Found:
    """In the order of their ids, after the product that `words` names exactly."""
    store = any_store(chain, to_read=True) if store is None else store
    end = None if size is None else start + size
    most = end if end and end <= messages.PAGE_LISTINGS else None
    question, pages = messages.FindProducts(clean_text(words, "search"), 0, most), []
    while True:
        pages.append(page := chain.read(store, question, messages.Matches))
        if page.next is None:
            return messages.joined(pages, start, end)
        question = replace(question, start=page.next)


def clashes(chain: Chain, store: int) -> list[Clash]:
    question = messages.ReadRenames(clashes=True)
    while (found := chain.read(store, question, messages.Renames).clashes) is None:
        continue
    return found


def checked(change: ProductEdit) -> ProductEdit:
    if max(len(change.barcodes), len(change.remove_barcodes)) > MAX_BARCODES_AN_EDIT:
        raise BadInput(f"give at most {MAX_BARCODES_AN_EDIT:,} barcodes at a time")
    most = change.max_quantity
    return replace(
        change,
        product=_label(change.product, "product"),
        name=_text(change.name, "name", MAX_TEXT_CHARS),
        barcodes=tuple(_label(code, "barcode") for code in change.barcodes),
        remove_barcodes=tuple(_label(code, "barcode") for code in change.remove_barcodes),
        rename=None if change.rename is None else _label(change.rename, "new id"),
        unit=_text(change.unit, "unit", MAX_UNIT_CHARS),
        max_quantity=None if most is None else check_units(most, 0, what="max_quantity"),
        parent=_text(change.parent, "parent", MAX_PRODUCT_CHARS),
    )


def _label(text: str, what: str) -> str:
    product_key(label := clean_id(text, what, MAX_PRODUCT_CHARS))
    return label


def _text(text: str | None, what: str, max_chars: int) -> str | None:
    return text and text.strip() and clean_id(text, what, max_chars)


def _hand_out(chain: Chain, done: messages.ProductsEdited, source: int) -> None:
    """A cut store still has its side door."""
    if cards := unbundle(done.cards):
        others = [store.id for store in chain.config.network.active if store.id != source]
        chain.doors.ask_each(dict.fromkeys(others, GiveCards(bundle(cards))), silence_s=QUICK_S)
