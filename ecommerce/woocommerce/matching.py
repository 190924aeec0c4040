"""Which product of the chain a product of the storefront is. No I/O."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

from ecommerce.woocommerce.shapes import WooProduct
from tiendas.model.errors import BadInput
from tiendas.model.ids import product_key
from tiendas.model.products import Listing

Listings = Mapping[str, Listing]  # by the key of any of a product's names
NOT_SOLD_ITSELF = ("grouped", "external")


class Match(NamedTuple):
    link: str = ""  # what an order calls it; blank leaves it to WooCommerce
    counted: Listing | None = None  # whose level it shows; None if its parent shows it


def key_of(name: str) -> str | None:
    """None for what cannot name a product."""
    try:
        return product_key(name)
    except BadInput:
        return None


def keys_of(listing: Listing) -> set[str]:
    """The stock feed may call it by any of these."""
    return set(map(product_key, (listing.key, listing.product, *listing.former_ids)))


def listing_of(product: WooProduct, listings: Listings) -> tuple[str, Listing] | None:
    """By its SKU, or else by its barcode, with the one that was known."""
    for name in (product.sku, product.barcode):
        if listing := listings.get(key_of(name) or ""):
            return name, listing
    return None


def stock_of(listing: Listing, listings: Listings) -> Listing:
    return listings.get(product_key(listing.parent), listing) if listing.parent else listing


def match(
    product: WooProduct,
    parent: WooProduct | None,
    listings: Listings,
    is_stocked: Callable[[Listing], bool],
) -> Match:
    """Until a store has had some, WooCommerce's count may be the only one, and is left alone."""
    if product.kind in NOT_SOLD_ITSELF:
        return Match()
    shared = Match()
    if parent and product.level is None:
        shared = match(parent, None, listings, is_stocked)
    if not (found := listing_of(product, listings)):
        if product.link and product.link in (product.sku, product.barcode):
            return Match(product.link)  # a store that lacks part of the catalogue unlinks nothing
        return Match(shared.link)
    name, listing = found
    if listing.untracked:
        return Match()
    stock = stock_of(listing, listings)
    if shared.counted and shared.counted.key == stock.key:
        return Match(name)
    if product.link == name or is_stocked(stock):
        return Match(name, stock)
    return Match(shared.link)
