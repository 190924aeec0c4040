"""Questions about the catalogue, and changes to it."""

from operator import itemgetter
from typing import Annotated

from msgspec import Meta

from tiendas.model.limits import MAX_ORDER_LINES
from tiendas.model.products import Clash, Found, Listing, ProductEdit
from tiendas.model.values import Draws, Number, Product, Text, Value

PAGE_LISTINGS = 1_000
EDITS_A_WRITE = 400  # a sale waits for at most one write

# Through the side door, or from an ecommerce


class LookUpProducts(Value, frozen=True, tag="LookUpProducts"):
    names: Annotated[list[Product], Meta(max_length=MAX_ORDER_LINES)]


class KnownProducts(Value, frozen=True, tag="KnownProducts"):
    listings: dict[str, Listing]  # by the name that was asked for; the unknown are left out


class ResolveNames(Value, frozen=True, tag="ResolveNames"):
    names: Annotated[list[Product], Meta(max_length=MAX_ORDER_LINES)]


class Resolved(Value, frozen=True, tag="Resolved"):
    draws: Draws  # as for a delivery or a count at that store
    unknown: list[str]


class FindProducts(Value, frozen=True, tag="FindProducts"):
    """Searches one stretch of the catalogue, for its `most` best matches or else for all."""

    words: Text
    start: Number = 0  # the `next` of the page before
    most: Annotated[int, Meta(ge=1, le=PAGE_LISTINGS)] | None = None


class Matches(Value, frozen=True, tag="Matches"):
    ranked: list[tuple[str, Listing]]  # each after the text that it sorts by
    total: int  # in that stretch
    next: int | None


def joined(pages: list[Matches], start: int, end: int | None) -> Found:
    """In the order of their ids, after the product that the words name exactly."""
    ranked = sorted((each for page in pages for each in page.ranked), key=itemgetter(0))
    return Found([listing for _, listing in ranked[start:end]], sum(page.total for page in pages))


class ReadLimits(Value, frozen=True, tag="ReadLimits"):
    pass


class OwnLimits(Value, frozen=True, tag="OwnLimits"):
    limits: dict[str, int]  # of the products that have one, under each of their names


# Through the side door


class ReadRenames(Value, frozen=True, tag="ReadRenames"):
    clashes: bool = False  # those too, which takes longer


class Renames(Value, frozen=True, tag="Renames"):
    ids: dict[str, str]  # the present id of each renamed product, by its key
    clashes: list[Clash] | None = None  # None too if the store has yet to read its catalogue


class EditProduct(Value, frozen=True, tag="EditProduct"):
    """All of it, or a refusal."""

    edit: ProductEdit


class LoadProducts(Value, frozen=True, tag="LoadProducts"):
    """From a file. What cannot be done is left out, with a note."""

    edits: Annotated[list[ProductEdit], Meta(max_length=EDITS_A_WRITE)]


class ProductsEdited(Value, frozen=True, tag="ProductsEdited"):
    new: list[str]
    notes: list[str]
    cards: bytes  # a bundle of those that changed, if they are few: for stores that are cut off
    listing: Listing | None = None  # for one edit


CatalogueQuestion = LookUpProducts | ResolveNames | FindProducts | ReadLimits
CatalogueAnswer = KnownProducts | Resolved | Matches | OwnLimits
