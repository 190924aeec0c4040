"""The command that puts a restored store back on the web without a full count."""

from typing import Annotated

import typer

from tiendas.cli.options import connect
from tiendas.system.commands import DEFAULT_CONFIG, AsJson, Author, ConfigDir, Reason, StoreOption
from tiendas.system.output import Output


def vouch(
    store: StoreOption,
    without: Annotated[
        list[str] | None,
        typer.Option(
            metavar="CHANNEL",
            help="Instead, stop waiting for the orders of a web shop that is gone for good.",
        ),
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Only list the products that await a count.")
    ] = False,
    reason: Reason = None,
    author: Author = None,
    config: ConfigDir = DEFAULT_CONFIG,
    as_json: AsJson = False,
) -> None:
    """After a restore: say that the books are right about whatever has not been counted."""
    from tiendas.operator import losses
    from tiendas.operator.side_doors import stamp

    out = Output(as_json)
    with connect(config) as chain:
        title = chain.title(store)
        if dry_run:
            products = losses.uncounted(chain, store)
            for product in products:
                out.result({"store": store, "product": product}, product)
            out.note(f"Products that await a count at {title}: {len(products):,}.")
            return
        done = losses.vouch(chain, store, stamp(author, reason), without or ())
    told = f"Products vouched for at {title}: {done.products:,}."
    if without:
        told = f"No longer waiting at {title} for channel {', '.join(without)}."
    if done.awaiting:
        told += f" The web opens once channel {', '.join(done.awaiting)} has replayed its orders."
    out.result({"store": store, "vouched": done.products, "awaiting": done.awaiting}, told)
