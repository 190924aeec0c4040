"""Commands that run stores: `local` and `up`."""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from tiendas.system.commands import DEFAULT_CONFIG, AsJson, ConfigDir, suggest
from tiendas.system.output import Output

Again = Annotated[
    bool, typer.Option("--again", help="Run the pedidos file anew, as if it were all new sales.")
]
OpeningMap = Annotated[
    list[str] | None,
    typer.Option("--map", metavar="FIELD=HEADING", help="Name a column of the opening stock."),
]
SkipInvalid = Annotated[
    bool, typer.Option("--skip-invalid", help="Leave out the opening stock's bad rows.")
]


def local(
    store: Annotated[int, typer.Argument(metavar="ID", help="The store's id in network.toml.")],
    again: Again = False,
    columns: OpeningMap = None,
    skip_invalid: SkipInvalid = False,
    parent: Annotated[int | None, typer.Option(hidden=True)] = None,
    config: ConfigDir = DEFAULT_CONFIG,
    as_json: AsJson = False,
) -> None:
    """Run one store, until Ctrl-C."""
    from tiendas.operator.admin.twins import find_twin
    from tiendas.settings.network_file import config_for_stores
    from tiendas.store.launcher import stop_with
    from tiendas.store.opening import OpeningOptions
    from tiendas.store.process import run_store

    if parent:
        stop_with(parent)
    stock = OpeningOptions(columns or (), skip_invalid)
    settings = config_for_stores(config)
    twin = partial(find_twin, settings, store)
    run_store(settings, store, again=again, as_json=as_json, stock=stock, find_twin=twin)


def up(
    columns: OpeningMap = None,
    skip_invalid: SkipInvalid = False,
    config: ConfigDir = DEFAULT_CONFIG,
    as_json: AsJson = False,
) -> None:
    """Run every store of this machine, until Ctrl-C."""
    from tiendas.settings.network_file import config_for_stores
    from tiendas.store.launcher import run_stores

    options = [f"--map={pair}" for pair in columns or ()]
    options += ["--skip-invalid"] * skip_invalid
    run_stores(config_for_stores(config), *options, as_json=as_json)


def init(
    folder: Annotated[
        Path | None, typer.Argument(metavar="[DIR]", help="Default: the config folder.")
    ] = None,
    stores: Annotated[
        int | None, typer.Option(help="How many stores. Default: 4, or with --address 1.")
    ] = None,
    address: Annotated[
        str | None,
        typer.Option(metavar="IP:PORT", help="Where other machines reach this one's store."),
    ] = None,
    name: Annotated[str, typer.Option(metavar="TEXT", help="What people call store 0.")] = "",
    base_port: Annotated[int, typer.Option(help="Store 0's port. Side doors: 1000 higher.")] = 9000,
    max_quantity: Annotated[int, typer.Option(min=1, help="The most units in a line.")] = 256,
    config: ConfigDir = DEFAULT_CONFIG,
    as_json: AsJson = False,
) -> None:
    """Make a new chain: its network file and its keys."""
    from zoneinfo import ZoneInfo

    from tzlocal import get_localzone_name

    from tiendas.settings.network import parse_address
    from tiendas.settings.scaffold import write_chain

    folder = folder or config
    host, port = parse_address(address, "--address") if address else ("127.0.0.1", base_port)
    stores = stores if stores is not None else 1 if address else 4
    try:
        zone = ZoneInfo(get_localzone_name() or "").key
    except (LookupError, ValueError, OSError):  # this machine's zone has no name
        zone = ""
    write_chain(
        folder, stores, port, max_quantity, host=host, timezone=zone, first_name=name.strip()
    )
    Output(as_json).result(
        {"config": str(folder), "stores": stores},
        f"Made a chain of {stores} in {folder}. Put each store's stock in stock{{ID}}.csv there "
        f"(or try {suggest(folder, 'tiendas', 'generate')}), "
        f"then run {suggest(folder, 'tiendas', 'up')}.",
    )
