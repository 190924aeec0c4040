"""The story of a product, an order, a sale or a transfer, from the stores' ledgers."""

from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

from tiendas.names import clean_id, product_key
from tiendas.operator.chain import Chain
from tiendas.operator.happenings import Happening, retell
from tiendas.operator.transfers import transfer_name
from tiendas.protocol.records import Changed, Entry, Kept, Returned, order_subject, sale_subject
from tiendas.protocol.values import Reservation

Kind = Literal["product", "order", "sale", "transfer"]


class History(NamedTuple):
    happenings: list[Happening]  # oldest first, by each store's own clock
    silent: list[int]


def history(
    chain: Chain, kind: Kind, name: str, *, store: int | None = None, channel: str | None = None
) -> History:
    stores, silent = chain.readable(store)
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
        if isinstance(record := entry.record, Kept) and order in record.ids:
            found += record.reservations(entry.position)
        elif isinstance(record, Changed):
            found += record.reservations
    mine = (each for each in found if each.order == order and channel in (None, each.channel))
    return list({each.key: each for each in mine}.values())


def _of_product(chain: Chain, store: int, key: str) -> Iterator[Happening]:
    on_hand = 0
    for row in retell(store, chain.ledger(store, key)):
        if row.product == key:
            row.on_hand = on_hand = on_hand + row.change
            yield row


def _of_order(chain: Chain, store: int, order: str) -> Iterator[Happening]:
    entries = list(chain.ledger(store, order))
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


def _returns(entry: Entry, subject: str) -> bool:
    return isinstance(entry.record, Returned) and entry.record.sale == subject
