"""`ecommerce run`: places a file of orders."""

import time
from collections import Counter
from collections.abc import Iterator
from enum import StrEnum
from operator import attrgetter
from pathlib import Path
from typing import Annotated

import typer

from ecommerce.cli.shared import Channel, Timeout, remarks, show_results
from ecommerce.client import Client
from ecommerce.core import DEFAULT_CHANNEL, Options
from ecommerce.file_runs import place_file, preview_file
from ecommerce.model import UNFINISHED, Result
from tiendas.cli.launch import DEFAULT_CONFIG, AsJson, ColumnMap, ConfigDir
from tiendas.cli.output import Output, shown
from tiendas.files.export import check_ending, write_table
from tiendas.files.headings import parse_map
from tiendas.files.orders import OrderFile, read_orders
from tiendas.protocol.values import Status

SMALL_FILE = 100  # orders; each is shown
LISTED_REASONS = 10
REPORT_HEADINGS = ("order", "status", "stores", "visited", "skipped", "replayed", "code", "remarks")


class Pickup(StrEnum):
    NOW = "now"
    LATER = "later"
    CHECKOUT = "checkout"
    SIMULATED = "simulated"


def run(
    file: Annotated[Path, typer.Argument(help="Orders, as CSV, TSV, JSON, JSON Lines or xlsx.")],
    pickup: Annotated[
        Pickup | None,
        typer.Option(
            help="now: sell at once. later: reserve for the customer. checkout: hold until "
            "`ecommerce reserve`. simulated: reserve for 1 s and play a customer. "
            "Default: network.toml's."
        ),
    ] = None,
    hold: Annotated[
        str | None, typer.Option(metavar="TIME", help="How long the units wait, as in 48h.")
    ] = None,
    store: Annotated[
        list[int] | None,
        typer.Option(metavar="ID", help="Only this store. Repeat it for a list, best first."),
    ] = None,
    split: Annotated[
        bool, typer.Option("--split", help="Fill from several stores if no one store can.")
    ] = False,
    entry: Annotated[int | None, typer.Option(metavar="ID", help="The store to ask first.")] = None,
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
    config: ConfigDir = DEFAULT_CONFIG,
    as_json: AsJson = False,
) -> None:
    """Place a file of orders. Running it again finishes what was open, and sells nothing twice."""
    out = Output(as_json)
    if report:
        check_ending(report)
    with Client(config, channel=channel) as client:
        network = client.core.config.network
        mode = pickup or (None if hold else network.pickup)
        options = Options(
            pickup=mode, hold=hold, stores=store, split=split, entry=entry, timeout=timeout
        )
        client.core.terms(**options)
        orders = read_orders(
            file,
            max_quantity=network.max_quantity,
            columns=parse_map(columns or ()),
            skip_invalid=skip_invalid,
        )
        for note in orders.notes:
            out.note(note)
        if dry_run:
            _preview(out, client, file.name, orders, again)
            return
        summary = Summary(out, len(orders))
        results = summary.follow(place_file(client, file.name, orders, options, again=again))
        if report:
            write_table(report, REPORT_HEADINGS, (_row(each) for b in results for each in b))
        for _ in results:
            pass
    summary.show()
    raise typer.Exit(any(summary.statuses[status] for status in UNFINISHED))


def _row(result: Result) -> tuple[str | bool | None, ...]:
    trail = (" ".join(map(str, each)) for each in (result.stores, result.visited, result.skipped))
    return result.order, str(result.status), *trail, result.replayed, result.code, remarks(result)


def _preview(out: Output, client: Client, name: str, orders: OrderFile, again: bool) -> None:
    counts: Counter[str] = Counter()
    for rows in preview_file(client, name, orders, again=again):
        counts.update(row[1] for row in rows)
        if out.as_json or len(orders) <= SMALL_FILE:
            out.table(("order", "would_be", "lines", "reason"), rows)
    found = ", ".join(f"{count:,} {what}" for what, count in counts.items())
    out.say(f"{len(orders):,} orders{': ' if found else ''}{found}. Nothing was sent.")


class Summary:
    def __init__(self, out: Output, orders: int) -> None:
        self.statuses: Counter[Status] = Counter()
        self._out = out
        self._orders = orders
        self._replayed = 0
        self._reasons: dict[Status, Counter[str]] = {}
        self._shown: list[Result] = []
        self._began = time.monotonic()

    def follow(self, batches: Iterator[list[Result]]) -> Iterator[list[Result]]:
        for results in batches if self._out.as_json else self._with_progress(batches):
            self._count(results)
            if self._out.as_json:
                self._out.lines(results)
            elif self._orders <= SMALL_FILE:
                self._shown += results
            yield results

    def show(self) -> None:
        out, statuses = self._out, self.statuses
        show_results(out, sorted(self._shown, key=lambda each: (len(each.order), each.order)))
        new = self._orders - self._replayed - statuses[Status.REJECTED]
        outcomes = ", ".join(f"{count:,} {status}" for status, count in statuses.most_common())
        elapsed_s = time.monotonic() - self._began
        out.say(
            f"{self._orders:,} order{'s' * (self._orders != 1)} in {elapsed_s:.1f} s: "
            f"{new} new, {self._replayed} already placed. {outcomes}".rstrip(". ")
            + "."
        )
        for status, reasons in self._reasons.items():
            for reason, count in reasons.most_common(LISTED_REASONS):
                out.note(f"{count:,} {status}: {reason}")
        if any("did not answer" in each for reasons in self._reasons.values() for each in reasons):
            out.note(
                "Start a store with `tiendas local ID`, or all of them with `tiendas up`; "
                "restore a cut one with `asesino --id ID`."
            )
        if statuses[Status.UNAVAILABLE] or statuses[Status.PENDING]:
            out.note("Run the same command again to finish. Nothing will be sold twice.")

    def _count(self, results: list[Result]) -> None:
        self.statuses.update(map(attrgetter("status"), results))
        self._replayed += sum(map(attrgetter("replayed"), results))
        for result in filter(attrgetter("reason"), results):
            reasons = self._reasons.setdefault(result.status, Counter())
            if result.reason in reasons or len(reasons) < LISTED_REASONS:
                reasons[shown(result.reason)] += 1

    def _with_progress(self, batches: Iterator[list[Result]]) -> Iterator[list[Result]]:
        from rich.progress import MofNCompleteColumn, Progress

        console = self._out.console
        columns = *Progress.get_default_columns(), MofNCompleteColumn()
        hidden = not console.is_terminal
        with Progress(*columns, console=console, transient=True, disable=hidden) as progress:
            task = progress.add_task("Placing orders", total=self._orders)
            for results in batches:
                progress.advance(task, len(results))
                yield results
