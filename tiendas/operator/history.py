"""The story of a product, an order, a sale or a transfer, from the stores' ledgers."""

import heapq
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from functools import partial
from typing import Literal, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from tiendas.model import records
from tiendas.model.ids import clean_id, product_key
from tiendas.model.records import (
    Caveat,
    Entry,
    Kept,
    Returned,
    Why,
    last_states,
    order_subject,
    sale_subject,
)
from tiendas.model.values import CLOSED, Draws, Reservation, Status, Token, less, pick, shelf_for
from tiendas.operator import products
from tiendas.operator.chain import Chain
from tiendas.operator.transfers import transfer_name

_LEAVING = ("handed_over", "shipped")


class HistoryRow(Struct, gc=False):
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
    stock_of: str = ""  # the parent whose units `change` is about


def retell(
    store: int, entries: Iterable[Entry], since: float | None = None
) -> Iterator[HistoryRow]:
    """`entries` must hold every earlier entry of the orders and transfers in it."""
    waiting: dict[tuple[Token, int], Reservation] = {}
    for entry in entries:
        if since is not None and entry.at < since:
            _pass_over(entry, waiting)
            continue
        by, at = entry.stamp, datetime.fromtimestamp(entry.at, UTC)
        row = partial(HistoryRow, at, store, entry.position, by.author, by.reason, by.ref)
        match record := entry.record:
            case records.Moved(why=Why.SALE) if record.goods:
                for key, units in record.goods.items():
                    yield _drawing(row("sale", key, units, -units), record.draws)
            case records.Moved():
                for key, change in record.changes.items():
                    yield row(record.why.value, key, abs(change), change, detail=_detail(record))
                for key, units in record.counted.items():
                    yield row(record.why.value, key, units, detail="already in a later count")
                for key, units in record.damaged.items():
                    yield row(
                        record.why.value, key, abs(units), damaged=units, detail=_detail(record)
                    )
            case records.Kept():
                sold = record.status is Status.CONFIRMED
                for new in record.reservations(entry.position):
                    if not sold:
                        waiting[new.key] = new
                    for key, units in new.lines.items():
                        change = -units if sold else 0
                        told = row(new.status.value, key, units, change, 0, new.order, new.channel)
                        yield _drawing(told, new.draws)
            case records.Changed():
                taken = dict(record.taken)
                for new in record.reservations:
                    old = waiting.pop(new.key, None)
                    yield from (_drawing(each, new.draws) for each in _amended(row, old, new))
                    event, lines = _what_changed(old, new)
                    if new.status not in CLOSED:
                        waiting[new.key] = new
                    for key, units in lines.items():
                        shelf = shelf_for(key, new.draws) or ""
                        gone = min(units, taken.get(shelf, 0)) if event in _LEAVING else 0
                        taken[shelf] = taken.get(shelf, 0) - gone
                        detail = new.tracking if event == "shipped" else ""
                        told = row(event, key, units, -gone, 0, new.order, new.channel, "", detail)
                        yield _drawing(told, new.draws)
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


def as_shown(chain: Chain, store: int, rows: Iterable[HistoryRow]) -> Iterator[HistoryRow]:
    """Under each product's present id."""
    ids = None
    for row in rows:
        ids = chain.present_ids(store) if ids is None else ids
        row.product = ids.get(row.product, row.product)
        if row.stock_of:
            row.stock_of = ids.get(row.stock_of, row.stock_of)
            row.detail = f"{row.detail} from the stock of {row.stock_of}".strip()
        yield row


def _drawing(row: HistoryRow, draws: Draws) -> HistoryRow:
    """From a line's name to its product."""
    if it := draws.get(row.product):
        row.product, row.change = it.product, row.change if it.shelf else 0
        row.stock_of = it.shelf if it.shelf and it.shelf != it.product else ""
    return row


def _pass_over(entry: Entry, waiting: dict[tuple[Token, int], Reservation]) -> None:
    """An order that is still open may change later, and that is told against how it stood."""
    if not (isinstance(entry.record, Kept) and entry.record.status is Status.CONFIRMED):
        for each in last_states([entry]):
            waiting[each.key] = each
            if each.status in CLOSED:
                del waiting[each.key]


def _detail(moved: records.Moved) -> str:
    if moved.happened_at:
        what = "taken" if moved.why is Why.COUNT else "dated"
        return f"{what} {datetime.fromtimestamp(moved.happened_at, UTC):%Y-%m-%d %H:%M} UTC"
    return "no receipt" if moved.why is Why.RETURN and moved.caveat is Caveat.OVERRIDE else ""


def _amended(
    row: "partial[HistoryRow]", old: Reservation | None, new: Reservation
) -> Iterator[HistoryRow]:
    if new.amendment and not (old and old.lines == new.lines):
        before = new.amendment.before
        for key in before | new.lines:
            if (was := before.get(key, 0)) != (units := new.lines.get(key, 0)):
                yield row("amended", key, units, 0, 0, new.order, new.channel, "", f"was {was}")


