"""The `tiendas` and `local` commands. Each command imports what it needs when it runs."""

import sys
from collections.abc import Callable

from tiendas.cli import running, setting_up
from tiendas.cli.launch import command_first, launch, new_app

app = new_app("One stock for a chain of shops, sold at the counter and online.")

PANELS: dict[str, list[Callable[..., None]]] = {
    "Getting started": [setting_up.init],
    "Running stores": [running.local, running.up],
}
for panel, commands in PANELS.items():
    for command in commands:
        app.command(rich_help_panel=panel)(command)


def main() -> None:
    groups = [group.name or "" for group in app.registered_groups]
    launch(app, "tiendas", command_first(sys.argv[1:], groups))


def local_main() -> None:
    alone = new_app()
    alone.command()(running.local)
    launch(alone, "local", sys.argv[1:])
