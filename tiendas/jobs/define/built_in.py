"""The jobs that every store has. Each imports what it needs when it runs."""

from collections import Counter
from contextlib import suppress
from typing import Annotated, Literal, NamedTuple

import msgspec

from tiendas.jobs.define.authoring import Result, job
from tiendas.jobs.define.context import Context
from tiendas.jobs.model.limits import MAX_OUTPUT_BYTES
from tiendas.jobs.model.specs import Values
from tiendas.model.errors import BadInput, Refused, TiendasError
from tiendas.model.ids import product_key
from tiendas.model.lines import in_full

PRODUCTS_A_TRANSFER = 50  # so that the longest ids still fit in a job's outputs
TRANSFERS_TOLD = 100  # the same
TABLE_BYTES = MAX_OUTPUT_BYTES - 256
DONOR_REACH = "10s"
# Each call to the donors holds it, so a send that has outlived its caller ends before the next.
DONORS_LOCK = "stock.donors"

Below = Annotated[int, "A product with fewer units available, or on their way here, is low."]


class _Shortage(NamedTuple):
    product: str
    name: str
    available: int
    on_the_way: int


@job("stock.check", idempotent=True)
def check(context: Context, below: Below = 5) -> Result:
    """Says `low` if some product is running out here, and otherwise `full`."""
    low = sorted(_shortages(context, below), key=lambda it: it.available + it.on_the_way)
    table = _table(context, "shortages", [each._asdict() for each in low])
    return Result("low" if low else "full", below=below, low=len(low), **table)


@job("stock.rebalance", idempotent=True, locks=["stock.rebalance"])
def rebalance(
    context: Context,
    below: Below = 5,
    receive: Annotated[bool, "Book the goods in at once, and not when they arrive."] = False,
) -> Result:
    """Has other stores send what is low here. Says `short` if they cannot spare it all."""
    wanted = list(context.once("wanted", lambda: _lacking(context, below)).items())
    donors = [each.id for each in context.chain.config.network.active if each.id != context.store]
    missing, moved = 0, []
    for start in range(0, len(wanted), PRODUCTS_A_TRANSFER):
        context.progress(start / len(wanted))
        lacking = Counter(dict(wanted[start : start + PRODUCTS_A_TRANSFER]))
        spare = _spare(context, f"spare {start}", donors, list(lacking), below) if donors else {}
        donors = sorted(spare, key=lambda store: (-spare[store].total(), store))
        for donor in donors:
            if lines := lacking & spare[donor]:
                rows = _fetch(context, f"{start} from {donor}", donor, lines, below, receive)
                lacking -= Counter({product_key(row["product"]): row["units"] for row in rows})
                moved += rows
        missing += (lacking & _lacking(context, below, list(lacking))).total()
    if missing:
        context.log(f"units that no store within reach can spare: {missing}")
    units, table = sum(row["units"] for row in moved), _table(context, "moved", moved)
    return Result("short" if missing else "ok", units=units, missing=missing, **table)


@job("stock.spare", idempotent=True)
def spare(context: Context, products: list[str], keep: int, to: int | None = None) -> Result:
    """Tells how much of these products this store has beyond `keep`, and what it has sent `to`."""
    from tiendas.operator.transfers import open_transfers

    sent = [
        each.transfer
        for each in open_transfers(context.chain, [context.store])
        if (each.source, each.target) == (context.store, to) and each.in_transit.keys() & products
    ]
    return Result(spare=_beyond(context, products, keep), transfers=sent[-TRANSFERS_TOLD:])


@job("stock.send", idempotent=True)
def send(context: Context, to: int, lines: dict[str, int], keep: int) -> Result:
    """Sends another store as much of these lines as this one has beyond `keep`."""
    from tiendas.operator.transfers import send_transfer
    from tiendas.tables.pairs import stock_table

    asked = Counter(stock_table(lines).quantities)
    goods = context.once("goods", lambda: dict(asked & _beyond(context, list(asked), keep)))
    try:
        if goods:
            sent = send_transfer(context.chain, context.store, to, goods, context.stamp())
            return Result(transfer=sent.transfer, sent=sent.sent)
    except Refused as refusal:  # they were sold meanwhile
        context.log(refusal)
    return Result("none", sent={})


@job(idempotent=True)
def export(
    context: Context,
    file: Annotated[
        str, "In the store's work folder; its ending chooses the format."
    ] = "stock.csv",
    report: Literal["stock", "ledger", "reservations", "transfers"] = "stock",
) -> Result:
    """Writes this store's stock, ledger, reservations or transfers to a file."""
    from tiendas.operator.reports import REPORTS
    from tiendas.tables.writer import write_table

    path, table = context.path(file), REPORTS[report]
    path.parent.mkdir(parents=True, exist_ok=True)
    write_table(path, table.headings, table.rows(context.chain, [context.store]))
    context.log(f"wrote {path}")
    context.offer(path)
    return Result(exported=str(path))


