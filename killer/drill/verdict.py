"""Holds what everyone was told against the ledgers and the opening stock. No I/O."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from killer.drill.observations import Observations, in_words
from tiendas.model.values import CLOSED, Reservation, Status, less, tally, total
from tiendas.protocol.commands import StockRow


class Evidence(NamedTuple):
    """One store, once everything has settled."""

    opening: dict[str, int]
    reservations: list[Reservation]  # the last state of each that it ever kept
    stock: list[StockRow]


def violations(told: Observations, stores: Sequence[Evidence]) -> Iterator[str]:
    yield from told.contradictions
    for order in told.unsettled():
        yield f"order {order.id} never settled"
    yield from _orders_against_ledgers(told, stores)
    yield from _refusals_against_stock(told, stores)
    for store, evidence in enumerate(stores):
        yield from _stock_against_opening(store, evidence, told.sold.get(store, {}))


def _orders_against_ledgers(told: Observations, stores: Sequence[Evidence]) -> Iterator[str]:
    kept: defaultdict[str, list[tuple[int, Reservation]]] = defaultdict(list)
    for store, evidence in enumerate(stores):
        for each in evidence.reservations:
            kept[each.order].append((store, each))
            if each.order not in told.orders:
                yield f"store {store} kept order {each.order}, which nobody placed"
            if each.status not in CLOSED:
                yield f"order {each.order} is still {each.status} at store {store}"
    for order, store in told.promised:
        if store not in dict(kept[order]):
            yield f"order {order} was said to wait at store {store}, whose ledger does not have it"
    for order, outcome in told.outcomes.items():
        (status, told_stores), lines = outcome, told.orders[order].lines
        handed = total(*[each.handed for _, each in kept[order]])
        givers = sorted(store for store, each in kept[order] if each.handed)
        if less(handed, dict(lines)):
            yield f"order {order} was filled twice: it asked for {lines} and got {handed}"
        elif status is Status.CONFIRMED and (handed, givers) == (lines, list(told_stores)):
            continue
        elif status is Status.CONFIRMED or bool(handed) != (status is Status.PARTIAL):
            truth = f"stores {givers} handed over {handed}" if handed else "nothing was handed over"
            yield f"order {order} for {lines} was {in_words(outcome)}, but {truth}"
        elif order in told.picked_up and not handed:
            yield f"order {order} was picked up at a counter, and is {status}"


def _refusals_against_stock(told: Observations, stores: Sequence[Evidence]) -> Iterator[str]:
    """Nothing is delivered, so a store always had what it ends with, less what was put back."""
    refused = [order for order, each in told.outcomes.items() if each[0] is Status.OUT_OF_STOCK]
    for store, evidence in enumerate(stores):
        always = {row.key: row.on_hand for row in evidence.stock}
        tally(always, [each.remaining for each in evidence.reservations], -1)
        for order in refused:
            if not less(dict(told.orders[order].lines), always):
                yield f"order {order} was out_of_stock, and store {store} had it all along"


def _stock_against_opening(store: int, evidence: Evidence, sold: dict[str, int]) -> Iterator[str]:
    expected = dict(evidence.opening)
    tally(expected, [sold, *[each.handed for each in evidence.reservations]], -1)
    on_hand = {row.key: row.on_hand for row in evidence.stock}
    for product in sorted(expected.keys() | on_hand.keys()):
        units, left = on_hand.get(product, 0), expected.get(product, 0)
        if left < 0:
            yield f"store {store} gave out {-left} more of {product} than it had"
        elif units != left:
            yield f"store {store} has {units} of {product}, and by its sales it should have {left}"
    for row in evidence.stock:
        if row.reserved or row.locked:
            yield f"store {store} still has {row.reserved + row.locked} of {row.key} set aside"
