"""Commands that only read: `status`, `stock`, `history`, `export` and `audit`."""

import time
from enum import StrEnum
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tiendas.cli.options import AnyStore, Channel, Since, connect, end_if_silent
from tiendas.model.errors import BadInput
from tiendas.system.commands import DEFAULT_CONFIG, AsJson, ConfigDir
from tiendas.system.output import Output, counted, local_time

if TYPE_CHECKING:
    from tiendas.operator.chain import Chain
    from tiendas.operator.history import HistoryRow, Kind


class ReportName(StrEnum):
    STOCK = "stock"
    LEDGER = "ledger"
    RESERVATIONS = "reservations"
    TRANSFERS = "transfers"


def status(
    watch: Annotated[bool, typer.Option("--watch", help="Keep showing the ring, live.")] = False,
    config: ConfigDir = DEFAULT_CONFIG,
    as_json: AsJson = False,
) -> None:
    """Show which stores are up, cut or down. Exit status 0 only if all are up."""
    from tiendas.operator.admin import sharing
    from tiendas.operator.status import states

    out = Output(as_json)
    with connect(config) as chain:
        if watch:
            from tiendas.cli.watch import watch as keep_watching

            keep_watching(chain.config, out)
            return
        sharing.catch_up_if_storeless(chain)
        found = states(chain)
    out.lines(found)
    if not as_json:
        headings = "store", "name", "address", "state", "products", "reservations", "version"
        rows = [[*[getattr(it, h) for h in headings], "; ".join(it.remarks)] for it in found]
        out.table((*headings, "remarks"), rows, optional=["remarks"])
        if any(it.state == "down" and not chain.doors.wire_trouble(it.store) for it in found):
            out.note("Start a store with `tiendas local ID`, or this machine's with `tiendas up`.")
    raise typer.Exit(any(each.state != "up" for each in found))


def stock(
    products: Annotated[
        list[str] | None, typer.Argument(metavar="[PRODUCT]...", help="Default: all of them.")
    ] = None,
    store: AnyStore = None,
    search: Annotated[
        str, typer.Option(metavar="TEXT", help="Only those with this in their id or name.")
    ] = "",
    config: ConfigDir = DEFAULT_CONFIG,
    as_json: AsJson = False,
) -> None:
    """Show the units on hand, reserved, available at the counter, and for the web."""
    from tiendas.model.ids import clean_id
    from tiendas.operator.reports import STOCK_HEADINGS, stock_rows

    out = Output(as_json)
    if products and search:
        raise BadInput("name products or give --search, not both")
    with connect(config) as chain:
        stores, silent = chain.readable(store)
        rows = stock_rows(chain, stores, products or None, search and clean_id(search, "search"))
        if as_json:
            while some := list(islice(rows, 10_000)):
                out.table(STOCK_HEADINGS, some)
        elif stores:
            optional = "name", "safety", "damaged", "in_transit"
            nothing = "No such product is known." if products or search else "There is no stock."
            out.table(STOCK_HEADINGS, list(rows), nothing, optional=optional)
        if stopped := [each for each in stores if chain.is_read_from_file(each)]:
            out.note(f"Not running, and read from disk: {chain.title(*stopped)}.")
        end_if_silent(chain, silent)


def history(
    product: Annotated[str | None, typer.Argument(metavar="[PRODUCT]")] = None,
    order: Annotated[str | None, typer.Option(metavar="ID", help="A web order.")] = None,
    sale: Annotated[
        str | None, typer.Option(metavar="REF", help="A counter sale, or any write, by its ref.")
    ] = None,
    transfer: Annotated[str | None, typer.Option(metavar="ID", help="A transfer.")] = None,
    since: Since = None,
    store: AnyStore = None,
    channel: Channel = None,
    config: ConfigDir = DEFAULT_CONFIG,
    as_json: AsJson = False,
) -> None:
    """Tell what happened to a product, an order, a sale or a transfer: when, who and why."""
    from tiendas.operator.history import history as look_up

    given: dict[Kind, str | None]
    given = {"product": product, "order": order, "sale": sale, "transfer": transfer}
    asked = [(kind, name) for kind, name in given.items() if name is not None]
    if len(asked) != 1:
        raise BadInput("name one thing: a PRODUCT, --order ID, --sale REF or --transfer ID")
    ((kind, name),) = asked
    out = Output(as_json)
    with connect(config) as chain:
        start = _start(chain, since) or 0.0
        found, silent = look_up(chain, kind, name, store=store, channel=channel)
        found = [each for each in found if each.at.timestamp() >= start]
        out.lines(found)
        if not as_json:
            headings = (
                "at",
                "store",
                "event",
                "product",
                "units",
                "change",
                "on_hand",
                "by",
                "about",
            )
            hint = " For an order, use --order." if kind == "product" else ""
            hint += " An order id's letter case counts here." if kind == "order" else ""
            nothing = f"The ledgers that were read have nothing on {kind} {name}.{hint}"
            rows = [_history_row(each, kind) for each in found]
            out.table(headings, rows, nothing, optional=("product", "on_hand", "about"))
        if store is None:
            name_the_retired(chain, out)
        end_if_silent(chain, silent)


