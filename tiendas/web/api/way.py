"""An order's way: how it stands now, the stores that it came through, and what became of it."""

from itertools import groupby

from litestar.params import FromQuery

from tiendas.model.ids import clean_id
from tiendas.model.records import Kept
from tiendas.monitor.web_shops import ask_web_shops
from tiendas.operator.chain import Chain
from tiendas.operator.counter import parcel_of
from tiendas.operator.history import HistoryRow, history, reservations_of
from tiendas.settings.grants import VIEW
from tiendas.web.api import bodies
from tiendas.web.api.routing import LONG_READ, TheCaller, api_get, names_at
from tiendas.web.console import TheConsole


@api_get("/way", middleware=[LONG_READ], sync_to_thread=True)
def way(caller: TheCaller, console: TheConsole, order: FromQuery[str]) -> bodies.WayView:
    """What the ledgers hold about an order id. Each channel may have an order of that id."""
    caller.require([VIEW])
    order, names = clean_id(order), dict[str, str]()
    events, kept, parts = [], set(), []
    with console.stores.reach() as chain:
        rows, silent = history(chain, "order", order)
        for _, group in groupby(
            rows, lambda row: (row.store, row.position, row.event, row.channel)
        ):
            event = list(group)
            where = event[0].store, event[0].channel
            events.append(_event(event, None if where in kept else _keeping(chain, event[0])))
            kept.add(where)
        for store in sorted({row.store for row in rows}):
            names |= names_at(chain, store, {row.product for row in rows})
            found = reservations_of(chain.ledger(store, order), order)
            parts += [parcel_of(chain, store, each) for each in found]
        unfilled = [] if rows else ask_web_shops(chain.config, order)
    missing = console.stores.missing(silent, "orders", retired_too=True)
    return bodies.WayView(events, parts, unfilled, names, silent, missing)


def _keeping(chain: Chain, row: HistoryRow) -> Kept | None:
    """A store's first entry about an order tells which lap brought it there."""
    entry = next(chain.ledger(row.store, row.order, after=row.position - 1), None)
    return entry.record if entry and isinstance(entry.record, Kept) else None


def _event(rows: list[HistoryRow], kept: Kept | None) -> bodies.WayEventView:
    first = rows[0]
    return bodies.WayEventView(
        at=first.at,
        store=first.store,
        what=first.event,
        channel=first.channel,
        lines={row.product: row.units for row in rows},
        author=first.author,
        reason=first.reason,
        visited=list(kept.visited) if kept else [],
        skipped=list(kept.skipped) if kept else [],
    )
