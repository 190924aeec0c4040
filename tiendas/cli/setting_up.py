"""Commands that set up a chain's folder."""

from pathlib import Path
from typing import Annotated

import typer

from tiendas.cli.hints import suggest
from tiendas.cli.launch import DEFAULT_CONFIG, AsJson, ConfigDir
from tiendas.output import Output


def init(
    folder: Annotated[
        Path | None, typer.Argument(metavar="[DIR]", help="Default: the config folder.")
    ] = None,
    stores: Annotated[int, typer.Option(help="How many stores.")] = 4,
    base_port: Annotated[int, typer.Option(help="Store 0's port. Side doors: 1000 higher.")] = 9000,
    max_quantity: Annotated[int, typer.Option(min=1, help="The most units in a line.")] = 256,
    config: ConfigDir = DEFAULT_CONFIG,
    as_json: AsJson = False,
) -> None:
    """Make a new chain: its network file and its keys."""
    from tiendas.files.scaffold import write_chain

    folder = folder or config
    write_chain(folder, stores, base_port, max_quantity)
    Output(as_json).result(
        {"config": str(folder), "stores": stores},
        f"Made a chain of {stores} in {folder}. Put each store's stock in stock{{ID}}.csv there "
        f"(or try {suggest(folder, 'tiendas', 'generate')}), "
        f"then run {suggest(folder, 'tiendas', 'up')}.",
    )
