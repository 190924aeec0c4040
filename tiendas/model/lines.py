"""Lines, which are products and their units: how they are checked, and how a message lists them.

Every way in (a program, a command, a file, an HTTP body) reads its own syntax, and then asks here.
"""

from collections.abc import Iterable, Mapping
from decimal import Decimal
from itertools import islice
from numbers import Real
from typing import Any

from tiendas.model.errors import BadInput, Facts, ReasonCode, Refused
from tiendas.model.ids import product_key
from tiendas.model.limits import MAX_ORDER_LINES, MAX_UNITS

# Units by product, in any spelling. In pairs a product may be repeated, and then adds up.
Typed = Mapping[str, float] | Iterable[tuple[str, float]]


def check_basket(lines: Typed, most: int = MAX_UNITS) -> dict[str, int]:
    """The lines of an order, a sale, a pickup or a return, under their products' keys."""
    basket: dict[str, int] = {}
    for product, quantity in as_pairs(lines):
        add_line(basket, product, quantity, most=most)
        check_line_count(len(basket))
    if not basket:
        raise BadInput("give at least one line of product and quantity")
    return basket


def as_pairs(lines: Typed) -> Iterable[tuple[str, float]]:
    return lines.items() if isinstance(lines, Mapping) else lines


def add_line(
    totals: dict[str, int], product: str, quantity: object, least: int = 1, most: int = MAX_UNITS
) -> str:
    """Checks one line and adds it to the totals. Returns the key that it went under."""
    key = product_key(product)
    try:
        units = check_units(quantity, least, most)
    except BadInput as error:
        raise BadInput(f"product {key}: {error}") from None
    totals[key] = check_sum(key, totals.get(key, 0) + units, most)
    return key


def check_units(
    quantity: Any, least: int = 1, most: int = MAX_UNITS, what: str = "quantity"
) -> int:
    """A whole number within its limits, of any numeric type: 2.0 is 2. Nothing is rounded."""
    if type(quantity) is int and least <= quantity <= most:
        return quantity
    if not _is_number(quantity):
        raise BadInput(f"the {what} must be a whole number from {least} up")
    # The range comes first, as a huge number is slow to convert and too long to show.
    shown = f" {str(quantity)[:40]}" if -MAX_UNITS <= quantity <= MAX_UNITS else ""
    if quantity < 0:
        raise BadInput(f"the {what}{shown} is negative")
    if quantity > most:
        raise BadInput(f"the {what}{shown} is {_over_limit(most)}")
    if quantity != int(quantity):
        raise BadInput(f"the {what}{shown} is not a whole number; count in whole units")
    if quantity < least:
        raise BadInput(f"the {what} is {quantity}, and must be a whole number from {least} up")
    return int(quantity)


def check_sum(key: str, units: int, most: int = MAX_UNITS, what: str = "the lines") -> int:
    """A limit holds for a product's sum, however many lines name it."""
    if units > most:
        raise BadInput(f"{what} for {key} add up to {units}, {_over_limit(most)}")
    return units


def check_line_count(products: int) -> None:
    if products > MAX_ORDER_LINES:
        raise BadInput(f"there are more than {MAX_ORDER_LINES} lines; split them")


def check_shown(shown: dict[str, int] | None, left: dict[str, int]) -> None:
    """Someone who acts on what a screen showed is refused if another has acted since."""
    if shown is not None and shown != left:
        raise Refused(
            f"this has changed since it was shown; what is left: {in_words(left) or 'nothing'}",
            ReasonCode.STALE,
            Facts(lines=left),
        )


def _is_number(value: Any) -> bool:
    if isinstance(value, Decimal):
        return not value.is_nan()
    return isinstance(value, Real) and not isinstance(value, bool) and value == value  # not NaN


def _over_limit(most: int) -> str:
    setting = " a line (max_quantity in network.toml)" if most < MAX_UNITS else ""
    return f"over the limit of {most}{setting}"


def in_full(lines: Mapping[str, object]) -> str:
    return ", ".join(f"{product}={units}" for product, units in lines.items())


def in_words(lines: Mapping[str, int], most: int = 8) -> str:
    return in_full(dict(islice(lines.items(), most))) + and_more(len(lines), most)


def and_more(count: int, listed: int) -> str:
    """How a list that was cut short ends."""
    return f" and {count - listed:,} more" if count > listed else ""
