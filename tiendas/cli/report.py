"""The `report` commands: what has sold, and what to reorder."""

import time
from collections.abc import Iterator
from itertools import starmap
from operator import itemgetter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from msgspec import defstruct

from tiendas.cli.options import AnyStore, Since, connect
from tiendas.cli.reports import name_the_retired
from tiendas.system.commands import DEFAULT_CONFIG, AsJson, ConfigDir, new_app
from tiendas.system.output import Output, counted

if TYPE_CHECKING:
    from tiendas.operator.chain import Chain
    from tiendas.operator.reports import Figures

app = new_app("What has sold, and what to move or buy.")

File = Annotated[
    Path | None,
    typer.Argument(metavar="[FILE]", help="Write it here: .csv, .tsv, .json, .jsonl or .xlsx."),
]
Until = Annotated[
    str | None, typer.Option(metavar="WHEN", help="As --since. A day is included whole.")
]


@app.command()
def sales(
    file: File = None,
    since: Since = None,
    until: Until = None,
    by_day: Annotated[
        bool, typer.Option("--by-day", help="Rows for each day. Default: the last 30.")
    ] = False,
    without_retired: Annotated[
        bool,
        typer.Option("--without-retired", help="Go on if a retired store's ledger is not here."),
    ] = False,
    store: AnyStore = None,
    config: ConfigDir = DEFAULT_CONFIG,
    as_json: AsJson = False,
) -> None:
    """Units sold at the counter and on the web, and returned, by store and product."""
    from tiendas.operator.sales import sales_report

    with connect(config) as chain:
        period = _period(chain, since, until, file)
        found = sales_report(
            chain, *period, store=store, by_day=by_day, without_retired=without_retired
        )
        if without_retired and store is None:
            name_the_retired(chain, Output(as_json))
        _show(chain, "sales", found, file, Output(as_json), "Nothing was sold or returned.")


@app.command()
def reorder(
    file: File = None,
    days: Annotated[
        int, typer.Option("--days", min=1, max=3660, metavar="N", help="Days of sales to cover.")
    ] = 14,
    since: Since = None,
    until: Until = None,
    store: AnyStore = None,
    config: ConfigDir = DEFAULT_CONFIG,
    as_json: AsJson = False,
) -> None:
    """What runs out first, and what to move or buy, by the sales of the last 28 days."""
    from tiendas.operator.reorder import reorder_report

    with connect(config) as chain:
        period = _period(chain, since, until, file)
        found = reorder_report(chain, *period, store=store, cover_days=days)
        _show(chain, "reorder", found, file, Output(as_json), "Nothing sells or is short.")


def _period(
    chain: "Chain", since: str | None, until: str | None, file: Path | None
) -> tuple[float | None, float | None]:
    """Also checks the file's name, before the work that fills it."""
    from tiendas.model.days import Days
    from tiendas.tables.writer import check_ending

    if file:
        check_ending(file)
    days, now = Days(chain.config.network.timezone), time.time()
    return (
        None if since is None else days.parse(since, now, "--since"),
        None if until is None else days.parse(until, now, "--until", end=True),
    )


def _show(
    chain: "Chain", report: str, found: "Figures", file: Path | None, out: Output, if_empty: str
) -> None:
    from tiendas.operator.reports import unread_error
    from tiendas.tables.writer import write_table

    headings, rows, unread = found
    if file and unread:  # a file would outlive the warning
        raise unread_error(chain, unread, "nothing was written (--id ID reports on one store)")
    if file:
        write_table(file, headings, rows)
        result = {"report": report, "file": str(file), "rows": len(rows)}
        out.result(result, f"Wrote {counted(len(rows), 'row')} to {file}.")
    elif out.as_json:
        out.lines(_as_objects(found))
    elif rows or not unread:
        out.table(headings, rows, if_empty, optional=("name", "move", "move_from"))
    if unread:
        raise unread_error(chain, unread, "this is not the whole picture")


def _as_objects(found: "Figures") -> Iterator[object]:
    """Without the name, as programs go by the id. A struct is far cheaper than a dict."""
    places = [place for place, heading in enumerate(found.headings) if heading != "name"]
    cells = itemgetter(*places)
    return starmap(defstruct("Line", cells(found.headings), gc=False), map(cells, found.rows))
