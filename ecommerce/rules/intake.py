"""Checks orders as callers give them, and turns them into columns."""

from collections.abc import Mapping, Sequence
from decimal import Decimal
from itertools import chain
from numbers import Real
from operator import attrgetter
from typing import Any, NamedTuple

from ecommerce.model import Order, Result
from tiendas.errors import BadInput
from tiendas.limits import MAX_ID_CHARS, MAX_ORDER_LINES
from tiendas.names import clean_id, printable, product_key
from tiendas.protocol.values import Status

MAX_REMEMBERED_PRODUCTS = 200_000


class Checked(NamedTuple):
    ids: list[str]
    baskets: list[dict[str, int]]
    rejected: list[Result]


def rejection(order: str, reason: str) -> Result:
    return Result(order, Status.REJECTED, (), (), (), reason=reason)


def check_lines(lines: object, max_quantity: int) -> dict[str, int]:
    if not isinstance(lines, Mapping) or not lines:
        raise BadInput("an order needs at least one line of product and quantity")
    if len(lines) > MAX_ORDER_LINES:
        raise BadInput(f"an order has at most {MAX_ORDER_LINES:,} lines, not {len(lines):,}")
    basket: dict[str, int] = {}
    for product, quantity in lines.items():
        key = product_key(product)
        basket[key] = basket.get(key, 0) + _whole(quantity, key)
        if basket[key] > max_quantity:
            raise BadInput(f"the quantity of {key} is over the limit of {max_quantity:,} a line")
    return basket


def _whole(quantity: Any, product: str) -> int:
    try:
        is_number = isinstance(quantity, Real | Decimal) and not isinstance(quantity, bool)
        if is_number and quantity > 0 and quantity % 1 == 0:
            return int(quantity)
    except ArithmeticError:
        pass
    raise BadInput(f"the quantity of {product} must be a whole number, 1 or more")


class Intake:
    """Nearly all orders are clean, which whole-column calls show far faster than a loop can."""

    def __init__(self) -> None:
        self._keys: set[str] = set()  # products that are already spelt as their key

    def check(self, orders: Sequence[Order], max_quantity: int) -> Checked:
        try:
            ids = list(map(attrgetter("id"), orders))
            lines = list(map(attrgetter("lines"), orders))
        except AttributeError:
            raise TypeError('an order must be an Order, such as Order("W1", {"A": 2})') from None
        if _are_clean_ids(ids) and self._are_clean_baskets(lines, max_quantity):
            return Checked(ids, list(map(dict.copy, lines)), [])
        checked = Checked([], [], [])
        for order, given in zip(ids, lines, strict=True):
            try:
                order = clean_id(order)
                checked.baskets.append(check_lines(given, max_quantity))
                checked.ids.append(order)
            except BadInput as error:
                shown = printable(str(order)[:MAX_ID_CHARS])
                checked.rejected.append(rejection(shown, str(error)))
        return checked

    def _are_clean_baskets(self, lines: list[Any], max_quantity: int) -> bool:
        if set(map(type, lines)) != {dict}:
            return False
        sizes = set(map(len, lines))
        quantities = list(chain.from_iterable(map(dict.values, lines)))
        if min(sizes) < 1 or max(sizes) > MAX_ORDER_LINES or set(map(type, quantities)) != {int}:
            return False
        if min(distinct := set(quantities)) < 1 or max(distinct) > max_quantity:
            return False
        if self._keys.issuperset(chain.from_iterable(lines)):
            return True
        new = set(chain.from_iterable(lines)) - self._keys
        try:
            if not all(type(product) is str and product_key(product) == product for product in new):
                return False
        except BadInput:
            return False
        if len(self._keys) > MAX_REMEMBERED_PRODUCTS:
            self._keys = set()
        self._keys |= new
        return True


def _are_clean_ids(ids: list[Any]) -> bool:
    return (
        set(map(type, ids)) == {str}
        and all(ids)
        and max(map(len, ids)) <= MAX_ID_CHARS
        and "".join(ids).isprintable()
        and list(map(str.strip, ids)) == ids
    )
