"""Rows gathered into orders, wherever they stand, with no Python object for each order."""

from collections.abc import Iterator
from itertools import compress, pairwise

import numpy as np
from numpy.typing import NDArray

from tiendas.model.baskets import Baskets
from tiendas.model.errors import BadInput
from tiendas.model.limits import MAX_ORDER_LINES
from tiendas.model.lines import check_line_count, check_sum
from tiendas.tables.order_rows import OrderRows

Indexes = NDArray[np.int32]
Problem = tuple[int, int, str]  # a row's number, its order's place, and what is wrong


class OrderGroups:
    """The orders of a file, placed by their first rows. Closed orders have no place."""

    def __init__(self, rows: OrderRows) -> None:
        self._rows = rows
        self._quantities = np.frombuffer(rows.quantities, np.int64)
        first_run = _first_runs(rows)
        opens_order = first_run == np.arange(len(first_run), dtype=np.int32)
        first_run_of_row = first_run[_count_from_0(np.frombuffer(rows.starts_run, np.bool_))]
        del first_run

        is_closed = np.zeros_like(opens_order)
        is_closed[first_run_of_row[rows.closed]] = True
        opens_order &= ~is_closed
        self._opens_order = opens_order.tobytes()

        place_of_run = _count_from_0(opens_order)
        place_of_run[is_closed] = -1
        self._place_of_row = place_of_run[first_run_of_row]
        del place_of_run, first_run_of_row
        # Order p has the rows _sorted_rows[_bounds[p]:_bounds[p + 1]].
        self._sorted_rows = np.argsort(self._place_of_row, kind="stable").astype(np.int32)
        self._bounds = np.cumsum(np.bincount(self._place_of_row + 1, minlength=1), dtype=np.int32)

    def __len__(self) -> int:
        return len(self._bounds) - 1

    def ids(self) -> Iterator[str]:
        return compress(self._rows.run_ids(), self._opens_order)

    def baskets(self, start: int, stop: int) -> Baskets:
        bounds = self._bounds[start : stop + 1]
        rows = self._sorted_rows[bounds[0] : bounds[-1]]
        products = list(map(self._rows.products.__getitem__, rows.tolist()))
        quantities = self._quantities[rows].tolist()
        if len(rows) == stop - start:  # one line each, the usual shape of a very long file
            return Baskets(products, quantities)
        baskets = []
        for first, end in pairwise((bounds - bounds[0]).tolist()):
            basket: dict[str, int] = {}
            for line in range(first, end):
                basket[products[line]] = basket.get(products[line], 0) + quantities[line]
            baskets.append(basket)
        return Baskets.of(baskets)

    def problems(self) -> list[Problem]:
        """Every bad row of an order that is not closed, in file order."""
        faults = dict(filter(None, map(self._check_sums, self._large_orders()))) | self._rows.faults
        rows = sorted(faults)
        return [
            (self._rows.numbers[row], place, faults[row])
            for row, place in zip(rows, self._place_of_row[rows].tolist(), strict=True)
            if place >= 0
        ]

    def _large_orders(self) -> list[int]:
        """The only orders that can be over a limit: those that are so with all rows summed."""
        sizes = np.diff(self._bounds)
        if not (sizes > 1).any():
            return []
        units = np.add.reduceat(self._quantities[self._sorted_rows], self._bounds[:-1])
        is_large = (units > self._rows.max_quantity) | (sizes > MAX_ORDER_LINES)
        return [int(place) for place in np.flatnonzero(is_large)]

    def _check_sums(self, place: int) -> tuple[int, str] | None:
        """The row that takes an order over a limit, if one does."""
        basket: dict[str, int] = {}
        for row in self._sorted_rows[self._bounds[place] : self._bounds[place + 1]].tolist():
            product = self._rows.products[row]
            units = basket[product] = basket.get(product, 0) + self._rows.quantities[row]
            try:
                check_sum(product, units, self._rows.limit_for(product, units), "the order's rows")
                check_line_count(len(basket))
            except BadInput as error:
                return row, str(error)
        return None


def _first_runs(rows: OrderRows) -> Indexes:
    """For each run, the first run of the same order."""
    first_run = np.arange(rows.starts_run.count(1), dtype=np.int32)
    # A dict of every id would outweigh all the rest, so hashes pick the ids that may recur.
    hashes = np.frombuffer(rows.run_hashes, np.int64)
    in_order = np.sort(hashes)
    recurring = in_order[1:][in_order[1:] == in_order[:-1]]
    del in_order
    if len(recurring):
        may_recur = recurring.take(np.searchsorted(recurring, hashes), mode="clip") == hashes
        seen: dict[str, int] = {}
        for run, order in compress(enumerate(rows.run_ids()), may_recur.tobytes()):
            if order:
                first_run[run] = seen.setdefault(order, run)
    return first_run


def _count_from_0(marks: NDArray[np.bool_]) -> Indexes:
    """For each item, the index among the marked items of the last one up to it."""
    counts = np.cumsum(marks, dtype=np.int32)
    counts -= 1
    return counts