def _what_changed(old: Reservation | None, new: Reservation) -> tuple[str, dict[str, int]]:
    if handed := less(new.handed, old.handed if old else {}):
        return "shipped" if new.handling.ship else "handed_over", handed
    if old is None or old.status is not new.status:
        return new.status.value, new.remaining
    if new.short != old.short:
        return ("short", new.short) if new.short else ("no_longer_short", old.short)
    if new.ready and not old.ready:
        return "ready", new.remaining
    if new.handling.ship != old.handling.ship:
        return "to_ship" if new.handling.ship else "to_collect", new.remaining
    is_extended = new.can_expire and new.expires_at > old.expires_at
    return ("extended", new.remaining) if is_extended else ("", {})


def _shipped(row: "partial[HistoryRow]", store: int, it: records.Shipped) -> Iterator[HistoryRow]:
    transfer, sending = it.transfer, it.transfer.source == store
    detail = f"to store {transfer.target}" if sending else f"from store {transfer.source}"
    row = partial(row, transfer=transfer.id, detail=detail)
    for key in it.changes | it.damaged:
        change, damaged = it.changes.get(key, 0), it.damaged.get(key, 0)
        event = "transfer_sent" if sending else "transfer_received"
        if sending and change > 0:
            event = "transfer_cancelled"
        yield row(event, key, abs(change) + damaged, change, damaged)
    for key, units in transfer.lost.items():
        yield row("transfer_lost", key, units)
    if transfer.called_back and not (it.changes or it.damaged or transfer.lost):
        event = "transfer_cancelled" if transfer.cancelled else "transfer_called_back"
        for key, units in transfer.missing.items():
            yield row(event, key, units)


Kind = Literal["product", "order", "sale", "transfer"]


class History(NamedTuple):
    history_rows: list[HistoryRow]  # oldest first, by each store's own clock
    silent: list[int]


def history(
    chain: Chain, kind: Kind, name: str, *, store: int | None = None, channel: str | None = None
) -> History:
    stores, silent = chain.with_ledgers(store)
    # Times only interleave the stores: each one's rows keep the order of its ledger.
    stories = [list(as_shown(chain, each, at_store(chain, each, kind, name))) for each in stores]
    rows = list(heapq.merge(*stories, key=lambda row: row.at))
    rows = [row for row in rows if channel is None or row.channel == channel]
    return History(rows, silent)


def at_store(chain: Chain, store: int, kind: Kind, name: str) -> Iterator[HistoryRow]:
    match kind:
        case "product":
            (key,) = products.by_key(chain, store, {product_key(name): 1})
            return _of_product(chain, store, key)
        case "order":
            return _of_order(chain, store, clean_id(name))
        case "sale":
            return _of_sale(chain, store, clean_id(name, "ref"))
        case "transfer":
            name = transfer_name(name)
            return (row for row in retell(store, chain.ledger(store, name)) if row.transfer == name)


def reservations_of(
    entries: Iterable[Entry], order: str, channel: str | None = None
) -> list[Reservation]:
    """The last state of each reservation that these entries hold for an order."""
    found = last_states(_only_order(entry, order) for entry in entries)
    return [each for each in found if each.order == order and channel in (None, each.channel)]


def _of_product(chain: Chain, store: int, key: str) -> Iterator[HistoryRow]:
    on_hand = 0
    for row in retell(store, (_only_product(each, key) for each in chain.ledger(store, key))):
        if key == (row.stock_of or row.product):
            row.on_hand = on_hand = on_hand + row.change
        if key in (row.product, row.stock_of):
            yield row


def _of_order(chain: Chain, store: int, order: str) -> Iterator[HistoryRow]:
    entries = [_only_order(each, order) for each in chain.ledger(store, order)]
    rows = [row for row in retell(store, entries) if row.order == order]
    for reservation in reservations_of(entries, order):
        subject = order_subject(*reservation.key)
        later = chain.ledger(store, subject) if reservation.handed else ()
        for row in retell(store, (entry for entry in later if _returns(entry, subject))):
            row.order, row.channel = order, reservation.channel
            rows.append(row)
    return iter(sorted(rows, key=lambda row: row.position))


def _of_sale(chain: Chain, store: int, ref: str) -> Iterator[HistoryRow]:
    entries, subject = chain.ledger(store, ref), sale_subject(ref)
    return retell(store, (e for e in entries if e.stamp.ref == ref or _returns(e, subject)))


def _only_order(entry: Entry, order: str) -> Entry:
    if not isinstance(kept := entry.record, Kept):
        return entry
    return _only(entry, kept, [kept.ids.index(order)] if order in kept.ids else [])


def _only_product(entry: Entry, key: str) -> Entry:
    if not isinstance(kept := entry.record, Kept):
        return entry
    names = {key, *(name for name, it in kept.draws.items() if key in (it.product, it.shelf))}
    baskets = enumerate(kept.baskets)
    return _only(entry, kept, [index for index, lines in baskets if not names.isdisjoint(lines)])


def _only(entry: Entry, kept: Kept, indexes: list[int]) -> Entry:
    """A batch has thousands of other orders, which are not worth unpacking."""
    places = pick(kept.places, indexes) if kept.places else indexes
    ids, baskets = pick(kept.ids, indexes), kept.baskets.pick(indexes)
    return replace(entry, record=replace(kept, places=places, ids=ids, baskets=baskets))


def _returns(entry: Entry, subject: str) -> bool:
    return isinstance(entry.record, Returned) and entry.record.sale == subject
