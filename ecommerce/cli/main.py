"""The `ecommerce` command."""

import sys

from ecommerce.cli import orders, recovery, run, serve
from tiendas.cli.launch import command_first, launch, new_app

app = new_app(
    "Places online orders on the ring. `ecommerce FILE` is short for `ecommerce run FILE`."
)

COMMANDS = (
    *(run.run, orders.status, orders.confirm, orders.cancel, orders.reserve, orders.extend),
    *(orders.events, serve.serve, recovery.reconcile, recovery.settle),
)
for command in COMMANDS:
    app.command()(command)


def main() -> None:
    arguments = command_first(sys.argv[1:])
    names = {"-h", "--help", *(command.__name__ for command in COMMANDS)}
    if arguments and arguments[0] not in names:
        arguments = ["run", *sys.argv[1:]]
    launch(app, "ecommerce", arguments)
