"""One store's rules on a database in memory, fed as its server would feed them."""

from itertools import count

from tests.protocol.shapes import OPERATOR, WEB
from tiendas.model.baskets import Baskets
from tiendas.model.records import Remembered, Stamp
from tiendas.model.tenure import Incarnation
from tiendas.model.values import CLOSED, Now, total
from tiendas.protocol.commands import Command, ReadStock, Receive
from tiendas.protocol.messages import Claim, OrderBatch, Origin, Query
from tiendas.store.database import Database
from tiendas.store.durable_stock import DurableStock

CHANNEL, JOURNAL = "web", 1
CLAIM = Claim(None, 0, Incarnation())


class LoneStore:
    def __init__(self, stock, path=None, utc=1e9):
        self.now = Now(0.0, utc)
        self._database = Database(path, 0)
        self._opening = Receive(stock), "stock0.json", Remembered("stock", "")
        self._boots, self._refs = count(1), count()
        self.restart()
        self.ask(CLAIM)

    @property
    def books(self):
        return self.durable_stock.stockroom.books

    def restart(self):
        self.durable_stock = DurableStock(self._database, 0, self.now)
        self.durable_stock.start(
            next(self._boots), self.now, lambda room: room.add_opening_stock(*self._opening)
        )

    def wait(self, seconds):
        self.now = Now(self.now.steady + seconds, self.now.utc + seconds)
        self.step()

    def step(self, *requests):
        return self.durable_stock.step(requests, self.now)

    def do(self, action, ref=None):
        command = Command(1, action, Stamp("ana", ref=ref or f"ref {next(self._refs)}"))
        ((_, answer),) = self.step((OPERATOR, command)).answers
        return answer.outcome

    def ask(self, question, channel=CHANNEL, mark=None):
        ((_, reply),) = self.step((WEB, Query(1, channel, JOURNAL, 0, mark, question))).sends
        return reply.response

    def offers(self, baskets, channel=CHANNEL):
        """`baskets` is by order id."""
        origin, lines = Origin(WEB, "10.0.1.1", 5000), Baskets.of([*baskets.values()])
        order = OrderBatch(1, channel, JOURNAL, [*baskets], lines, (0,), origin=origin)
        return [offer for _, offer in self.step((WEB, order)).sends]

    def rows(self):
        return {row.key: row for row in self.do(ReadStock()).rows}

    def check(self):
        """What must hold after any step, whatever was asked."""
        books = self.books
        assert self._database.load(from_the_start=True) == books
        assert not any(each.status in CLOSED for each in books.open.values())
        reserved = total(*[each.remaining for each in books.open.values()])
        assert reserved == {product: n for product, n in books.reserved.items() if n}
        short = total(*[each.short for each in books.open.values()])
        for row in self.rows().values():
            assert row.on_hand >= 0 and row.locked >= 0, row
            assert not row.locked or row.reserved + row.locked <= row.on_hand, row
            assert short.get(row.key, 0) == max(0, row.reserved - row.on_hand), row
