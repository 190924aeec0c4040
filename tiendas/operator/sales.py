"""What was sold and returned in a period, by store and product. Each store sums its own ledger."""

import time
from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from math import inf
from typing import NamedTuple

from tiendas.model.days import Days
from tiendas.model.errors import BadInput
from tiendas.model.values import tally
from tiendas.operator.chain import Chain
from tiendas.operator.reports import Figures, Row
from tiendas.protocol.sales import MAX_PERIODS, PeriodSales, ReadSales, SalesPage
from tiendas.protocol.status import ReadStatus, StoreStatus

HEADINGS = "store", "product", "name", "counter", "web", "returned"
DEFAULT_DAYS = 30  # of a report by day


class StoreSales(NamedTuple):
    periods: dict[int, PeriodSales]  # by the index of the edge that each starts at
    opened_at: float


def sales_report(
    chain: Chain,
    since: float | None = None,
    until: float | None = None,
    *,
    store: int | None = None,
    by_day: bool = False,
    without_retired: bool = False,
) -> Figures:
    """Units that left with a customer from `since` up to `until`, retired stores included.

    One whose ledger is not on this machine is unread, or left out if `without_retired`.
    """
    days, now = Days(chain.config.network.timezone), time.time()
    if since is not None and until is not None and since >= until:
        raise BadInput("the period ends before it starts")
    edges = [-inf if since is None else since, inf if until is None else until]
    labels: list[tuple[str, ...]] = [()]
    if by_day:
        last = min(edges[1], now)
        if since is None:
            edges[0] = days.start(days.of(last - (DEFAULT_DAYS - 1) * 86400))
        if last - edges[0] > (MAX_PERIODS - 2) * 86400:
            raise BadInput("a report by day covers ten years at most")
        dates = days.between(edges[0], last) or [days.of(edges[0])]
        edges[1:1] = map(days.start, dates[1:])
        labels = [(each.isoformat(),) for each in dates]
    stores, unread = chain.with_ledgers(store)
    unread += chain.ledgers_elsewhere() if store is None and not without_retired else []
    read, failed = chain.read_each(sorted(stores), partial(_rows, edges=edges, labels=labels))
    rows = [row for period in range(len(labels)) for each in read.values() for row in each[period]]
    return Figures(("day", *HEADINGS) if by_day else HEADINGS, rows, sorted(unread + failed))


def _rows(
    chain: Chain, store: int, edges: list[float], labels: list[tuple[str, ...]]
) -> list[list[Row]]:
    """Of each period, which has a label."""
    periods = read_sales(chain, store, edges).periods
    keys = {key for sums in periods.values() for key in _products(sums)}
    known = {row.key: row for row in chain.stock(store, list(keys))}
    rows: list[list[Row]] = [[] for _ in labels]
    for period, sums in periods.items():
        counter, web, returned = sums.counter.get, sums.web.get, sums.returned.get
        start: Row = (*labels[period], store)
        for key in sorted(_products(sums)):
            it, units = known.get(key), (counter(key, 0), web(key, 0), returned(key, 0))
            if any(units):
                label, name = (it.product, it.name) if it else (key, "")
                rows[period].append((*start, label, name, *units))
    return rows


def read_sales(
    chain: Chain, store: int, edges: Sequence[float], *, by_shelf: bool = False
) -> StoreSales:
    periods: defaultdict[int, PeriodSales] = defaultdict(lambda: PeriodSales({}, {}, {}))
    end = chain.read(store, ReadStatus(), StoreStatus).position
    after = 0
    while True:
        page = chain.read(store, ReadSales(list(edges), after, by_shelf), SalesPage)
        for period, sums in page.periods.items():
            tally(periods[period].counter, [sums.counter])
            tally(periods[period].web, [sums.web])
            tally(periods[period].returned, [sums.returned])
        if not page.more or (after := page.through) >= end:
            return StoreSales(dict(periods), page.opened_at)


def _products(sums: PeriodSales) -> set[str]:
    return {*sums.counter, *sums.web, *sums.returned}
