"""The `web` command."""

from typing import Annotated

import typer

from tiendas.cli import users
from tiendas.settings.config import Config
from tiendas.system.commands import DEFAULT_CONFIG, AsJson, ConfigDir

PANEL = "The web console"


def register(app: typer.Typer) -> None:
    app.command(rich_help_panel=PANEL)(web)
    app.add_typer(users.users, name="user", rich_help_panel=PANEL)
    app.add_typer(users.groups, name="group", rich_help_panel=PANEL)


def web(
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free one.")] = 8080,
    host: Annotated[
        str, typer.Option(metavar="ADDRESS", help="0.0.0.0 lets other machines in.")
    ] = "127.0.0.1",
    config: ConfigDir = DEFAULT_CONFIG,
    as_json: AsJson = False,
) -> None:
    """Serve the staff's console, the till API and the stores' metrics, until Ctrl-C.

    It needs the extra `web`: pip install '.[web]'
    """
    from tiendas.system.extras import require_extra

    require_extra("web", "the console")
    from tiendas.operator.admin.sharing import keep_in_step
    from tiendas.serving.log import start_log
    from tiendas.serving.server import serve
    from tiendas.system.output import Output
    from tiendas.web.app import make_app
    from tiendas.web.console import Console

    start_log(as_json=as_json)
    keep_in_step(Config(config, "admin"))
    console = Console(Config(config, "admin"))
    if first := console.access.make_first_administrator():
        # On standard error, to keep it out of the log.
        Output(as_json).note(f"Log in as {first[0]}. Password (shown only now): {first[1]}")
    with console.stores.kept_current():
        serve(make_app(console), "The console", port=port, host=host, as_json=as_json)
