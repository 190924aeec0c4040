"""Commands for trying tiendas out: `demo` and `generate`."""

from enum import StrEnum
from typing import Annotated

import typer

from tiendas.model import limits
from tiendas.settings.config import Config
from tiendas.system.commands import DEFAULT_CONFIG, AsJson, ConfigDir, suggest
from tiendas.system.output import Output

MAX_SALES = 1_000_000


class SampleFormat(StrEnum):
    JSON = "json"
    CSV = "csv"


class SampleKind(StrEnum):
    STOCK = "stock"
    PEDIDOS = "pedidos"
    ORDERS = "orders"


def register(app: typer.Typer) -> None:
    for command in (demo, generate):
        app.command(rich_help_panel="Getting started")(command)


def demo(config: ConfigDir = DEFAULT_CONFIG, as_json: AsJson = False) -> None:
    """Watch four stores sell, lose one, get it back, and pass the audit.

    It runs in a scratch folder on free ports, and leaves your own chain alone.
    """
    from tiendas.demo.tour import run_demo

    run_demo(Output(as_json))


def generate(
    products: Annotated[
        int, typer.Option(min=1, max=limits.MAX_PRODUCTS, help="Products in the chain.")
    ] = 50,
    units: Annotated[
        int, typer.Option(min=1, max=limits.MAX_UNITS, help="The most of a product at a store.")
    ] = 40,
    orders: Annotated[int, typer.Option(min=0, help="Web orders.")] = 100,
    lines: Annotated[
        int, typer.Option(min=1, max=limits.MAX_ORDER_LINES, help="The most lines in an order.")
    ] = 3,
    sales: Annotated[
        int, typer.Option(min=0, max=MAX_SALES, help="Counter sales at each store.")
    ] = 10,
    seed: Annotated[int, typer.Option(help="The same seed gives the same files.")] = 1,
    ending: Annotated[
        SampleFormat, typer.Option("--format", help="The files' format.")
    ] = SampleFormat.JSON,
    only: Annotated[
        list[SampleKind] | None, typer.Option(help="Write only these files. It can be repeated.")
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace files that exist.")] = False,
    config: ConfigDir = DEFAULT_CONFIG,
    as_json: AsJson = False,
) -> None:
    """Write random stock, counter sales and web orders into the config folder."""
    from tiendas.demo import generate as files

    out, chain, kinds = Output(as_json), Config(config), only or list(SampleKind)
    sizes = files.Sizes(products, units, orders, lines, sales)
    paths = files.generate(chain, sizes, seed, ending, kinds, force=force)
    out.lines([{"file": str(path)} for path in paths])
    out.say(f"Wrote {', '.join(path.name for path in paths)} in {config}.")
    if SampleKind.STOCK in kinds and any(
        chain.database(s.id).exists() for s in chain.network.active
    ):
        out.note("Stores read their stock file only at their first start: see `tiendas reset`.")
    if SampleKind.ORDERS in kinds:
        place = suggest(config, "ecommerce", config / paths[-1].name)
        out.say(f"Next: {suggest(config, 'tiendas', 'up')}, then {place}.")
