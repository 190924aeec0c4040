"""`asesino simulate`."""

from typing import Annotated

import typer

from tiendas.model.errors import BadInput
from tiendas.system.commands import DEFAULT_CONFIG, AsJson, ConfigDir
from tiendas.system.output import Output

USUAL_SEEDS = 50
MAX_SEEDS = 10**9
MAX_WORKERS = 256


def register(app: typer.Typer) -> None:
    app.command()(simulate)


def simulate(
    seed: Annotated[
        int | None,
        typer.Option(min=0, max=2**62, metavar="N", help="Run this seed, or start --seeds at it."),
    ] = None,
    seeds: Annotated[
        int | None,
        typer.Option(
            min=1, max=MAX_SEEDS, metavar="COUNT", help=f"How many. Default: {USUAL_SEEDS}, from 0."
        ),
    ] = None,
    workers: Annotated[
        int | None,
        typer.Option(min=1, max=MAX_WORKERS, metavar="N", help="Processes. Default: one a core."),
    ] = None,
    trace: Annotated[bool, typer.Option("--trace", help="Show all that one seed does.")] = False,
    config: ConfigDir = DEFAULT_CONFIG,
    as_json: AsJson = False,
) -> None:
    """Test the promises on simulated time, network and disks. Your chain is not touched."""
    from killer.simulator.report import run_and_report

    count = seeds or (USUAL_SEEDS if seed is None else 1)
    if trace and count > 1:
        raise BadInput("--trace shows one run: name it with --seed N, and leave out --seeds")
    first = seed or 0
    failures = run_and_report(range(first, first + count), workers, trace, Output(as_json))
    raise typer.Exit(bool(failures))
