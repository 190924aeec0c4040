"""Commands for after a disk has forgotten."""

from enum import StrEnum
from typing import Annotated

import typer

from ecommerce.cli.orders import Hold
from ecommerce.cli.shared import Channel, JournalUrl, OrderId, one_shot, show_result, show_results
from ecommerce.client.core import DEFAULT_CHANNEL
from ecommerce.model import UNFINISHED
from ecommerce.rules.store_health import listing
from tiendas.model.lines import check_basket
from tiendas.model.values import Status
from tiendas.system.authors import author_or_login
from tiendas.system.commands import DEFAULT_CONFIG, AsJson, Author, ConfigDir
from tiendas.system.output import Output, counted
from tiendas.tables.pairs import parse_pairs


class SettledAs(StrEnum):
    CONFIRMED = "confirmed"
    RESERVED = "reserved"
    CANCELLED = "cancelled"


def reconcile(
    take_over: Annotated[
        bool,
        typer.Option(
            "--take-over",
            help="Take the channel from another journal, which is lost for good. It shuts that "
            "one out, even if a web shop is using it.",
        ),
    ] = False,
    without_retired: Annotated[
        bool,
        typer.Option("--without-retired", help="Go on if a retired store's ledger is gone."),
    ] = False,
    channel: Channel = DEFAULT_CHANNEL,
    journal: JournalUrl = None,
    config: ConfigDir = DEFAULT_CONFIG,
    as_json: AsJson = False,
) -> None:
    """Make the journal and the stores agree, after either has lost data. Safe to run any time."""
    out = Output(as_json)
    with one_shot(config, channel, journal) as client:
        done = client.reconcile(without_retired=without_retired, take_over=take_over)
        left = [each for each in client.statuses(done.unfinished) if each.status in UNFINISHED]
    left = [each for each in left if each.status is not Status.UNAVAILABLE]
    show_results(out, left)
    reopened = f"{listing(done.reopened)} brought up to date" if done.reopened else None
    learnt = f"{counted(done.learnt, 'order')} learnt from the ledgers" if done.learnt else None
    figures = {"learnt": done.learnt, "reopened": done.reopened, "silent": done.silent}
    found = ", ".join(filter(None, (learnt, reopened)))
    found = found or "no store that answered has an order that this journal lacks"
    out.result(
        {"channel": channel, **figures, "untold": done.untold, "unfinished": len(left)},
        f"Channel {channel}: {found}.",
    )
    if done.untold:
        out.note(
            f"Both this journal and {listing(done.untold)} lost data, so what was sold there last "
            "may be in neither. Count the stock there, and do not send old orders again."
        )
    if done.silent:
        out.note(
            f"Not checked, for want of an answer: {listing(done.silent)}. Run this again later."
        )
    if any(each.status is Status.UNKNOWN for each in left):
        out.note(
            "Nobody can vouch for the unknown orders. Ask the store, then run `ecommerce settle "
            "ORDER --as confirmed` (it was collected), `reserved` (it still waits) or `cancelled`. "
            "If only some was collected, add `--handed PRODUCT=QTY`."
        )
    raise typer.Exit(bool(left or done.silent or done.untold))


def settle(
    order: OrderId,
    finding: Annotated[SettledAs, typer.Option("--as", help="What really became of it.")],
    handed: Annotated[
        list[str] | None,
        typer.Option(metavar="PRODUCT=QTY", help="What was collected, if only some of it was."),
    ] = None,
    store: Annotated[
        int | None, typer.Option(metavar="ID", help="Settle just this store's part of a split.")
    ] = None,
    hold: Hold = None,
    author: Author = None,
    channel: Channel = DEFAULT_CHANNEL,
    journal: JournalUrl = None,
    config: ConfigDir = DEFAULT_CONFIG,
    as_json: AsJson = False,
) -> None:
    """Record what a person found out about an `unknown` order."""
    lines, author = check_basket(parse_pairs(handed)) if handed else None, author_or_login(author)
    with one_shot(config, channel, journal) as client:
        result = client.settle(
            order, finding.value, author=author, hold=hold, store=store, handed=lines
        )
        show_result(Output(as_json), result)
