"""The API for the manager's reports, to show or to download."""

import time
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any, Literal

from litestar import Response, Router
from litestar.params import FromPath, FromQuery, QueryParameter
from msgspec import Meta, Struct

from tiendas.model.days import Days
from tiendas.model.limits import MAX_STORE_ID
from tiendas.operator.reorder import reorder_report
from tiendas.operator.reports import Figures
from tiendas.operator.sales import sales_report
from tiendas.settings.grants import VIEW
from tiendas.tables.writer import write_table
from tiendas.web.api.bodies import Missing
from tiendas.web.api.routing import LONG_READ, TheCaller, api_get, attachment
from tiendas.web.console import TheConsole

ROWS_SHOWN = 500
SUMMED = "counter", "web", "returned", "move", "buy"

When = Annotated[
    str | None, QueryParameter(max_length=60, description="A day of the chain's, as in 2027-01-31.")
]


class ReportView(Struct):
    headings: tuple[str, ...]
    rows: Annotated[list[tuple[Any, ...]], Meta(description="The first 500; a file has them all.")]
    total_rows: int
    totals: dict[str, int]
    names: Annotated[dict[int, str], Meta(description="Of the stores, retired ones too.")]
    today: Annotated[str, Meta(description="In the chain's time zone.")]
    missing: Missing


@api_get("/reports/{report:str}", middleware=[LONG_READ], sync_to_thread=True)
def read_report(
    report: FromPath[Literal["sales", "reorder"]],
    caller: TheCaller,
    console: TheConsole,
    since: When = None,
    until: When = None,
    store: Annotated[int | None, QueryParameter(ge=0, le=MAX_STORE_ID)] = None,
    by_day: FromQuery[bool] = False,
    file: FromQuery[Literal["csv", "xlsx"] | None] = None,
) -> Response[ReportView]:
    """With `file`, a download. Its name says `incomplete` if a store could not be read."""
    caller.require([VIEW])
    stores, now = console.stores, time.time()
    days = Days(stores.network.timezone)
    start = days.parse(since, now, "from") if since else None
    end = days.parse(until, now, "to", end=True) if until else None
    with stores.reach() as chain:
        if report == "sales":
            figures = sales_report(chain, start, end, store=store, by_day=by_day)
        else:
            figures = reorder_report(chain, start, end, store=store, store_name=stores.name)
    headings, rows, unread = figures
    if file:
        name = f"{report}-{days.of(now)}{'-incomplete' if unread else ''}.{file}"
        return _download(name, figures)
    places = {name: headings.index(name) for name in SUMMED if name in headings}
    totals = {name: sum(int(row[at] or 0) for row in rows) for name, at in places.items()}
    names = {each: stores.name(each) for each in stores.network.names}
    missing = stores.missing(unread, "figures")
    shown = rows[:ROWS_SHOWN]
    return Response(
        ReportView(headings, shown, len(rows), totals, names, f"{days.of(now)}", missing)
    )


def _download(name: str, figures: Figures) -> Response[Any]:
    with TemporaryDirectory() as folder:
        write_table(path := Path(folder, name), figures.headings, figures.rows)
        return attachment(name, [path.read_bytes()])


router = Router("/", tags=["reports"], route_handlers=[read_report])
