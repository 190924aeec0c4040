"""Where a batch of orders goes next: to the following store, or back to its ecommerce."""

from collections.abc import Container

from msgspec.structs import replace

from tiendas.protocol.messages import NoStock, OrderBatch


def may_consider(order: OrderBatch, store: int) -> bool:
    """False for an order that has gone round in a loop, or that was not meant for this store."""
    return order.route[:1] == (store,) and store not in order.visited


def skip_next(order: OrderBatch) -> OrderBatch:
    return replace(order, route=order.route[1:], skipped=(*order.skipped, order.route[0]))


def skip_silent(order: OrderBatch, listed: Container[int], suspects: Container[int]) -> OrderBatch:
    """Passes over the suspects at once, so that a silent store costs one timeout in all."""
    for store in order.route:
        if store in listed and store not in suspects and store not in order.shunned:
            break
        order = skip_next(order)
    return order


def end_lap(order: OrderBatch) -> NoStock:
    """The stores that the lap never reached count as skipped, not as having said no."""
    unasked = tuple(store for store in order.route if store not in order.visited)
    skipped = order.skipped + unasked
    return NoStock(
        order.lap,
        order.slots,
        order.visited,
        skipped,
        order.busy,
        order.unsure,
        order.networks,
        objections=order.objections,
    )


def shed(order: OrderBatch) -> NoStock:
    """Tells the ecommerce to come back later."""
    return NoStock(order.lap, order.slots, order.visited, order.skipped, order.all_slots())
