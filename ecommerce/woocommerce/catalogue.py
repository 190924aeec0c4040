"""What the storefront's products add to the chain's catalogue, and which do not match. No I/O.

The catalogue's word stands: an import adds products, barcodes and missing names, and no more.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ecommerce.woocommerce.matching import (
    NOT_SOLD_ITSELF,
    Listings,
    key_of,
    keys_of,
    listing_of,
    match,
)
from ecommerce.woocommerce.shapes import WooProduct
from tiendas.model.ids import printable
from tiendas.model.limits import MAX_TEXT_CHARS
from tiendas.model.products import Listing, ProductEdit, spellings

PROBLEMS = {
    "no_sku": "It has no SKU, so WooCommerce goes on counting it.",
    "bad_sku": "Its SKU cannot be a product's id, so WooCommerce goes on counting it.",
    "same_sku": "Another product has its SKU, so they share one stock.",
    "bad_barcode": "Its barcode is left out, as it is not valid or names another product.",
    "not_stocked": "WooCommerce goes on counting it until a store receives some.",
    "untracked": "The chain does not track it, so WooCommerce goes on counting it.",
    "not_counted": "The stores count it, so its stock management will be turned on.",
    "backorders": "The stores sell only what they have, so its backorders will be turned off.",
    "discontinued": "The chain has discontinued it, so it cannot be ordered.",
    "not_on_site": "The stores have it, and the site does not.",
}


class Mismatch(NamedTuple):
    id: int | None  # in WooCommerce
    product: str
    name: str
    problem: str  # a key of PROBLEMS


class CatalogueImport:
    def __init__(
        self, products: Sequence[WooProduct], listings: Listings, stocked: dict[str, str]
    ) -> None:
        """`stocked` has the id, by its key, of each product that a store has had."""
        sold = [each for each in products if each.kind not in NOT_SOLD_ITSELF]
        self._products = {it.id: it for it in sorted(sold, key=lambda it: it.parent is not None)}
        self._listings = listings
        self._stocked = stocked
        self._skus = Counter(key_of(each.sku) for each in sold)

    def edits(self) -> list[ProductEdit]:
        """Parents come before their variations."""
        return list(filter(None, map(self._edit, self._products.values())))

    def mismatches(self) -> list[Mismatch]:
        found = [
            Mismatch(each.id, each.sku, _title(each), problem)
            for each in self._products.values()
            for problem in self._problems(each)
        ]
        on_site = {key for listing in self._listings.values() for key in keys_of(listing)}
        missing = sorted(self._stocked.keys() - on_site)
        return found + [Mismatch(None, self._stocked[key], "", "not_on_site") for key in missing]

    def _edit(self, product: WooProduct) -> ProductEdit | None:
        barcodes = (product.barcode,) if self._is_new_barcode(product) else ()
        if found := listing_of(product, self._listings):
            name = None if found[1].name else _title(product)
            return ProductEdit(found[1].key, name, barcodes) if name or barcodes else None
        if not key_of(product.sku) or _is_only_a_heading(product):
            return None
        parent, drawn_on = self._parent(product), None
        if parent and product.level is None and self._has_stock_to_share(parent):
            drawn_on, _ = listing_of(parent, self._listings) or (parent.sku, None)
            if not key_of(drawn_on):
                return None  # its parent is listed as having no SKU
        return ProductEdit(
            product.sku.strip(),
            _title(product),
            barcodes,
            parent=drawn_on,
            untracked=product.level is None and not drawn_on,
        )

    def _problems(self, product: WooProduct) -> Iterator[str]:
        parent = self._parent(product)
        link, counted = match(product, parent, self._listings, self._is_stocked)
        _, listing = listing_of(product, self._listings) or ("", None)
        if product.sku and self._skus[key_of(product.sku)] > 1 and key_of(product.sku):
            yield "same_sku"
        if product.barcode and not self._is_barcode_free(product, listing):
            yield "bad_barcode"
        if listing and listing.discontinued:
            yield "discontinued"
        if counted and product.level is None:
            yield "not_counted"
        if counted and product.backorders:
            yield "backorders"
        if link or _is_only_a_heading(product):
            return
        if not listing and not key_of(product.sku):
            if not (parent and product.level is None and parent.level is not None):
                yield "bad_sku" if product.sku else "no_sku"
        elif product.level is not None:
            yield "untracked" if listing and listing.untracked else "not_stocked"

    def _is_new_barcode(self, product: WooProduct) -> bool:
        key = key_of(product.barcode)
        return key is not None and self._listings.keys().isdisjoint(spellings(key))

    def _is_barcode_free(self, product: WooProduct, own: Listing | None) -> bool:
        key = key_of(product.barcode)
        return key is not None and self._listings.get(key, own) == own

    def _has_stock_to_share(self, parent: WooProduct) -> bool:
        found = listing_of(parent, self._listings)
        return parent.level is not None or bool(found and self._is_stocked(found[1]))

    def _parent(self, product: WooProduct) -> WooProduct | None:
        return self._products.get(product.parent or 0)

    def _is_stocked(self, listing: Listing) -> bool:
        return not keys_of(listing).isdisjoint(self._stocked)


def _is_only_a_heading(product: WooProduct) -> bool:
    """Its variations are what is sold and counted."""
    return product.kind == "variable" and product.level is None


def _title(product: WooProduct) -> str:
    text = " - ".join(filter(None, (product.name, product.attributes)))
    return printable(" ".join(text.split()))[:MAX_TEXT_CHARS].strip()
