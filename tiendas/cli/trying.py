"""Commands for trying tiendas out: `demo` and `generate`."""

import typer


def register(app: typer.Typer) -> None:
    pass
