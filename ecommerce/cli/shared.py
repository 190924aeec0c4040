"""What the ecommerce's commands share: their options, and how results are shown."""

from collections.abc import Sequence
from typing import Annotated

import typer

from ecommerce.client.blocking import Client
from ecommerce.client.core import Folder
from ecommerce.model import UNFINISHED, Result
from tiendas.model.values import LIVE, Status
from tiendas.system.output import Output, local_time, shown

Channel = Annotated[
    str,
    typer.Option(
        envvar="TIENDAS_CHANNEL", metavar="NAME", help="The web shop. Each has its own journal."
    ),
]
JournalUrl = Annotated[
    str | None,
    typer.Option(
        "--journal",
        envvar="TIENDAS_JOURNAL",
        metavar="URL",
        help="postgresql://... shares the journal between machines, and needs the extra "
        "`postgres`. Default: sqlite, a file in the config folder.",
    ),
]
Port = Annotated[int, typer.Option(min=0, max=65535, metavar="N", help="0 takes any free one.")]
Host = Annotated[str, typer.Option(metavar="ADDRESS", help="0.0.0.0 lets other machines in.")]
OrderId = Annotated[str, typer.Argument(metavar="ORDER", help="The order's id.")]
Timeout = Annotated[
    str | None, typer.Option(metavar="TIME", help="How long to wait for an order, as in 30s.")
]
Note = Annotated[str | None, typer.Option(metavar="TEXT", help="A few words for the pick list.")]
Link = Annotated[
    str | None, typer.Option(metavar="URL", help="The shop's page for it, for the pick list.")
]


def one_shot(config: Folder, channel: str, journal: str | None) -> Client:
    """A command is over too soon to gain from loading the live stock."""
    return Client(config, channel=channel, journal=journal, live=False)


def remarks(result: Result) -> str:
    said = [result.reason, "placed before" if result.replayed else None]
    said += [f"code {result.code}" if result.code else None, "ready" if result.ready else None]
    said += ["to ship" if result.ship and result.status in LIVE else None]
    said += ["shipped" if result.ship and result.status is Status.CONFIRMED else None]
    said += [f"tracking {result.tracking}" if result.tracking else None]
    said += [f"its lines are {shown(result.lines)}" if result.lines else None]
    if result.expires_at:
        said.append(f"until {local_time(result.expires_at)}")
    said += [f"handed over {shown(result.handed)}" if result.handed else None]
    said += [f"short of {shown(result.short)}" if result.short else None]
    said += [
        f"store {part.store}: {shown(part.lines)}"
        + (f" (code {part.code})" if part.code else "")
        + (f" (tracking {part.tracking})" if part.tracking else "")
        for part in result.parts
    ]
    return "; ".join(filter(None, said))


def show_results(out: Output, results: Sequence[Result]) -> None:
    out.lines(results)
    if results and not out.as_json:
        rows = [
            (each.order, each.status, each.stores, each.visited, each.skipped, remarks(each))
            for each in results
        ]
        out.table(("order", "status", "stores", "visited", "skipped", "remarks"), rows)


def show_result(out: Output, result: Result, *, done: bool = True) -> None:
    """Ends the command, with status 1 if the order is unfinished or not `done`."""
    where = f" at store {shown(result.stores)}" if result.stores else ""
    more = f" ({said})" if (said := remarks(result)) else ""
    out.result(result, f"{result.order} is {result.status}{where}{more}")
    raise typer.Exit(result.status in UNFINISHED or not done)
