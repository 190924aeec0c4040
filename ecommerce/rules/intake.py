"""Checks orders as callers give them, and turns them into columns."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from operator import countOf
from typing import Any

from ecommerce.model import Order, Result
from tiendas.model.baskets import Baskets
from tiendas.model.errors import BadInput, ReasonCode
from tiendas.model.ids import are_clean_ids, are_product_keys, clean_id, printable
from tiendas.model.limits import MAX_ID_CHARS, MAX_ORDER_LINES, MAX_UNITS
from tiendas.model.lines import check_basket
from tiendas.model.values import Status

MAX_REMEMBERED_PRODUCTS = 200_000


@dataclass(slots=True)
class Checked:
    ids: list[str]
    baskets: Baskets
    rejected: list[Result]

    def __len__(self) -> int:
        return len(self.ids) + len(self.rejected)


def rejection(order: str, reason: str, code: ReasonCode = ReasonCode.BAD_INPUT) -> Result:
    return Result(order, Status.REJECTED, (), (), (), reason=reason, reason_code=code)


def rejection_as_given(order: object, error: BadInput) -> Result:
    """For an id that may itself be what is wrong."""
    return rejection(printable(str(order)[:MAX_ID_CHARS]), str(error))


class Intake:
    """Nearly all orders are clean, which whole-column calls show far faster than a loop can.

    Whatever they do not show to be clean is left to `check_basket`, which alone refuses lines.
    """

    def __init__(self) -> None:
        self._keys: set[str] = set()  # products that are already spelt as their key

    def check(self, orders: Sequence[Order]) -> Checked:
        try:
            ids = [order.id for order in orders]
            lines: list[Any] = [order.lines for order in orders]
        except AttributeError:
            raise TypeError('an order must be an Order, such as Order("W1", {"A": 2})') from None
        if _are_all(str, ids) and are_clean_ids(ids) and _are_all(dict, lines):
            baskets = Baskets.of(lines)
            if self._are_clean(baskets):
                return Checked(ids, baskets, [])
        good_ids, good_lines, rejected = [], [], []
        for order, given in zip(ids, lines, strict=True):
            try:
                order = clean_id(order)
                given = given if isinstance(given, Mapping) else {}
                good_lines.append(check_basket(given))
                good_ids.append(order)
            except BadInput as error:
                rejected.append(rejection_as_given(order, error))
        return Checked(good_ids, Baskets.of(good_lines), rejected)

    def _are_clean(self, baskets: Baskets) -> bool:
        if baskets.ends and not all(0 < size <= MAX_ORDER_LINES for size in baskets.sizes()):
            return False
        if not _are_all(int, baskets.units):
            return False
        if min(distinct := set(baskets.units)) < 1 or max(distinct) > MAX_UNITS:
            return False
        if self._keys.issuperset(baskets.products):
            return True
        new = set(baskets.products) - self._keys
        if not (_are_all(str, new) and are_product_keys(list(new))):
            return False
        if len(self._keys) > MAX_REMEMBERED_PRODUCTS:
            self._keys = set()
        self._keys |= new
        return True


def _are_all(kind: type, values: Collection[object]) -> bool:
    return 0 < countOf(map(type, values), kind) == len(values)
