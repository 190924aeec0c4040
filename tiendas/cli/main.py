"""The `tiendas` and `local` commands. Each command imports what it needs when it runs."""

import sys

from tiendas.cli import jobs, running, setting_up, trying, web
from tiendas.cli.launch import command_first, launch, new_app

app = new_app("One stock for a chain of shops, sold at the counter and online.")

trying.register(app)
app.command(rich_help_panel="Getting started")(setting_up.init)
app.command(rich_help_panel="Running stores")(running.local)
app.command(rich_help_panel="Running stores")(running.up)
web.register(app)
jobs.register(app)


def main() -> None:
    groups = [group.name or "" for group in app.registered_groups]
    launch(app, "tiendas", command_first(sys.argv[1:], groups))


def local_main() -> None:
    alone = new_app()
    alone.command()(running.local)
    launch(alone, "local", sys.argv[1:])
