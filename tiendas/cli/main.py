"""The `tiendas` and `local` commands. Each command imports what it needs when it runs."""

import sys
from collections.abc import Callable
from typing import Annotated

import typer

from tiendas import __version__
from tiendas.cli import (
    back_room,
    backups,
    chain,
    counter,
    demo,
    jobs,
    machines,
    products,
    report,
    reports,
    schedules,
    stores,
    transfers,
    vouch,
    web,
)
from tiendas.system.commands import command_first, launch, new_app

app = new_app("One stock for a chain of shops, sold at the counter and online.")


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"tiendas {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    pass


command: Callable[..., None]
demo.register(app)
app.command(rich_help_panel="Getting started")(stores.init)
app.command(rich_help_panel="Running stores")(stores.local)
app.command(rich_help_panel="Running stores")(stores.up)
app.command(rich_help_panel="Running stores")(reports.status)
for command in (
    counter.sell,
    counter.picklist,
    counter.ready,
    counter.pickup,
    counter.ship,
    counter.putback,
):
    app.command(rich_help_panel="The counter")(command)
app.command("return", rich_help_panel="The counter")(counter.take_return)
for command in (
    reports.stock,
    back_room.receive,
    back_room.count,
    back_room.write_off,
    products.product,
    products.products,
):
    app.command(rich_help_panel="Stock")(command)
app.add_typer(transfers.app, name="transfer", rich_help_panel="Stock")
app.add_typer(report.app, name="report", rich_help_panel="The books")
for command in (reports.history, reports.export, reports.audit):
    app.command(rich_help_panel="The books")(command)
for command in (backups.backup, backups.restore, vouch.vouch, backups.reset):
    app.command(rich_help_panel="Disks")(command)
for command in (chain.add_store, chain.pause, chain.resume, chain.retire, chain.keys, chain.doctor):
    app.command(rich_help_panel="The chain")(command)
for command in (machines.invite, machines.join, machines.service):
    app.command(rich_help_panel="More machines")(command)
web.register(app)
jobs.register(app)
schedules.register(app)


def main() -> None:
    groups = [group.name or "" for group in app.registered_groups]
    launch(app, "tiendas", command_first(sys.argv[1:], groups))


def local_main() -> None:
    alone = new_app()
    alone.command()(stores.local)
    launch(alone, "local", sys.argv[1:])
