"""The `job` and `flow` commands."""

import typer


def register(app: typer.Typer) -> None:
    pass