@job(idempotent=True)
def backup(
    context: Context,
    keep: Annotated[int | None, "Delete all but this many backups."] = None,
    folder: Annotated[str, "On another disk. A relative one is in the config folder."] = "",
) -> Result:
    """Takes a verified copy of this store's database."""
    from tiendas.operator.admin import backups

    by = context.stamp(f"attempt {context.attempt}")  # each one notes a time of its own
    to = context.config_folder / folder if folder else None
    if to and backups.names_a_file(to):
        raise BadInput(f"{folder} is not a folder")
    taken = backups.backup(context.chain, context.store, by, to=to, keep=keep)
    context.log(f"wrote {taken.file}" + ", on the store's own disk" * taken.same_disk)
    return Result(backup=taken.file, entries=taken.entries)


@job(idempotent=True)
def audit(context: Context) -> Result:
    """Fails unless every ledger of the chain adds up and no order is filled twice."""
    from tiendas.operator.audit.checks import audit as check_ledgers

    found = check_ledgers(context.chain)
    for line in found.faults + found.notes:
        context.log(line)
    if not found.ok:
        raise TiendasError(f"the audit failed: {found.faults[0]}")
    return Result(orders=found.orders)


def _table(context: Context, name: str, rows: list[Values]) -> Values:
    """As outputs. If they do not all fit there, they are all in a file."""
    room = TABLE_BYTES
    for count, row in enumerate(rows):
        if (room := room - len(msgspec.json.encode(row)) - 1) < 0:
            from tiendas.tables.writer import write_table

            path = context.path(f"{name}.csv")
            write_table(path, list(row), [list(each.values()) for each in rows])
            context.offer(path)
            context.log(f"the table shows {count:,} of {len(rows):,} rows; {path.name} has all")
            return {name: rows[:count], "not_shown": len(rows) - count}
    return {name: rows}


def _shortages(context: Context, below: int, products: list[str] | None = None) -> list[_Shortage]:
    from tiendas.operator.transfers import on_the_way, open_at

    # In this order, goods that are booked in meanwhile count twice, and not never.
    coming = on_the_way(open_at(context.chain, context.store), context.store)
    return [
        _Shortage(row.product, row.name, row.available, coming[row.key])
        for row in context.chain.stock(context.store, products)
        if row.is_restocked and row.available + coming[row.key] < below
    ]


def _lacking(context: Context, below: int, products: list[str] | None = None) -> Counter[str]:
    low = _shortages(context, below, products)
    return Counter({product_key(it.product): below - it.available - it.on_the_way for it in low})


def _beyond(context: Context, products: list[str], keep: int) -> Counter[str]:
    rows = context.chain.stock(context.store, list(map(product_key, products)))
    return +Counter({row.asked or row.key: row.available - max(keep, row.safety) for row in rows})


def _spare(
    context: Context, name: str, donors: list[int], products: list[str], keep: int
) -> dict[int, Counter[str]]:
    """Of the stores that answer."""
    from tiendas.operator.transfers import ask_the_sender

    def ask() -> list[tuple[int, dict[str, int]]]:
        arguments = {"products": products, "keep": keep, "to": context.store}
        asked = context.call(
            spare.name, donors, arguments, need="any", reach=DONOR_REACH, take=DONORS_LOCK
        )
        if not (outputs := asked.outputs(spare.name)):
            raise TiendasError(f"no other store said what it can spare: {asked.run.message}")
        for transfer in [transfer for each in outputs.values() for transfer in each["transfers"]]:
            ask_the_sender(context.chain, context.store, transfer, context.stamp())  # news is slow
        return [(store, each["spare"]) for store, each in outputs.items()]

    return {store: Counter(lines) for store, lines in context.once(name, ask)}


def _fetch(
    context: Context, name: str, donor: int, most: Counter[str], keep: int, receive: bool
) -> list[Values]:
    """As much as is still lacking. Returns what was sent, as rows."""
    from tiendas.operator.transfers import ask_the_sender
    from tiendas.protocol.commands import ReceiveTransfer, TransferList

    lines = context.once(f"lines {name}", lambda: dict(most & _lacking(context, keep, list(most))))
    if not lines:
        return []
    arguments = {"to": context.store, "lines": lines, "keep": keep}
    asked = context.call(
        send.name, [donor], arguments, name, retries=3, locks=[send.name], take=DONORS_LOCK
    )
    if not (outputs := asked.outputs(send.name).get(donor)):
        raise TiendasError(
            f"see `tiendas transfer list`: in run {asked.run.id}, {asked.run.message}"
        )
    if not (sent := outputs["sent"]):
        return []
    transfer = outputs["transfer"]
    context.log(f"store {donor} sent {in_full(sent)} as {transfer}")
    with suppress(TiendasError):  # the sender tells of it too, in its own time
        ask_the_sender(context.chain, context.store, transfer, context.stamp())
    if receive:
        arrival = ReceiveTransfer(transfer, sent)
        context.chain.write(context.store, arrival, context.stamp(name), TransferList)
    else:
        context.log(f"when it arrives: tiendas transfer receive --id {context.store} {transfer}")
    source = {"store": donor, "transfer": transfer}
    return [
        {"product": row.product, "name": row.name, "units": sent[row.asked or row.key]} | source
        for row in context.chain.stock(context.store, list(sent))
    ]
