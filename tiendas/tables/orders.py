"""Order files, checked whole and then handed out as baskets."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from itertools import islice, repeat
from pathlib import Path
from typing import TYPE_CHECKING

from tiendas.model.baskets import Baskets
from tiendas.tables.account import FileAccount
from tiendas.tables.cells import read_name
from tiendas.tables.exports.table import Effect, verdicts
from tiendas.tables.headings import ORDERS, ColumnFinder, fold
from tiendas.tables.reader import read_batches
from tiendas.tables.rows import LISTED_ROWS, Rows, refuse_rows

if TYPE_CHECKING:
    from tiendas.tables.order_groups import OrderGroups


@dataclass
class OrderFile:
    named: bool  # whether the file has order ids
    rejected: dict[int, str]  # by place among the orders, from 0
    account: FileAccount
    _groups: "OrderGroups"

    @property
    def notes(self) -> list[str]:
        return self.account.notes()

    def __len__(self) -> int:
        return len(self._groups)

    def chunks(self, size: int) -> Iterator[tuple[list[str], Baskets]]:
        """The ids and baskets of all the orders, in file order. A rejected basket is empty."""
        ids = self._groups.ids() if self.named else repeat("")
        for start in range(0, len(self), size):
            baskets = self._groups.baskets(start, min(start + size, len(self)))
            if self.rejected and not self.rejected.keys().isdisjoint(range(start, start + size)):
                rows = enumerate(baskets, start)
                baskets = Baskets.of([{} if at in self.rejected else lines for at, lines in rows])
            yield list(islice(ids, len(baskets))), baskets


def read_orders(
    path: Path,
    *,
    max_quantity: int,
    own_limits: Callable[[], Mapping[str, int]] = dict,
    columns: Mapping[str, str] | None = None,
    skip_invalid: bool = False,
) -> OrderFile:
    """Read and check a whole file. With `skip_invalid`, a bad row rejects only its own order."""
    from tiendas.tables.order_groups import OrderGroups
    from tiendas.tables.order_rows import OrderRows

    rows = OrderRows(max_quantity, own_limits)
    account = FileAccount(ORDERS.plain)
    closed_orders: set[str] = set()
    for batch in read_batches(path, ColumnFinder(ORDERS, columns or {}), account):
        rows.add(*_apply_rules(batch, account, closed_orders))
    rows.refuse_a_total()
    groups = OrderGroups(rows)
    problems = groups.problems()
    if problems and not skip_invalid:
        listed = [f"row {number}: {why}" for number, _, why in problems[:LISTED_ROWS]]
        raise refuse_rows(path, listed, len(problems))
    rejected: dict[int, str] = {}
    for number, place, why in problems:
        rejected.setdefault(place, f"row {number}: {why}")
    for place, order in enumerate(groups.ids() if rows.doubted else ()):
        if order and order in rows.doubted:
            why = f"row {rows.doubted[order]} has no clear order id, and may be part of this order"
            rejected.setdefault(place, why)
    if not rows.named and "order" not in (columns or {}):
        for heading in account.unused:
            if any(word in fold(heading) for word in ("order", "pedido", "invoice", "factura")):
                hint = "Each row is one order. If this holds order ids, name it with --map order="
                account.remark(hint, repr(heading))
    return OrderFile(rows.named, rejected, account, groups)


def _apply_rules(
    batch: Rows, account: FileAccount, closed_orders: set[str]
) -> tuple[Rows, list[int]]:
    """The batch without the rows that are no lines, and the places of those that close an order."""
    rules = verdicts(account.export.rules, batch.columns)
    if not rules:
        return batch, []
    ids = batch.columns.get("order")
    kept: list[int] = []
    closed = []
    for place, number in enumerate(batch.numbers):
        rule = rules.get(place)
        if rule is None or place in batch.faults:
            kept.append(place)
            continue
        order = (ids and read_name(ids[place])) or f"row {number}"
        if order not in closed_orders:
            is_line = ids and rule.effect is Effect.SKIP
            account.remark(rule.note, f"{order} (row {number})" if is_line else order)
        if rule.effect is Effect.CLOSED:
            closed_orders.add(order)
            closed.append(len(kept))
        if rule.effect is not Effect.SKIP:
            kept.append(place)
    return batch.only(kept), closed
