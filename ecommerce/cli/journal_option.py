"""The option that says where a channel's journal is."""

from typing import Annotated

import typer

JournalUrl = Annotated[
    str | None,
    typer.Option(
        "--journal",
        envvar="TIENDAS_JOURNAL",
        metavar="URL",
        help="postgresql://... shares the journal between machines, and needs the extra "
        "`postgres`. Default: sqlite, a file in the config folder.",
    ),
]
