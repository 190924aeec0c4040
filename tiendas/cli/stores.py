"""Commands that run stores: `local` and `up`."""

from pathlib import Path
from typing import Annotated

import typer

from tiendas.settings.config import Config
from tiendas.system.commands import DEFAULT_CONFIG, AsJson, ConfigDir, suggest
from tiendas.system.output import Output

Again = Annotated[
    bool, typer.Option("--again", help="Run the pedidos file anew, as if it were all new sales.")
]


def local(
    store: Annotated[int, typer.Argument(metavar="ID", help="The store's id in network.toml.")],
    again: Again = False,
    parent: Annotated[int | None, typer.Option(hidden=True)] = None,
    config: ConfigDir = DEFAULT_CONFIG,
    as_json: AsJson = False,
) -> None:
    """Run one store, until Ctrl-C."""
    from tiendas.store.launcher import stop_with
    from tiendas.store.process import run_store

    if parent:
        stop_with(parent)
    run_store(Config(config, "orders", "admin"), store, again=again, as_json=as_json)


def up(config: ConfigDir = DEFAULT_CONFIG, as_json: AsJson = False) -> None:
    """Run every store of this machine, until Ctrl-C."""
    from tiendas.store.launcher import run_stores

    run_stores(Config(config, "orders", "admin"), as_json=as_json)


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
    from tiendas.settings.scaffold import write_chain

    folder = folder or config
    write_chain(folder, stores, base_port, max_quantity)
    Output(as_json).result(
        {"config": str(folder), "stores": stores},
        f"Made a chain of {stores} in {folder}. Put each store's stock in stock{{ID}}.csv there "
        f"(or try {suggest(folder, 'tiendas', 'generate')}), "
        f"then run {suggest(folder, 'tiendas', 'up')}.",
    )