def name_the_retired(chain: "Chain", out: Output) -> None:
    if unread := chain.ledgers_elsewhere():
        out.note(f"Left out, as retired with no ledger here: {chain.title(*unread)}.")


def _start(chain: "Chain", since: str | None) -> float | None:
    from tiendas.model.days import Days

    days = Days(chain.config.network.timezone)
    return None if since is None else days.parse(since, time.time(), "--since")


def _history_row(it: "HistoryRow", kind: str) -> list[object]:
    about = [it.order and f"order {it.order}", it.transfer, it.detail, it.reason]
    about += ["damaged" if abs(it.damaged) == it.units else f"{it.damaged} damaged"] * bool(
        it.damaged
    )
    about += [f"ref {it.ref}"] * (it.event == "sale")
    product = None if kind == "product" else it.product
    figures = it.units, it.change or None, it.on_hand
    told = "; ".join(filter(None, about))
    return [local_time(it.at), it.store, it.event, product, *figures, it.author, told]


def export(
    file: Annotated[
        Path, typer.Argument(metavar="FILE", help="Ending in .csv, .tsv, .json, .jsonl or .xlsx.")
    ],
    report: Annotated[ReportName, typer.Option(help="What to write.")] = ReportName.STOCK,
    since: Since = None,
    store: AnyStore = None,
    config: ConfigDir = DEFAULT_CONFIG,
    as_json: AsJson = False,
) -> None:
    """Write the stock, the ledger, the open reservations or the open transfers to a file."""
    from itertools import count

    from tiendas.operator.reports import REPORTS, ledger_rows
    from tiendas.tables.writer import check_ending, write_table

    check_ending(file)
    if since is not None and report != "ledger":
        raise BadInput("--since is for --report ledger; the others show how things stand now")
    headings, rows = REPORTS[report]
    with connect(config) as chain:
        if since is not None:
            rows = partial(ledger_rows, since=_start(chain, since))
        stores, silent = (chain.with_ledgers if report == "ledger" else chain.readable)(store)
        if silent:
            raise chain.no_answer(silent, "nothing was written (--id ID exports one store)")
        numbers = count()
        write_table(file, headings, (row for row, _ in zip(rows(chain, stores), numbers)))  # noqa: B905
    written = next(numbers)
    Output(as_json).result(
        {"report": report, "file": str(file), "rows": written},
        f"Wrote {counted(written, 'row')} to {file}.",
    )


def audit(config: ConfigDir = DEFAULT_CONFIG, as_json: AsJson = False) -> None:
    """Check that every ledger adds up and that no order is filled twice."""
    from msgspec.structs import astuple

    from tiendas.operator.audit.checks import Totals
    from tiendas.operator.audit.checks import audit as check

    out = Output(as_json)
    with connect(config) as chain:
        found = check(chain)
    figures = {"orders": found.orders, "stores": found.stores}
    out.lines([{"ok": found.ok, "faults": found.faults, "notes": found.notes, **figures}])
    if not as_json:
        if found.stores:
            rows = list(map(astuple, found.stores))
            out.table(Totals.__struct_fields__, rows, optional=("damaged", "in_transit"))
        for line in [f"Note: {n}" for n in found.notes] + [f"Fault: {f}" for f in found.faults]:
            out.say(line)
        out.say(
            f"Every ledger adds up, and no order is filled twice ({found.orders:,} checked)."
            if found.ok
            else f"The audit failed, with {counted(len(found.faults), 'fault')}."
        )
    raise typer.Exit(not found.ok)
