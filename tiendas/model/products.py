"""A product of the chain's catalogue, and a change to one."""

from itertools import islice
from typing import Annotated, TypeVar

from msgspec import Meta, Struct

from tiendas.model.errors import Facts, ReasonCode, Refused
from tiendas.model.limits import MAX_UNITS
from tiendas.model.values import Number, Product, Text, Value

T = TypeVar("T")

MAX_UNIT_CHARS = 20
MAX_BARCODES_AN_EDIT = 1_000

Barcodes = Annotated[tuple[Product, ...], Meta(max_length=MAX_BARCODES_AN_EDIT)]


class Listing(Struct, frozen=True, gc=False, omit_defaults=True):
    key: str  # its first id, in capitals: ledgers hold this
    product: str  # its present id
    name: str
    barcodes: tuple[str, ...] = ()
    former_ids: tuple[str, ...] = ()
    unit: str = ""  # what one of its units is, such as "g"
    max_quantity: int | None = None  # None: the chain's
    parent: str | None = None  # the present id of the product whose stock it draws on
    discontinued: bool = False
    untracked: bool = False


class Found(Struct, frozen=True, gc=False):
    listings: list[Listing]
    total: int  # of the matches, listed or not


class ProductEdit(Value, frozen=True):
    """None leaves a field as it is. Blank text, or a `max_quantity` of 0, clears it."""

    product: Product  # an id, a former id or a barcode; for a new product, its id as spelt
    name: Text | None = None
    barcodes: Barcodes = ()  # to add
    remove_barcodes: Barcodes = ()
    rename: Product | None = None
    unit: Annotated[str, Meta(max_length=MAX_UNIT_CHARS)] | None = None
    max_quantity: Annotated[int, Meta(ge=0, le=MAX_UNITS)] | None = None
    parent: Text | None = None
    discontinued: bool | None = None
    untracked: bool | None = None


class Clash(Value, frozen=True):
    """A barcode or an id that was given to several products by stores that were out of touch."""

    name: str
    products: list[str]  # it names the first of these


class Objection(Value, frozen=True):
    """Why no amount of stock would fill an order."""

    code: ReasonCode
    product: Product  # as the order names it
    limit: Number = 0

    @property
    def text(self) -> str:
        if self.code is ReasonCode.UNKNOWN_PRODUCT:
            return f"no store knows the product {self.product}"
        if self.code is ReasonCode.DISCONTINUED:
            return f"product {self.product} is discontinued"
        return (
            f"product {self.product}: the quantity is over the limit of {self.limit} a line "
            "(its own max_quantity, or else the one in network.toml)"
        )


def unknown_products(lines: dict[str, int]) -> Refused:
    names = ", ".join(islice(lines, 8))
    return Refused(
        f"the chain has no product {names}; `tiendas products WORDS` searches",
        ReasonCode.UNKNOWN_PRODUCT,
        Facts(lines=lines),
    )


def spellings(code: str) -> tuple[str, ...]:
    """A UPC-A barcode is the EAN-13 one without its leading zero. The longer comes first."""
    if len(code) == 12 and code.isdigit():
        return f"0{code}", code
    if len(code) == 13 and code.isdigit() and code[0] == "0":
        return code, code[1:]
    return (code,)


def renamed(lines: dict[str, T], ids: dict[str, str]) -> dict[str, T]:
    """Under the present ids of their products."""
    return {ids.get(key, key): value for key, value in lines.items()} if ids else lines
