"""What the ecommerces and the counters were told, kept apart from the journals and ledgers."""

import threading
from collections import Counter
from collections.abc import Iterable

from ecommerce.journal.states import FINAL
from ecommerce.model import Order, Result
from tiendas.model.values import LIVE, Status, tally

Outcome = tuple[Status, tuple[int, ...]]  # with its stores


class Observations:
    """Any thread may add to it."""

    def __init__(self) -> None:
        self.orders: dict[str, Order] = {}
        self.outcomes: dict[str, Outcome] = {}  # the first final one
        self.promised: set[tuple[str, int]] = set()  # an order that was said to wait at a store
        self.picked_up: set[str] = set()
        self.sold: dict[int, dict[str, int]] = {}  # over each store's counter
        self.counts: Counter[str] = Counter()
        self.contradictions: list[str] = []
        self._lock = threading.Lock()

    def expect(self, orders: Iterable[Order]) -> None:
        with self._lock:
            self.orders.update({order.id: order for order in orders})

    def hear(self, results: Iterable[Result]) -> None:
        with self._lock:
            for result in results:
                if result.status in LIVE:
                    self.promised.update((result.order, store) for store in result.stores)
                elif result.status in FINAL:
                    self._hear_outcome(result.order, (result.status, tuple(sorted(result.stores))))
                elif result.status in (Status.UNKNOWN, Status.REJECTED):
                    why = f"{result.status} ({result.reason})"
                    self.contradictions.append(f"order {result.order} was {why}")

    def hear_sale(self, store: int, lines: dict[str, int]) -> None:
        with self._lock:
            tally(self.sold.setdefault(store, {}), [lines])
            self.counts["counter sales"] += 1

    def hear_pickup(self, order: str) -> None:
        with self._lock:
            self.picked_up.add(order)
            self.counts["pickups"] += 1

    def totals(self) -> dict[str, int]:
        with self._lock:
            return {"orders": len(self.orders), **dict(sorted(self.counts.items()))}

    def unsettled(self) -> list[Order]:
        with self._lock:
            return [order for order in self.orders.values() if order.id not in self.outcomes]

    def _hear_outcome(self, order: str, outcome: Outcome) -> None:
        if order not in self.outcomes:
            self.outcomes[order] = outcome
            self.counts[str(outcome[0])] += 1
        elif (first := self.outcomes[order]) != outcome:
            self.contradictions.append(
                f"order {order} was {in_words(first)}, and also {in_words(outcome)}"
            )


def in_words(outcome: Outcome) -> str:
    status, stores = outcome
    return f"{status} at store {' and '.join(map(str, stores))}" if stores else status
