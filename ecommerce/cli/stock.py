"""`ecommerce stock`: what the web may take."""

from typing import Annotated

import typer

from ecommerce.cli.shared import Channel, JournalUrl, one_shot
from ecommerce.client.core import DEFAULT_CHANNEL
from ecommerce.rules.store_health import listing
from tiendas.system.commands import DEFAULT_CONFIG, AsJson, ConfigDir
from tiendas.system.output import Output

HEADINGS = ("store", "product", "available")


def stock(
    follow: Annotated[bool, typer.Option("--follow", help="Then show each change.")] = False,
    channel: Channel = DEFAULT_CHANNEL,
    journal: JournalUrl = None,
    config: ConfigDir = DEFAULT_CONFIG,
    as_json: AsJson = False,
) -> None:
    """List the units that the web may take at each store. Safety stock is left out."""
    out = Output(as_json)
    silent: tuple[int, ...] = ()
    table: dict[tuple[int, str], int] | None = {}  # for people, until it is shown
    with one_shot(config, channel, journal) as client:
        for page in client.stock_pages(follow=follow):
            rows = [(each.store, each.product, each.available) for each in page.levels]
            if as_json:
                out.table(HEADINGS, rows)
            elif table is None:
                for store, product, units in rows:
                    out.say(f"store {store}: {units:,} of {product}")
            else:
                table |= {(store, product): units for store, product, units in rows}
                if not page.more:
                    rows = [(*cell, units) for cell, units in sorted(table.items())]
                    out.table(HEADINGS, rows, "No store that answered has a product.")
                    table = None
            if lost := sorted(set(page.silent) - set(silent)):
                out.note(f"No answer from {listing(lost)}: levels there are unknown, not 0.")
            if back := sorted(set(silent) - set(page.silent)):
                out.note(f"Hearing from {listing(back)} again.")
            silent = page.silent
    raise typer.Exit(bool(silent))
