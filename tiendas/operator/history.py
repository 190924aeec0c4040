"""The story of a product, an order, a sale or a transfer, from the stores' ledgers."""

from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

from msgspec.structs import replace

from tiendas.names import clean_id, product_key
from tiendas.operator.chain import Chain
from tiendas.operator.happenings import Happening, retell
from tiendas.operator.transfers import transfer_name
from tiendas.protocol.records import Changed, Entry, Kept, Returned, order_subject, sale_subject
from tiendas.protocol.values import Reservation, pick

Kind = Literal["product", "order", "sale", "transfer"]


class History(NamedTuple):
    happenings: list[Happening]  # oldest first, by each store's own clock
    silent: list[int]


def history(
    chain: Chain, kind: Kind, name: str, *, store: int | None = None, channel: str | None = None
) -> History:
    stores, silent = chain.with_ledgers(store)
    rows = [row for each in stores for row in at_store(chain, each, kind, name)]
    rows = [row for row in rows if channel is None or row.channel == channel]
    return History(sorted(rows, key=lambda row: row.at), silent)


def at_store(chain: Chain, store: int, kind: Kind, name: str) -> Iterator[Happening]:
    match kind:
        case "product":
            return _of_product(chain, store, product_key(name))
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
    found: list[Reservation] = []
    for entry in entries:
        if isinstance(record := _only_order(entry, order).record, Kept):
            found += record.reservations(entry.position)
        elif isinstance(record, Changed):
            found += record.reservations
    mine = (each for each in found if each.order == order and channel in (None, each.channel))
    return list({each.key: each for each in mine}.values())


def _of_product(chain: Chain, store: int, key: str) -> Iterator[Happening]:
    on_hand = 0
    for row in retell(store, (_only_product(each, key) for each in chain.ledger(store, key))):
        if row.product == key:
            row.on_hand = on_hand = on_hand + row.change
            yield row


def _of_order(chain: Chain, store: int, order: str) -> Iterator[Happening]:
    entries = [_only_order(each, order) for each in chain.ledger(store, order)]
    yield from (row for row in retell(store, entries) if row.order == order)
    for reservation in reservations_of(entries, order):
        subject = order_subject(*reservation.key)
        later = chain.ledger(store, subject) if reservation.handed else ()
        for row in retell(store, (entry for entry in later if _returns(entry, subject))):
            row.order, row.channel = order, reservation.channel
            yield row


def _of_sale(chain: Chain, store: int, ref: str) -> Iterator[Happening]:
    entries, subject = chain.ledger(store, ref), sale_subject(ref)
    return retell(store, (e for e in entries if e.stamp.ref == ref or _returns(e, subject)))


def _only_order(entry: Entry, order: str) -> Entry:
    if not isinstance(kept := entry.record, Kept):
        return entry
    return _only(entry, kept, [kept.ids.index(order)] if order in kept.ids else [])


def _only_product(entry: Entry, key: str) -> Entry:
    if not isinstance(kept := entry.record, Kept):
        return entry
    return _only(entry, kept, [index for index, lines in enumerate(kept.baskets) if key in lines])


def _only(entry: Entry, kept: Kept, indexes: list[int]) -> Entry:
    """A batch has thousands of other orders, which are not worth unpacking."""
    places = pick(kept.places, indexes) if kept.places else indexes
    ids, baskets = pick(kept.ids, indexes), kept.baskets.pick(indexes)
    return replace(entry, record=replace(kept, places=places, ids=ids, baskets=baskets))


def _returns(entry: Entry, subject: str) -> bool:
    return isinstance(entry.record, Returned) and entry.record.sale == subject
