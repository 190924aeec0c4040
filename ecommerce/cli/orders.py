"""Commands on an order that has been placed."""

from typing import Annotated

import typer

from ecommerce.cli.shared import (
    Channel,
    JournalUrl,
    Link,
    Note,
    OrderId,
    Timeout,
    one_shot,
    show_result,
)
from ecommerce.client.core import DEFAULT_CHANNEL
from ecommerce.client.operations import FOLLOW_WAIT_S, MAX_CURSOR
from ecommerce.rules.store_health import listing
from tiendas.model.values import LIVE
from tiendas.system.commands import DEFAULT_CONFIG, AsJson, ConfigDir
from tiendas.system.output import Output, local_time, shown
from tiendas.tables.pairs import parse_lines

Hold = Annotated[
    str | None,
    typer.Option(metavar="TIME", help="How long from now, as in 48h. Default: network.toml's."),
]


def status(
    order: OrderId,
    timeout: Timeout = None,
    channel: Channel = DEFAULT_CHANNEL,
    journal: JournalUrl = None,
    config: ConfigDir = DEFAULT_CONFIG,
    as_json: AsJson = False,
) -> None:
    """Show where an order stands, asking its store if it is still open."""
    with one_shot(config, channel, journal) as client:
        show_result(Output(as_json), client.status(order, timeout=timeout))


def confirm(
    order: OrderId,
    timeout: Timeout = None,
    channel: Channel = DEFAULT_CHANNEL,
    journal: JournalUrl = None,
    config: ConfigDir = DEFAULT_CONFIG,
    as_json: AsJson = False,
) -> None:
    """Hand over a held or reserved order. The answer may be that it has expired."""
    with one_shot(config, channel, journal) as client:
        result = client.confirm(order, timeout=timeout)
        show_result(Output(as_json), result, done=result.status not in LIVE)


def cancel(
    order: OrderId,
    timeout: Timeout = None,
    channel: Channel = DEFAULT_CHANNEL,
    journal: JournalUrl = None,
    config: ConfigDir = DEFAULT_CONFIG,
    as_json: AsJson = False,
) -> None:
    """Call off an order and put its units back. The answer may be that it was picked up."""
    with one_shot(config, channel, journal) as client:
        show_result(Output(as_json), client.cancel(order, timeout=timeout))


def amend(
    order: OrderId,
    words: Annotated[
        list[str], typer.Argument(metavar="PRODUCT=QTY...", help="The order's whole new lines.")
    ],
    timeout: Timeout = None,
    channel: Channel = DEFAULT_CHANNEL,
    journal: JournalUrl = None,
    config: ConfigDir = DEFAULT_CONFIG,
    as_json: AsJson = False,
) -> None:
    """Change an open order's lines at its store: all of the change, or none of it."""
    lines = parse_lines(words)
    with one_shot(config, channel, journal) as client:
        result = client.amend(order, lines, timeout=timeout)
        show_result(Output(as_json), result, done=bool(result.amended))


def reserve(
    order: OrderId,
    hold: Hold = None,
    ship: Annotated[
        bool | None, typer.Option("--ship/--collect", help="Post it, or keep it for a pickup.")
    ] = None,
    note: Note = None,
    link: Link = None,
    timeout: Timeout = None,
    channel: Channel = DEFAULT_CHANNEL,
    journal: JournalUrl = None,
    config: ConfigDir = DEFAULT_CONFIG,
    as_json: AsJson = False,
) -> None:
    """Put a held order on the pick list, once it is paid."""
    with one_shot(config, channel, journal) as client:
        result = client.reserve(order, hold, ship=ship, note=note, link=link, timeout=timeout)
        show_result(Output(as_json), result)


def extend(
    order: OrderId,
    hold: Hold = None,
    timeout: Timeout = None,
    channel: Channel = DEFAULT_CHANNEL,
    journal: JournalUrl = None,
    config: ConfigDir = DEFAULT_CONFIG,
    as_json: AsJson = False,
) -> None:
    """Make a held or reserved order wait longer."""
    with one_shot(config, channel, journal) as client:
        show_result(Output(as_json), client.extend(order, hold, timeout=timeout))


def events(
    after: Annotated[
        int, typer.Option(min=0, max=MAX_CURSOR, metavar="CURSOR", help="Start after this cursor.")
    ] = 0,
    follow: Annotated[bool, typer.Option("--follow", help="Keep waiting for more.")] = False,
    channel: Channel = DEFAULT_CHANNEL,
    journal: JournalUrl = None,
    config: ConfigDir = DEFAULT_CONFIG,
    as_json: AsJson = False,
) -> None:
    """List what has happened to orders at the stores: ready, picked up, shipped and more."""
    out = Output(as_json)
    with one_shot(config, channel, journal) as client:
        silent: tuple[int, ...] = ()
        wait_s = 0.0
        while True:
            page = client.event_page(after, wait=wait_s)
            for event in page.events:
                what = f"{event.order} {event.kind} at store {event.store}: {shown(event.lines)}"
                what += f" (tracking {event.tracking})" if event.tracking else ""
                out.result(event, f"{event.cursor}  {local_time(event.at)}  {what}")
            after = page.cursor
            if page.more:
                continue
            if page.silent and page.silent != silent:
                out.note(
                    f"No answer from {listing(page.silent)}: events from there will come later."
                )
            silent = page.silent
            if not follow:
                return
            wait_s = FOLLOW_WAIT_S
