"""`asesino drill`."""

import secrets
import shutil
import signal
import tempfile
import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tiendas.model.durations import parse_duration
from tiendas.model.errors import BadInput, Refused, TiendasError
from tiendas.system.commands import DEFAULT_CONFIG, AsJson, ConfigDir
from tiendas.system.output import Output, counted

if TYPE_CHECKING:
    from killer.drill.plan import DrillPlan

MAX_ORDERS = 2_000_000  # the audit holds them all in memory
REFRESH_S = 0.2


def register(app: typer.Typer) -> None:
    app.command()(drill)


def drill(
    lasting: Annotated[
        str, typer.Option("--for", metavar="TIME", help="How long the load and the faults last.")
    ] = "30s",
    seed: Annotated[
        int | None,
        typer.Option(min=0, max=2**53, metavar="N", help="Fixes the stock, orders and faults."),
    ] = None,
    stores: Annotated[int, typer.Option(min=1, max=16, metavar="N", help="Store processes.")] = 4,
    ecommerces: Annotated[
        int, typer.Option(min=1, max=16, metavar="N", help="Ecommerce processes, two a channel.")
    ] = 3,
    rate: Annotated[int, typer.Option(min=1, metavar="N", help="Orders a second.")] = 500,
    keep: Annotated[bool, typer.Option("--keep", help="Keep the scratch folder.")] = False,
    config: ConfigDir = DEFAULT_CONFIG,
    as_json: AsJson = False,
) -> None:
    """Put real processes under load and faults, then audit them. Your own chain is not touched."""
    from killer.drill.plan import DrillPlan

    lasts_s = parse_duration(lasting, "--for")
    if lasts_s < 1:
        raise BadInput("--for: a drill lasts at least 1s")
    if lasts_s * rate > MAX_ORDERS:
        raise BadInput(f"a drill has at most {MAX_ORDERS:,} orders: lower --rate or --for")
    if not hasattr(signal, "SIGSTOP"):
        raise Refused("a drill needs Unix signals; `asesino simulate` runs anywhere")
    seed = secrets.randbelow(10**6) if seed is None else seed
    if found := _conduct(DrillPlan(seed, lasts_s, stores, ecommerces, rate), Output(as_json), keep):
        raise TiendasError(f"the drill with seed {seed} found {counted(len(found), 'violation')}")


def _conduct(plan: "DrillPlan", output: Output, keep: bool) -> list[str]:
    from killer.drill.run import Drill, in_background
    from killer.drill.view import DrillView

    # A signal only leaves a note, so that it cannot cut the tidying up short.
    caught: list[int] = []
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if (number, signal.getsignal(number)) != (signal.SIGHUP, signal.SIG_IGN):  # nohup
            signal.signal(number, lambda number, _: caught.append(number))
    folder = Path(tempfile.mkdtemp(prefix="tiendas-drill-"))
    try:
        running = Drill(plan, folder)
        view = DrillView(running, output)
        try:
            with view.showing(folder):
                outcome = in_background(running.run)
                while not outcome.done() and not caught:
                    time.sleep(REFRESH_S)
                    view.update()
        finally:
            running.stage.close()
        if caught:
            raise TiendasError(
                "the drill was interrupted before its audit; nothing is left running"
            )
        violations = outcome.result()
        keep = keep or bool(violations)
        view.update()
        view.report(violations, folder if keep else None)
        return violations
    finally:
        if not keep:
            shutil.rmtree(folder, ignore_errors=True)
