"""What the operator's commands share: reaching the chain, and a few options."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tiendas.model.errors import Refused
from tiendas.model.ids import printable
from tiendas.model.lines import and_more

if TYPE_CHECKING:
    from tiendas.operator.chain import Chain

LISTED = 20

AnyStore = Annotated[
    int | None, typer.Option("--id", metavar="ID", help="Only this store. Default: all.")
]
Channel = Annotated[
    str | None,
    typer.Option("--channel", metavar="NAME", help="The web shop, if several use that order id."),
]
Since = Annotated[
    str | None,
    typer.Option(metavar="WHEN", help="As in today, 2d, 09:30, 2026-03-01 or '2026-03-01 09:30'."),
]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")]


def connect(folder: Path) -> "Chain":
    from tiendas.operator.chain import Chain
    from tiendas.settings.config import Config

    return Chain(Config(folder, "admin"))


def end_if_silent(chain: "Chain", silent: list[int]) -> None:
    if silent:
        raise chain.no_answer(silent, "this is not the whole picture")


def repeated(replayed: bool) -> str:
    return " This ref was used before, so nothing changed now." if replayed else ""


def confirm(question: str) -> None:
    """Asks on standard error, so that JSON stays alone on standard output."""
    print(f"{printable(question)} [y/N] ", end="", file=sys.stderr, flush=True)
    if sys.stdin.readline().strip().lower() not in ("y", "yes", "s", "si", "sí"):
        raise Refused("nothing was changed; --yes answers for you")


def now_short(orders: list[str]) -> str:
    more = and_more(len(orders), LISTED)
    names = ", ".join(orders[:LISTED])
    return f" Orders now short, whose web shop is told: {names}{more}." if orders else ""
