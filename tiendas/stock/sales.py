"""What a store has sold: found by a receipt, listed newest first, or summed by period."""

from array import array
from bisect import bisect_right
from math import inf

from tiendas.model import records
from tiendas.model.records import Changed, Entry, Kept, Moved, Returned, Why
from tiendas.model.values import Reservation, Token, as_products, tag_of, tally, total
from tiendas.protocol.sales import PastSale, PastSales, PeriodSales, ReadSales, SalesPage
from tiendas.stock.ledger import Ledger

PAGES_A_STEP = 3  # of the ledger, so that no sale waits long
UNINDEXED_ENTRIES = 64  # more than these are indexed when the store is idle
IDLE_S = 1.0


class OrderIndex:
    """Finds the batches that may hold an order id, in any letter case, at 8 bytes an order.

    It is filled from the ledger afterwards, so that selling pays nothing for it.
    """

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._hashes = bytearray()
        self._ends: list[int] = []  # of each batch's hashes
        self._tokens: list[Token] = []
        self.through = 0

    def advance(self) -> bool:
        """Indexes some more. True once it has all that is committed."""
        # Only after a loss can an order first appear in a change.
        needle = "" if self._ledger.books.ever_frozen else tag_of(Kept)
        for _ in range(PAGES_A_STEP):
            entries, through = self._ledger.archive.page(self.through, needle)
            if through == self.through:
                return True
            self.through = through
            for entry in entries:
                if isinstance(record := entry.record, Kept):
                    self._add(record.token, record.ids)
                elif isinstance(record, Changed):
                    new = [it for it in record.reservations if it.kept_at == entry.position]
                    if new:
                        self._add(new[0].token, [each.order for each in new])
        return False

    def tokens(self, order: str) -> list[Token]:
        wanted, found = _hashed([order]), []
        offset = self._hashes.find(wanted)
        while offset >= 0:
            found.append(self._tokens[bisect_right(self._ends, offset)])
            offset = self._hashes.find(wanted, offset + 1)
        return list(dict.fromkeys(found))

    def _add(self, token: Token, orders: list[str]) -> None:
        self._hashes += _hashed(orders)
        self._ends.append(len(self._hashes))
        self._tokens.append(token)


def _hashed(orders: list[str]) -> bytes:
    return array("q", map(hash, map(str.upper, orders))).tobytes()


class SalesReader:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._books = ledger.books
        self._orders = OrderIndex(ledger)
        self._is_indexing = False

    @property
    def deadline(self) -> float:
        if self._books.position - self._orders.through <= UNINDEXED_ENTRIES:
            return inf
        return self._ledger.now.steady + (0.001 if self._is_indexing else IDLE_S)

    def index_orders(self) -> None:
        """For a step with nothing else to do."""
        self._is_indexing = self.deadline < inf and not self._orders.advance()

    def find(self, name: str) -> PastSales:
        if not self._orders.advance():
            return PastSales([], more=True)
        refs = dict.fromkeys((name, name.lower(), name.upper(), name.capitalize()))
        found = [sale for ref in refs if (sale := self.at_the_counter(ref))]
        for token in self._orders.tokens(name):
            found += self._orders_named(token, name.upper())
        return PastSales(found)

    def recent(self, most: int) -> PastSales:
        refs = self._ledger.archive.recent_sales(most)
        return PastSales([sale for ref in refs if (sale := self.at_the_counter(ref))])

    def at_the_counter(self, ref: str) -> PastSale | None:
        past = self._ledger.about(records.sale_subject(ref))
        sales = [(each, each.record) for each in past if isinstance(each.record, Moved)]
        if not sales:
            return None
        sold = total(*[records.goods_sold(moved) for _, moved in sales])
        return PastSale(ref, self._time(sales[0][0]), sold, _returns(past), None, sales[0][1].draws)

    def of_order(self, it: Reservation, at: float = 0.0) -> PastSale:
        past = self._ledger.about(records.order_subject(*it.key))
        draws = {each.product: each for each in it.draws.values() if each.shelf != each.product}
        return PastSale(it.order, at, as_products(it.handed, it.draws), _returns(past), it, draws)

    def sums(self, question: ReadSales) -> SalesPage:
        edges, ledger = question.edges, self._ledger
        through = question.after or ledger.position_before(edges[0])
        periods: dict[int, PeriodSales] = {}
        for _ in range(PAGES_A_STEP):
            entries, through = ledger.archive.page(through)
            for entry in entries:
                period = bisect_right(edges, self._time(entry)) - 1
                if 0 <= period < len(edges) - 1:
                    if period not in periods:
                        periods[period] = PeriodSales({}, {}, {})
                    _add(periods[period], entry.record, question.by_shelf)
        more = through < self._books.position
        return SalesPage(periods, through, more, ledger.time_of(1))

    def _orders_named(self, token: Token, name: str) -> list[PastSale]:
        past = self._ledger.about(records.token_subject(token))
        places: set[int] = set()
        for entry in past:
            if isinstance(record := entry.record, Kept):
                listed = zip(record.all_places, record.ids, strict=True)
                places.update(place for place, order in listed if order.upper() == name)
            elif isinstance(record, Changed):
                places.update(it.place for it in record.reservations if it.order.upper() == name)
        times = {entry.position: self._time(entry) for entry in past}
        return [self.of_order(it, times[it.position]) for it in records.last_states(past, places)]

    def _time(self, entry: Entry) -> float:
        return self._books.timeline.read(entry.position, records.happened_at(entry))


def _returns(past: list[Entry]) -> list[tuple[str, dict[str, int]]]:
    return [(e.stamp.ref, e.record.lines) for e in past if isinstance(e.record, Returned)]


def _add(sums: PeriodSales, record: records.Record, by_shelf: bool) -> None:
    if isinstance(record, Moved) and record.why is Why.RETURN:
        stock = [record.changes, record.damaged, record.counted]
        tally(sums.returned, [record.goods] if record.goods and not by_shelf else stock)
    elif isinstance(record, Kept | Changed) or (
        isinstance(record, Moved) and record.why is Why.SALE
    ):
        column = sums.counter if isinstance(record, Moved) else sums.web
        if by_shelf:
            stock_moved, sign = records.movements(record)
            tally(column, stock_moved, -sign)
        else:
            tally(column, [records.goods_sold(record)])
