"""What each store will run out of, and whether to move it from another store or to buy it."""

import time
from collections import Counter
from collections.abc import Callable
from functools import partial
from math import ceil, inf
from typing import NamedTuple

from msgspec import Struct

from tiendas.model.errors import BadInput
from tiendas.model.values import Transfer, less, total
from tiendas.operator.chain import Chain
from tiendas.operator.reports import Figures, Row
from tiendas.operator.sales import read_sales
from tiendas.operator.transfers import best_known, on_the_way, open_at
from tiendas.protocol.commands import StockRow

HEADINGS = (
    *("store", "product", "name", "per_day", "days_of_cover", "on_hand", "available"),
    *("on_the_way", "move", "move_from", "buy"),
)
DAY_S = 86400
RATE_DAYS = 28
COVER_DAYS = 14
ROUNDING = 1e-6  # so that 3.0000001 units are not 4


class _Position(Struct, gc=False):
    """Of one product at one store."""

    store: int
    stock: StockRow
    available: int = 0
    per_day: float = 0.0
    days_of_cover: float = inf
    needed: int = 0  # negative for what it can spare
    on_the_way: int = 0
    move: int = 0
    move_from: str = ""


class _StoreReading(NamedTuple):
    positions: dict[str, _Position]
    transfers: list[Transfer]


def reorder_report(
    chain: Chain,
    since: float | None = None,
    until: float | None = None,
    *,
    store: int | None = None,
    cover_days: float = COVER_DAYS,
    store_name: Callable[[int], str] = "store {}".format,
) -> Figures:
    """The rate of sale is that of the period. The products that run out first come first.

    Every store is read even if one is asked for, as any may have units to spare.
    """
    if store is not None:
        chain.config.network.store(store)
    end = min(inf if until is None else until, time.time())
    start = end - RATE_DAYS * DAY_S if since is None else since
    if start >= end:
        raise BadInput("the period ends before it starts")
    stores, unread = chain.readable()
    edges = [start, inf if until is None else until]
    read, failed = chain.read_each(stores, partial(_read, edges=edges, cover_days=cover_days))
    _add_transfers(read)
    everywhere = [each.positions for each in read.values()]
    for key in {key for each in everywhere for key, it in each.items() if it.needed > 0}:
        _plan_moves([each[key] for each in everywhere if key in each], store_name)
    listed = [
        it
        for at, each in read.items()
        for it in (each.positions.values() if store in (None, at) else ())
        if (it.per_day or it.on_the_way or it.needed > 0) and it.stock.is_restocked
    ]
    listed.sort(key=lambda it: it.days_of_cover if it.available else 0.0)
    return Figures(HEADINGS, list(map(_row, listed)), sorted(unread + failed))


def _read(chain: Chain, store: int, edges: list[float], cover_days: float) -> _StoreReading:
    sales = read_sales(chain, store, edges, by_shelf=True)
    sold: dict[str, int] = {}
    if sums := sales.periods.get(0):
        sold = less(total(sums.counter, sums.web), sums.returned)
    # A new store has sold for less than the period, and its first hours say little.
    days = max(1.0, (min(edges[1], time.time()) - max(edges[0], sales.opened_at)) / DAY_S)
    positions = {}
    for row in chain.stock(store):
        available, per_day = row.available, sold.get(row.key, 0) / days
        cover = available / per_day if per_day else inf
        wanted = ceil(per_day * cover_days - ROUNDING) + row.safety + row.reserved
        positions[row.key] = _Position(store, row, available, per_day, cover, wanted - row.on_hand)
    return _StoreReading(positions, open_at(chain, store))


def _add_transfers(read: dict[int, _StoreReading]) -> None:
    transfers = best_known({store: each.transfers for store, each in read.items()})
    for store, (positions, _) in read.items():
        for key, units in on_the_way(transfers, store).items():
            if key not in positions:
                positions[key] = _Position(store, StockRow(key, key, "", 0, 0, 0, 0, 0, 0))
            positions[key].on_the_way += units
            positions[key].needed -= units


def _plan_moves(positions: list[_Position], store_name: Callable[[int], str]) -> None:
    """The store that runs out first is served first, by those that can spare the most."""
    spare = Counter({it.store: min(-it.needed, it.available) for it in positions})
    for it in sorted(positions, key=lambda it: it.days_of_cover):
        donors = []
        for donor, units in spare.most_common() if it.needed > 0 else ():
            if (moved := min(units, it.needed - it.move)) > 0:
                it.move += moved
                spare[donor] -= moved
                donors.append(f"{moved} from {store_name(donor)}")
        it.move_from = ", ".join(donors)


def _row(it: _Position) -> Row:
    """There is one for every product of every store, and round(x, n) would go through text."""
    stock, lacking = it.stock, it.needed - it.move
    return (
        it.store,
        stock.product,
        stock.name,
        round(it.per_day * 100) / 100,
        round(it.days_of_cover * 10) / 10 if it.per_day else None,
        stock.on_hand,
        it.available,
        it.on_the_way,
        it.move,
        it.move_from,
        lacking if lacking > 0 else 0,
    )
