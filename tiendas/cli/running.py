"""Commands that run stores: `local` and `up`."""

from typing import Annotated

import typer

from tiendas.cli.launch import DEFAULT_CONFIG, AsJson, ConfigDir
from tiendas.files.config import Config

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
    from tiendas.store.fleet import stop_with
    from tiendas.store.process import run_store

    if parent:
        stop_with(parent)
    run_store(Config(config, "orders", "admin"), store, again=again, as_json=as_json)


def up(config: ConfigDir = DEFAULT_CONFIG, as_json: AsJson = False) -> None:
    """Run every store of this machine, until Ctrl-C."""
    from tiendas.store.fleet import run_fleet

    run_fleet(Config(config, "orders", "admin"), as_json=as_json)
