"""What each store will run out of, and whether to move it from another store or to buy it."""

import time
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from math import ceil, inf

from tiendas.model.errors import BadInput, NoAnswer, StorageError
from tiendas.model.values import Transfer, less, total
from tiendas.operator.chain import Chain
from tiendas.operator.reports import Figures, Row
from tiendas.operator.sales import read_sales
from tiendas.protocol import commands
from tiendas.protocol.commands import StockRow

HEADINGS = (
    *("store", "product", "name", "per_day", "days_of_cover", "on_hand", "available"),
    *("on_the_way", "move", "move_from", "buy"),
)
DAY_S = 86400
RATE_DAYS = 28
COVER_DAYS = 14


@dataclass(slots=True)
class _Position:
    """Of one product at one store."""

    store: int
    stock: StockRow
    per_day: float
    on_the_way: int = 0
    needed: int = 0  # negative for what it can spare
    moves: dict[int, int] = field(default_factory=dict)  # by the store that they come from

    @property
    def days_of_cover(self) -> float:
        return self.stock.available / self.per_day if self.per_day else inf


def reorder_report(
    chain: Chain,
    since: float | None = None,
    until: float | None = None,
    *,
    store: int | None = None,
    cover_days: float = COVER_DAYS,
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
    by_product: defaultdict[str, dict[int, _Position]] = defaultdict(dict)
    transfers: dict[str, Transfer] = {}
    for each in stores:
        try:
            positions = _read(chain, each, [start, inf if until is None else until], end)
            moving = chain.read(each, commands.ReadTransfers(), commands.TransferList).transfers
        except (NoAnswer, StorageError):
            unread.append(each)
            continue
        for position in positions:
            by_product[position.stock.key][each] = position
        # The receiver knows best what has arrived, once it has heard what was sent.
        news = (it for it in moving if it.id not in transfers or (it.target == each and it.lines))
        transfers.update({it.id: it for it in news if it.lines})
    for it in transfers.values():
        for key, units in it.in_transit.items() if it.target not in unread else ():
            if it.target not in by_product[key]:
                nothing = StockRow(key, key, "", 0, 0, 0, 0, 0, 0)
                by_product[key][it.target] = _Position(it.target, nothing, 0.0)
            by_product[key][it.target].on_the_way += 0 if it.called_back else units
    listed = []
    for at_stores in by_product.values():
        _plan(list(at_stores.values()), cover_days)
        listed += [it for it in at_stores.values() if store in (None, it.store) and _matters(it)]
    listed.sort(key=lambda it: (it.needed <= 0, it.days_of_cover, it.store, it.stock.key))
    return Figures(HEADINGS, list(map(_row, listed)), sorted(unread))


def _read(chain: Chain, store: int, edges: list[float], end: float) -> list[_Position]:
    sales = read_sales(chain, store, edges)
    sold: dict[str, int] = {}
    if sums := sales.periods.get(0):
        sold = less(total(sums.counter, sums.web), sums.returned)
    # A new store has sold for less than the period, and its first hours say little.
    days = max(1.0, (end - max(edges[0], sales.opened_at)) / DAY_S)
    return [_Position(store, row, sold.get(row.key, 0) / days) for row in chain.stock(store)]


def _plan(positions: list[_Position], cover_days: float) -> None:
    spare = Counter[int]()
    for it in positions:
        stock = it.stock
        wanted = ceil(round(it.per_day * cover_days, 6)) + stock.safety + stock.reserved
        it.needed = wanted - stock.on_hand - it.on_the_way
        if it.needed < 0:
            spare[it.store] = min(-it.needed, stock.available)
    short = [it for it in positions if it.needed > 0]
    for it in sorted(short, key=lambda it: it.days_of_cover) if spare else ():
        for donor, units in spare.most_common():
            if moved := min(units, it.needed - sum(it.moves.values())):
                it.moves[donor] = moved
                spare[donor] -= moved


def _matters(it: _Position) -> bool:
    return bool(it.per_day or it.on_the_way or it.needed > 0)


def _row(it: _Position) -> Row:
    stock, move = it.stock, sum(it.moves.values())
    cover = round(it.days_of_cover, 1) if it.per_day else None
    donors = ", ".join(f"{units} from store {donor}" for donor, units in it.moves.items())
    return (
        *(it.store, stock.product, stock.name, round(it.per_day, 2), cover, stock.on_hand),
        *(stock.available, it.on_the_way, move, donors, max(0, it.needed - move)),
    )
