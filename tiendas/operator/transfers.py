"""Goods on their way between stores. Each step needs only the store where it happens."""

from collections import Counter
from contextlib import suppress
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from tiendas.model.errors import BadInput, Facts, ReasonCode, Refused, TiendasError
from tiendas.model.ids import clean_id, product_key
from tiendas.model.lines import Typed
from tiendas.model.products import renamed
from tiendas.model.records import Note, Shipment, Shipped, Stamp
from tiendas.model.short_codes import as_typed, transfer_source
from tiendas.model.values import Transfer
from tiendas.operator.chain import Chain
from tiendas.operator.side_doors import stamp
from tiendas.protocol import commands
from tiendas.protocol.status import ReadStatus, StoreStatus
from tiendas.tables.pairs import stock_table

_Status = Literal["in_transit", "unannounced", "called_back", "received", "closed", "cancelled"]


class Consignment(Struct, frozen=True):
    """A transfer as people see it. It is `unannounced` if the goods came before the news.

    It is `called_back` until the receiver has answered that, and then `cancelled`.
    """

    transfer: str
    status: _Status
    source: int
    target: int
    sent: dict[str, int]
    received: dict[str, int]
    damaged: dict[str, int]
    in_transit: dict[str, int]
    lost: dict[str, int]
    replayed: bool = False
    returned: dict[str, int] = {}  # to the sender's stock, as it was cancelled


def send_transfer(chain: Chain, source: int, target: int, lines: Typed, by: Stamp) -> Consignment:
    if chain.config.network.store(target).id == source:
        raise BadInput("a transfer goes to another store")
    if not (goods := stock_table(lines).quantities):
        raise BadInput("there is nothing to send")
    return _act(chain, source, commands.SendTransfer(target, goods), by)


def everything(chain: Chain, store: int, by: Stamp) -> dict[str, int]:
    """All that a store has available, or what it sent before under this ref."""
    for entry in chain.ledger(store, by.ref):
        if entry.stamp.ref == by.ref and isinstance(entry.record, Shipped):
            return entry.record.transfer.lines
    return {row.key: row.available for row in chain.stock(store) if row.available}


def receive_transfer(
    chain: Chain,
    store: int,
    transfer: str,
    by: Stamp,
    *,
    received: Typed | None = None,
    damaged: Typed = (),
    close: bool = False,
    confirmed: bool = False,
    shown: commands.Shown = None,
) -> Consignment:
    """With no `received`, all that is missing and not `damaged`. `close` writes off the rest.

    One that its sender says it never sent is refused, unless it is `confirmed`.
    """
    name = transfer_name(transfer)
    good = None if received is None else stock_table(received).quantities
    action = commands.ReceiveTransfer(name, good, stock_table(damaged).quantities, close)
    denied_by = None
    with suppress(TiendasError):  # the goods can be booked without the sender
        ask_the_sender(chain, store, name, by)
        denied_by = None if confirmed else _denying_sender(chain, store, name)
    if denied_by is not None:
        raise Refused(
            f"{chain.title(denied_by)} has sent no transfer {name}: check the id on the slip. If "
            "it is right, that store has lost data: use `tiendas transfer receive --yes`",
            ReasonCode.UNKNOWN_TRANSFER,
            Facts(stores=(denied_by,), transfer=name),
        )
    return _act(chain, store, action, by, shown)


def cancel_transfer(
    chain: Chain, store: int, transfer: str, by: Stamp, *, shown: commands.Shown = None
) -> Consignment:
    """Calls back what has not arrived. The receiver decides, so the goods stand at one store."""
    name = transfer_name(transfer)
    outcome, replayed = chain.write(
        store, commands.CallBack(name), by, commands.TransferList, shown
    )
    (asked,) = outcome.transfers
    with suppress(TiendasError):  # otherwise the two stores settle it when they next meet
        tell(chain, asked.target, asked, by)
        for theirs in _as_known_at(chain, asked.target, name):
            tell(chain, store, theirs, by)
    (it,) = _as_known_at(chain, store, name)
    if not it.in_transit and not it.cancelled:
        raise Refused(
            f"{chain.title(it.target)} has received or closed transfer {name} already",
            ReasonCode.ALREADY_RECEIVED,
            Facts(stores=(it.target,), transfer=name),
        )
    return consignment(it, chain.present_ids(store), replayed)


