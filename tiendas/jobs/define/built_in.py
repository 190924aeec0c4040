"""The jobs that every store has. Each imports what it needs when it runs."""

from collections import Counter
from typing import Annotated, Literal

from tiendas.jobs.define.authoring import Result, job
from tiendas.jobs.define.context import Context
from tiendas.model.errors import BadInput, Refused, TiendasError
from tiendas.model.lines import in_full

PRODUCTS_A_TRANSFER = 50  # so that the longest ids still fit in a job's outputs
PRODUCTS_NAMED = 20
DONOR_REACH = "10s"

Below = Annotated[int, "A product with fewer units available, or on their way here, is low."]


@job("stock.check", idempotent=True)
def check(context: Context, below: Below = 5) -> Result:
    """Says `low` if some product is running out here, and otherwise `full`."""
    lacking = _lacking(context, below)
    for product in list(lacking)[:PRODUCTS_NAMED]:
        context.log(f"product {product}: {below - lacking[product]} left")
    return Result("low" if lacking else "full", below=below, low=len(lacking))


@job("stock.rebalance", idempotent=True)
def rebalance(
    context: Context,
    below: Below = 5,
    receive: Annotated[bool, "Book the goods in at once, and not when they arrive."] = False,
) -> Result:
    """Has other stores send what is low here. Says `short` if they cannot spare it all."""
    wanted = list(context.once("wanted", lambda: _lacking(context, below)).items())
    donors = [each.id for each in context.chain.config.network.active if each.id != context.store]
    units = 0
    for start in range(0, len(wanted) if donors else 0, PRODUCTS_A_TRANSFER):
        context.progress(start / len(wanted))
        lacking = Counter(dict(wanted[start : start + PRODUCTS_A_TRANSFER]))
        spare = _spare(context, f"spare {start}", donors, list(lacking), below)
        donors = sorted(spare, key=lambda store: (-spare[store].total(), store))
        for donor in donors:
            if lines := lacking & spare[donor]:
                sent = _fetch(context, f"{start} from {donor}", donor, lines, below, receive)
                lacking -= sent
                units += sent.total()
    missing = sum(each for _, each in wanted) - units
    if missing:
        context.log(f"units that no store within reach can spare: {missing}")
    return Result("short" if missing else "ok", units=units, missing=missing)


@job("stock.spare", idempotent=True)
def spare(context: Context, products: list[str], keep: int) -> Result:
    """Tells how much of these products this store has beyond `keep`."""
    return Result(spare=_beyond(context, products, keep))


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


def _lacking(context: Context, below: int) -> dict[str, int]:
    from tiendas.operator.transfers import open_transfers

    coming: Counter[str] = Counter()
    for transfer in open_transfers(context.chain, [context.store]):
        coming.update(transfer.in_transit if transfer.target == context.store else {})
    rows = [row for row in context.chain.stock(context.store) if row.is_restocked]
    here = context.chain.as_shown(context.store, {row.key: row.available for row in rows})
    have = {product: units + coming[product] for product, units in here.items()}
    return {product: below - units for product, units in have.items() if units < below}


def _beyond(context: Context, products: list[str], keep: int) -> Counter[str]:
    from tiendas.model.ids import product_key

    rows = context.chain.stock(context.store, list(map(product_key, products)))
    return +Counter({row.asked or row.key: row.available - max(keep, row.safety) for row in rows})


def _spare(
    context: Context, name: str, donors: list[int], products: list[str], keep: int
) -> dict[int, Counter[str]]:
    """Of the stores that answer."""

    def ask() -> list[tuple[int, dict[str, int]]]:
        arguments = {"products": products, "keep": keep}
        asked = context.call(spare.name, donors, arguments, need="any", reach=DONOR_REACH)
        if not (outputs := asked.outputs(spare.name)):
            raise TiendasError(f"no other store said what it can spare: {asked.run.message}")
        return [(store, each["spare"]) for store, each in outputs.items()]

    return {store: Counter(lines) for store, lines in context.once(name, ask)}


def _fetch(
    context: Context, name: str, donor: int, lines: Counter[str], keep: int, receive: bool
) -> Counter[str]:
    from tiendas.protocol.commands import ReceiveTransfer, TransferList

    arguments = {"to": context.store, "lines": dict(lines), "keep": keep}
    asked = context.call(send.name, [donor], arguments, name, retries=3, locks=[send.name])
    if not (outputs := asked.outputs(send.name).get(donor)):
        raise TiendasError(
            f"see `tiendas transfer list`: in run {asked.run.id}, {asked.run.message}"
        )
    if sent := outputs["sent"]:
        transfer = outputs["transfer"]
        context.log(f"store {donor} sent {in_full(sent)} as {transfer}")
        if receive:
            arrival = ReceiveTransfer(transfer, sent)
            context.chain.write(context.store, arrival, context.stamp(name), TransferList)
        else:
            context.log(
                f"when it arrives: tiendas transfer receive --id {context.store} {transfer}"
            )
    return Counter(sent)
