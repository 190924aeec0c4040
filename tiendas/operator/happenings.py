"""Ledger entries retold as rows that people can read: one product to a row."""

from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from functools import partial

from msgspec import Struct

from tiendas.protocol import records
from tiendas.protocol.records import Entry, Why
from tiendas.protocol.values import CLOSED, Reservation, Status, Token, less


class Happening(Struct, gc=False):
    at: datetime
    store: int
    position: int
    author: str
    reason: str
    ref: str
    event: str
    product: str
    units: int  # that the event is about
    change: int = 0  # to the units on hand
    damaged: int = 0
    order: str = ""
    channel: str = ""
    transfer: str = ""
    detail: str = ""
    on_hand: int | None = None  # afterwards; known when a product is followed from the start


def retell(store: int, entries: Iterable[Entry]) -> Iterator[Happening]:
    """`entries` must hold every earlier entry of the orders and transfers in it."""
    waiting: dict[tuple[Token, int], Reservation] = {}
    for entry in entries:
        by, at = entry.stamp, datetime.fromtimestamp(entry.at, UTC)
        row = partial(Happening, at, store, entry.position, by.author, by.reason, by.ref)
        match record := entry.record:
            case records.Moved():
                for key, change in record.changes.items():
                    yield row(record.why.value, key, abs(change), change, detail=_counted(record))
                for key, units in record.damaged.items():
                    yield row(record.why.value, key, units, damaged=units)
            case records.Kept():
                sold = record.status is Status.CONFIRMED
                for new in record.reservations(entry.position):
                    if not sold:
                        waiting[new.key] = new
                    for key, units in new.lines.items():
                        change = -units if sold else 0
                        yield row(new.status.value, key, units, change, 0, new.order, new.channel)
            case records.Changed():
                taken = dict(record.taken)
                for new in record.reservations:
                    event, lines = _what_changed(waiting.pop(new.key, None), new)
                    if new.status not in CLOSED:
                        waiting[new.key] = new
                    for key, units in lines.items():
                        gone = min(units, taken.get(key, 0)) if event == "handed_over" else 0
                        taken[key] = taken.get(key, 0) - gone
                        yield row(event, key, units, -gone, 0, new.order, new.channel)
            case records.Returned():
                for key, units in record.lines.items():
                    yield row("return_accepted", key, units, detail=f"at store {record.store}")
            case records.Shipped():
                yield from _shipped(row, store, record)
            case records.Described():
                for key, name in record.names.items():
                    yield row("named", key, 0, detail=name)
                for key, units in record.safety.items():
                    yield row("safety_stock", key, units)


def _counted(moved: records.Moved) -> str:
    if moved.why is not Why.COUNT:
        return ""
    return f"taken {datetime.fromtimestamp(moved.counted_at, UTC):%Y-%m-%d %H:%M} UTC"


def _what_changed(old: Reservation | None, new: Reservation) -> tuple[str, dict[str, int]]:
    if handed := less(new.handed, old.handed if old else {}):
        return "handed_over", handed
    if old is None or old.status is not new.status:
        return new.status.value, new.remaining
    if new.short != old.short:
        return ("short", new.short) if new.short else ("no_longer_short", old.short)
    if new.ready and not old.ready:
        return "ready", new.remaining
    return ("extended", new.remaining) if new.expires_at > old.expires_at else ("", {})


def _shipped(row: "partial[Happening]", store: int, it: records.Shipped) -> Iterator[Happening]:
    transfer, sending = it.transfer, it.transfer.source == store
    detail = f"to store {transfer.target}" if sending else f"from store {transfer.source}"
    row = partial(row, transfer=transfer.id, detail=detail)
    for key in it.changes | it.damaged:
        change, damaged = it.changes.get(key, 0), it.damaged.get(key, 0)
        event = "transfer_sent" if sending else "transfer_received"
        yield row(event, key, abs(change) + damaged, change, damaged)
    if transfer.closed:
        for key, units in transfer.missing.items():
            yield row("transfer_lost", key, units)