def open_transfers(chain: Chain, stores: list[int]) -> list[Consignment]:
    """Those that any of these stores has open."""
    found = best_known({store: open_at(chain, store) for store in stores})
    ids = chain.present_ids(stores[0]) if found else {}
    return [consignment(each, ids) for each in found]


def open_at(chain: Chain, store: int) -> list[Transfer]:
    return chain.read(store, commands.ReadTransfers(), commands.TransferList).transfers


def _as_known_at(chain: Chain, store: int, name: str) -> list[Transfer]:
    """That transfer in any state, or nothing."""
    return chain.read(store, commands.ReadTransfers(name), commands.TransferList).transfers


def best_known(copies: dict[int, list[Transfer]]) -> list[Transfer]:
    """One of each, from the copies of several stores. The receiver knows best what has arrived."""
    found: dict[str, Transfer] = {}
    for store, transfers in copies.items():
        for each in transfers:
            known = found.get(each.id, each)
            best = each if each.target == store else known
            found[each.id] = replace(best, lines=each.lines or known.lines)
    return list(found.values())


def on_the_way(transfers: list[Transfer], store: int) -> Counter[str]:
    """The units that a store can count on, by key."""
    coming: Counter[str] = Counter()
    for each in transfers:
        if each.target == store and not each.called_back:
            coming.update(each.in_transit)
    return coming


def tell(chain: Chain, store: int, transfer: Transfer, by: Stamp) -> None:
    """Brings a store a copy of a transfer. Copies merge, so it does no harm if it has one."""
    fresh = stamp(by.author, by.reason)
    note = Note(f"by hand {fresh.ref}", store, Shipment(transfer))
    chain.write(store, commands.Deliver(note), fresh, commands.Done)


def sender_of(chain: Chain, transfer: str) -> int:
    name = transfer_name(transfer)
    for target in chain.config.network.stores:
        if (source := transfer_source(name, target.id)) is not None:
            return source
    raise BadInput(f"{name} is not a transfer's id: check the slip")


def transfer_name(typed: str) -> str:
    return as_typed(clean_id(typed, "transfer id", 40))


def consignment(it: Transfer, ids: dict[str, str], replayed: bool = False) -> Consignment:
    """`ids` has the present id of each renamed product."""
    lines, received, damaged = (renamed(each, ids) for each in (it.lines, it.received, it.damaged))
    it = replace(it, lines=lines, received=received, damaged=damaged)
    status: _Status = "in_transit" if it.lines else "unannounced"
    if it.cancelled:
        status = "cancelled"
    elif it.lines and not it.missing:
        status = "received"
    elif it.closed:
        status = "closed"
    elif it.called_back:
        status = "called_back"
    figures = it.lines, it.received, it.damaged, it.in_transit, it.lost
    returned = it.missing if it.cancelled else {}
    return Consignment(it.id, status, it.source, it.target, *figures, replayed, returned)


def _act(
    chain: Chain, store: int, action: commands.Action, by: Stamp, shown: commands.Shown = None
) -> Consignment:
    outcome, replayed = chain.write(store, action, by, commands.TransferList, shown)
    return consignment(outcome.transfers[0], chain.present_ids(store), replayed)


def _denying_sender(chain: Chain, store: int, name: str) -> int | None:
    """A sender that hears of a transfer it never sent takes that for a loss, and leaves the web."""
    source = transfer_source(name, store)
    if source is None or any(_as_known_at(chain, each, name) for each in (store, source)):
        return None
    doubts = chain.read(source, ReadStatus(), StoreStatus).doubts
    return source if doubts.uncounted is None else None


def ask_the_sender(chain: Chain, store: int, name: str, by: Stamp) -> None:
    """Fetches what the receiver lacks: the transfer's lines, and the names of new products."""
    if (source := transfer_source(name, store)) is None:
        return
    copies = _as_known_at(chain, store, name)
    if not copies or not copies[0].lines:
        copies = _as_known_at(chain, source, name)
        if not copies:
            return
        tell(chain, store, copies[0], by)
    known = {row.key for row in chain.stock(store, list(copies[0].lines))}
    new = list(chain.stock(source, [key for key in copies[0].lines if key not in known]))
    labels = {
        row.key: row.product for row in new if row.product != row.key == product_key(row.product)
    }
    names = {row.key: row.name for row in new if row.name}
    if labels or names:
        fresh = stamp(by.author, f"came in transfer {name}")
        chain.write(store, commands.Describe(labels, names), fresh, commands.Done)
