"""The `tiendas` and `local` commands. Each command imports what it needs when it runs."""

import sys
from collections.abc import Callable

from tiendas.cli import (
    chain,
    counter,
    disks,
    jobs,
    looking,
    running,
    schedules,
    setting_up,
    stockroom,
    transfers,
    trying,
    web,
)
from tiendas.cli.launch import command_first, launch, new_app

app = new_app("One stock for a chain of shops, sold at the counter and online.")

command: Callable[..., None]
trying.register(app)
app.command(rich_help_panel="Getting started")(setting_up.init)
app.command(rich_help_panel="Running stores")(running.local)
app.command(rich_help_panel="Running stores")(running.up)
app.command(rich_help_panel="Running stores")(looking.status)
for command in (counter.sell, counter.picklist, counter.ready, counter.pickup, counter.putback):
    app.command(rich_help_panel="The counter")(command)
app.command("return", rich_help_panel="The counter")(counter.take_return)
for command in (looking.stock, stockroom.receive, stockroom.count, stockroom.product):
    app.command(rich_help_panel="Stock")(command)
app.add_typer(transfers.app, name="transfer", rich_help_panel="Stock")
for command in (looking.history, looking.export, looking.audit):
    app.command(rich_help_panel="The books")(command)
for command in (disks.backup, disks.restore, disks.reset):
    app.command(rich_help_panel="Disks")(command)
for command in (chain.add_store, chain.pause, chain.resume, chain.retire, chain.keys, chain.doctor):
    app.command(rich_help_panel="The chain")(command)
web.register(app)
jobs.register(app)
schedules.register(app)


def main() -> None:
    groups = [group.name or "" for group in app.registered_groups]
    launch(app, "tiendas", command_first(sys.argv[1:], groups))


def local_main() -> None:
    alone = new_app()
    alone.command()(running.local)
    launch(alone, "local", sys.argv[1:])
