"""`ecommerce run`: places a file of orders."""

import signal
from collections import Counter
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from ecommerce.cli.shared import Channel, JournalUrl, Link, Note, Timeout, one_shot, remarks
from ecommerce.cli.summary import SMALL_FILE, Summary
from ecommerce.client.blocking import Client
from ecommerce.client.core import DEFAULT_CHANNEL, Options
from ecommerce.client.order_files import place_file, preview_file
from ecommerce.model import Result
from ecommerce.rules import procedures, product_lookup
from tiendas.model.errors import BadInput, NoAnswer
from tiendas.model.values import Status
from tiendas.system.commands import DEFAULT_CONFIG, AsJson, ColumnMap, ConfigDir
from tiendas.system.output import Output, counted
from tiendas.tables.headings import parse_map
from tiendas.tables.orders import OrderFile, read_orders
from tiendas.tables.writer import check_ending, write_table

INTERRUPTED = 130
PREVIEW_HEADINGS = ("order", "would_be", "lines", "reason")
REPORT_HEADINGS = (
    "order",
    "status",
    "stores",
    "visited",
    "skipped",
    "replayed",
    "code",
    "remarks",
    "reason_code",
)


class PickupChoice(StrEnum):
    NOW = "now"
    LATER = "later"
    SHIP = "ship"
    CHECKOUT = "checkout"
    SIMULATED = "simulated"


def run(
    file: Annotated[
        Path, typer.Argument(metavar="FILE", help="Orders, as CSV, TSV, JSON, JSON Lines or xlsx.")
    ],
    pickup: Annotated[
        PickupChoice | None,
        typer.Option(
            help="now: sell at once. later: reserve for the customer. ship: reserve until the "
            "store ships it. checkout: hold until `ecommerce reserve`. simulated: reserve for 1 s "
            "and play a customer. Default: network.toml's."
        ),
    ] = None,
    hold: Annotated[
        str | None, typer.Option(metavar="TIME", help="How long the units wait, as in 48h.")
    ] = None,
    store: Annotated[
        list[int] | None,
        typer.Option(metavar="ID", help="Only this store, or these, best first: --store 2 0."),
    ] = None,
    split: Annotated[
        bool, typer.Option("--split", help="Fill from several stores if no one store can.")
    ] = False,
    entry: Annotated[int | None, typer.Option(metavar="ID", help="The store to ask first.")] = None,
    near: Annotated[
        str | None, typer.Option(metavar="LAT,LON", help="Ask the nearest stores first.")
    ] = None,
    note: Note = None,
    link: Link = None,
    timeout: Timeout = None,
    report: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write every outcome: .csv, .json, .xlsx.")
    ] = None,
    columns: ColumnMap = None,
    skip_invalid: Annotated[
        bool, typer.Option("--skip-invalid", help="Reject orders with bad rows; place the rest.")
    ] = False,
    again: Annotated[
        bool, typer.Option("--again", help="Place a file with no order ids anew, all of it.")
    ] = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Show what would be placed, and send nothing.")
    ] = False,
    channel: Channel = DEFAULT_CHANNEL,
    journal: JournalUrl = None,
    config: ConfigDir = DEFAULT_CONFIG,
    as_json: AsJson = False,
) -> None:
    """Place a file of orders. Running it again finishes what was open, and sells nothing twice."""
    out = Output(as_json)
    if report:
        check_ending(report)
        if report.exists() and file.exists() and report.samefile(file):
            raise BadInput(f"the report would replace the orders in {file}: give it another name")
        if dry_run:
            raise BadInput("a dry run has no outcomes to report: use --dry-run --json instead")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # Repeating --again would start yet another round, and sell everything once more.
    finish = f"Run it again{' without --again' * again} to finish. Nothing will be sold twice."
    with one_shot(config, channel, journal) as client:
        # A web server's file is as old as its last run.
        if store or entry is not None or not dry_run:
            client.run(procedures.learn_ring)
        network = client.core.config.network
        mode = pickup or (None if hold else network.pickup)
        options = Options(
            pickup=mode, hold=hold, stores=store, split=split, entry=entry, timeout=timeout
        )
        options |= Options(near=near, note=note, link=link)
        client.core.terms(**options)
        orders = read_orders(
            file,
            max_quantity=network.max_quantity,
            own_limits=lambda: _own_limits(client, out),
            columns=parse_map(columns or ()),
            skip_invalid=skip_invalid,
        )
        for remark in orders.notes:
            out.note(remark)
        if dry_run:
            _preview(out, client, file.name, orders, again)
            return
        summary = Summary(out, len(orders))
        results = summary.follow(place_file(client, file.name, orders, options, again=again))
        try:
            if report:
                write_table(report, REPORT_HEADINGS, (_row(each) for b in results for each in b))
            for _ in results:
                pass
        except KeyboardInterrupt:
            results.close()
            settled = f"{summary.statuses.total():,} of {counted(len(orders), 'order')}"
            out.note(f"Stopped after {settled}. {finish}")
            raise typer.Exit(INTERRUPTED) from None
    summary.show()
    if mode == PickupChoice.SIMULATED and summary.statuses[Status.EXPIRED]:
        out.note("Expired: the simulated customer came too late. `--pickup now` sells at once.")
    summary.say_how_to_start_stores(config, network)
    if summary.statuses[Status.UNAVAILABLE] or summary.statuses[Status.PENDING]:
        out.note(finish)
    raise typer.Exit(summary.is_unfinished)


def _own_limits(client: Client, out: Output) -> dict[str, int]:
    try:
        return client.run(product_lookup.own_limits)
    except NoAnswer:
        out.note("No store could say which products have a max_quantity of their own.")
        return {}


def _row(result: Result) -> tuple[str | bool | None, ...]:
    trail = (" ".join(map(str, each)) for each in (result.stores, result.visited, result.skipped))
    reason_code = str(result.reason_code) if result.reason_code else None
    said = result.replayed, result.code, remarks(result), reason_code
    return result.order, str(result.status), *trail, *said


def _preview(out: Output, client: Client, name: str, orders: OrderFile, again: bool) -> None:
    counts: Counter[str] = Counter()
    for rows in preview_file(client, name, orders, again=again):
        counts.update(row[1] for row in rows)
        if not out.as_json and len(orders) > SMALL_FILE:
            rows = [row for row in rows if row[1] == "rejected"]
        if out.as_json:
            out.table((*PREVIEW_HEADINGS, "reason_code"), rows)
        elif rows:
            out.table(PREVIEW_HEADINGS, [row[:-1] for row in rows])
    found = ", ".join(f"{count:,} {what}" for what, count in counts.items())
    out.say(f"{counted(len(orders), 'order')}{found and ': '}{found}. This run placed none.")
