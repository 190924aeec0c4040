"""The `ecommerce` command."""

import re
import sys

from ecommerce.cli import orders, recovery, run, serve, stock, woocommerce
from tiendas.system.commands import command_first, launch, new_app

app = new_app("Place web orders on the ring. `ecommerce FILE` is short for `ecommerce run FILE`.")

COMMANDS = (
    *(
        run.run,
        orders.status,
        orders.confirm,
        orders.cancel,
        orders.reserve,
        orders.extend,
        orders.amend,
    ),
    *(orders.events, stock.stock, serve.serve, recovery.reconcile, recovery.settle),
)
for command in COMMANDS:
    app.command()(command)
app.add_typer(woocommerce.app, name="woocommerce")


def _one_store_an_option(arguments: list[str]) -> list[str]:
    """`--store 0 2` and `--store 0,2` stand for `--store 0 --store 2`."""
    spread: list[str] = []
    for word in arguments:
        if "--store" in spread[-2:] and re.fullmatch(r"[0-9]+(,[0-9]+)*", word):
            if spread[-1] == "--store":
                spread.pop()
            spread += [each for store in word.split(",") for each in ("--store", store)]
        else:
            spread.append(word)
    return spread


def main() -> None:
    arguments = command_first(sys.argv[1:], ["woocommerce"])
    names = {"-h", "--help", "woocommerce", *(command.__name__ for command in COMMANDS)}
    if arguments and arguments[0] not in names:
        arguments = ["run", *sys.argv[1:]]
    if arguments[:1] == ["run"]:
        arguments = _one_store_an_option(arguments)
    launch(app, "ecommerce", arguments)
