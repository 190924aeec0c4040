"""The `asesino` command."""

import sys
from contextlib import suppress
from typing import Annotated

import typer

from killer.drill import cli as drill
from killer.simulator import cli as simulator
from tiendas.model.durations import parse_duration
from tiendas.model.errors import BadInput
from tiendas.operator.chain import Chain
from tiendas.operator.side_doors import stamp
from tiendas.protocol.commands import Cut, Reconnect, Switched
from tiendas.settings.config import Config
from tiendas.system.commands import (
    DEFAULT_CONFIG,
    AsJson,
    ConfigDir,
    command_first,
    launch,
    new_app,
)
from tiendas.system.output import Output

MAX_DELAY_S = 10

app = new_app("Cut a store's network (-k), or restore it. The store goes on trading meanwhile.")
drill.register(app)
simulator.register(app)


@app.callback(invoke_without_command=True)
def asesino(
    context: typer.Context,
    store: Annotated[int | None, typer.Option("--id", metavar="ID", help="The store.")] = None,
    kill: Annotated[bool, typer.Option("--kill", "-k", help="Cut its network.")] = False,
    lasting: Annotated[
        str | None, typer.Option("--for", metavar="TIME", help="Restore it after, say, 30s.")
    ] = None,
    loss: Annotated[
        str, typer.Option(metavar="PERCENT", help="Lose this share of datagrams, each way.")
    ] = "0",
    delay: Annotated[
        str | None, typer.Option(metavar="TIME", help="Delay each way by, say, 50ms.")
    ] = None,
    config: ConfigDir = DEFAULT_CONFIG,
    as_json: AsJson = False,
) -> None:
    if command := context.invoked_subcommand:
        if store is not None or kill or lasting or delay or loss != "0":
            raise BadInput(f"`{command}` makes its own stores and faults: put its options after it")
        return
    if store is None:
        raise BadInput("say which store, as in: asesino --id 0 -k")
    action = _action(kill, lasting, loss, delay)
    with Chain(Config(config, "admin")) as chain:
        title = chain.config.network.store(store).title
        switched, _ = chain.write(store, action, stamp(), Switched)
    line: dict[str, object] = {"store": store, "state": "cut" if kill else "up"}
    state = "cut" if kill else "restored" if switched.changed else "connected"
    if isinstance(action, Reconnect) and (action.loss or action.delay_s):
        percent, delay_ms = round(action.loss * 100, 6), round(action.delay_s * 1000, 6)
        line |= {"loss": percent, "delay_ms": delay_ms}
        state = f"on a bad link ({percent:g}% loss, {delay_ms:g} ms delay)"
    if action.for_s is not None:
        line["for_s"] = action.for_s
    sentence = f"S{title[1:]} is {'' if switched.changed else 'already '}{state}"
    Output(as_json).result(
        line | {"changed": switched.changed},
        sentence + (f"; it is restored in {lasting}" if lasting else "") + ".",
    )


def _action(kill: bool, lasting: str | None, loss: str, delay: str | None) -> Cut | Reconnect:
    for_s = None if lasting is None else parse_duration(lasting, "--for")
    delay_s = 0.0 if delay is None else parse_duration(delay, "--delay")
    share = _share(loss)
    if delay_s > MAX_DELAY_S:
        raise BadInput(f"--delay: {delay} is more than {MAX_DELAY_S}s")
    if kill and (share or delay_s):
        raise BadInput("a cut link carries nothing: use either -k, or --loss and --delay")
    if for_s is not None and not (kill or share or delay_s):
        raise BadInput("--for limits a fault: add -k, --loss or --delay")
    return Cut(for_s) if kill else Reconnect(share, delay_s, for_s)


def _share(loss: str) -> float:
    with suppress(ValueError):
        if 0 <= (percent := float(loss.removesuffix("%"))) <= 100:
            return percent / 100
    raise BadInput(f"--loss: {loss!r} is not a percentage from 0 to 100")


def main() -> None:
    arguments = sys.argv[1:]
    names_a_command = not {"drill", "simulate"}.isdisjoint(command_first(arguments)[:1])
    launch(app, "asesino", command_first(arguments) if names_a_command else arguments)
