"""How each of the commands starts, takes its common options, and ends."""

import atexit
import gc
import io
import os
import shlex
import sys
from collections.abc import Collection
from copy import copy
from pathlib import Path
from typing import Annotated, Any, NoReturn

import typer

from tiendas.model.errors import TiendasError
from tiendas.model.ids import printable
from tiendas.system.help import PlainCommand, PlainGroup

ConfigDir = Annotated[
    Path,
    typer.Option(
        "--config", envvar="TIENDAS_CONFIG", metavar="DIR", help="The chain's config folder."
    ),
]
DEFAULT_CONFIG = Path("config")
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON Lines, and nothing else.")]
StoreOption = Annotated[int, typer.Option("--id", metavar="ID", help="The store.")]
Ref = Annotated[
    str | None,
    typer.Option("--ref", metavar="KEY", help="Makes it safe to repeat: one key acts once."),
]
Author = Annotated[
    str | None,
    typer.Option(
        "--author",
        envvar="TIENDAS_AUTHOR",
        metavar="NAME",
        help="Who does it. Default: your login.",
    ),
]
Reason = Annotated[
    str | None, typer.Option("--reason", metavar="TEXT", help="Why, for the ledger.")
]
ColumnMap = Annotated[
    list[str] | None,
    typer.Option("--map", metavar="FIELD=HEADING", help="Name a column, as in product=Article."),
]


class _App(typer.Typer):
    def command(self, *arguments: Any, **options: Any) -> Any:
        return super().command(*arguments, cls=PlainCommand, **options)


def new_app(summary: str | None = None) -> typer.Typer:
    return _App(
        cls=PlainGroup,
        help=summary,
        rich_markup_mode=None,
        add_completion=False,
        no_args_is_help=summary is not None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )


def command_first(arguments: list[str], groups: Collection[str] = ()) -> list[str]:
    """Moves --config and --json behind the command's name, where they are declared."""
    common: list[str] = []
    rest = list(arguments)
    while rest and (rest[0] in ("--config", "--json") or rest[0].startswith("--config=")):
        size = 2 if rest[0] == "--config" else 1
        common, rest = common + rest[:size], rest[size:]
    words = 2 if rest and rest[0] in groups else 1
    return rest[:words] + common + rest[words:]


def _only(app: typer.Typer, word: str) -> typer.Typer:
    """Typer builds every command that it has, which takes longer than a sale."""
    commands = [
        each
        for each in app.registered_commands
        if word == (each.name or getattr(each.callback, "__name__", "").replace("_", "-"))
    ]
    groups = [each for each in app.registered_groups if each.name == word]
    if len(app.registered_commands) < 2 or not (commands or groups):
        return app
    narrow = copy(app)
    narrow.registered_commands, narrow.registered_groups = commands, groups
    if not narrow.registered_callback:  # or a lone command would be taken for the whole program
        narrow.callback()(lambda: None)
    return narrow


def launch(app: typer.Typer, name: str, arguments: list[str]) -> NoReturn:
    gc.set_threshold(50_000)  # the default walks a large batch many times over while it is built
    atexit.register(gc.freeze)  # or the interpreter walks every object before it ends
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    try:
        _only(app, "".join(arguments[:1]))(arguments, prog_name=name)
    except TiendasError as error:
        lines = "\n".join(map(printable, str(error).split("\n")))
        print(f"{name}: {lines}", file=sys.stderr)
        sys.exit(error.exit_status)
    except BrokenPipeError:  # as under `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)
    except OSError as error:
        where = f"{printable(str(error.filename))}: " if error.filename else ""
        print(f"{name}: {where}{error.strerror or error}", file=sys.stderr)
        sys.exit(1)
    sys.exit(0)


def suggest(config: Path, *words: object) -> str:
    """With --config, unless the command finds that folder by itself."""
    found = config == Path(os.environ.get("TIENDAS_CONFIG") or DEFAULT_CONFIG)
    return f"`{shlex.join(map(str, words if found else (*words, '--config', config)))}`"
