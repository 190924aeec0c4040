"""`ecommerce serve`: the HTTP API."""

import logging
import os
from contextlib import closing
from typing import Annotated

import typer

from ecommerce.cli.shared import Channel, Host, JournalUrl, Port
from ecommerce.client.core import DEFAULT_CHANNEL
from ecommerce.client.operations import MAX_CURSOR
from tiendas.model.errors import BadInput
from tiendas.system.commands import DEFAULT_CONFIG, AsJson, ConfigDir
from tiendas.system.extras import require_extra

DEFAULT_PORT = 8000
TOKEN, WEBHOOK_SECRET = "TIENDAS_API_TOKEN", "TIENDAS_WEBHOOK_SECRET"


def serve(
    port: Port = DEFAULT_PORT,
    host: Host = "127.0.0.1",
    webhook: Annotated[
        list[str] | None,
        typer.Option(
            envvar="TIENDAS_WEBHOOKS",
            metavar="URL",
            help=f"Post events here; repeat it for more. They are signed with {WEBHOOK_SECRET}, "
            "or else with webhook.key in the config folder.",
        ),
    ] = None,
    webhook_after: Annotated[
        int,
        typer.Option(
            min=0,
            max=MAX_CURSOR,
            metavar="CURSOR",
            help="Where a new webhook starts. Default: at the first event.",
            show_default=False,
        ),
    ] = 0,
    stock_webhook: Annotated[
        list[str] | None,
        typer.Option(
            envvar="TIENDAS_STOCK_WEBHOOKS",
            metavar="URL",
            help="Post every stock level here, and then each change; repeat it for more.",
        ),
    ] = None,
    access_log: Annotated[bool, typer.Option("--access-log", help="Log every request.")] = False,
    channel: Channel = DEFAULT_CHANNEL,
    journal: JournalUrl = None,
    config: ConfigDir = DEFAULT_CONFIG,
    as_json: AsJson = False,
) -> None:
    """Serve the HTTP API. Its token is TIENDAS_API_TOKEN, or else api.key in the config folder.

    It needs the extra `web`: pip install '.[web]' in your clone.
    """
    require_extra("web", "the HTTP API")
    from ecommerce.api.app import make_app
    from ecommerce.api.webhooks import Webhook
    from ecommerce.client.asynchronous import AsyncClient
    from tiendas.serving import server
    from tiendas.serving.log import log, start_log
    from tiendas.settings.keys import MIN_SECRET_CHARS, secret_in
    from tiendas.system.webhooks import checked_url, signing_key

    client = AsyncClient(config, channel=channel, journal=journal)
    start_log(as_json=as_json)

    def secret(variable: str, file: str, what: str) -> tuple[str, str]:
        if text := os.environ.get(variable, "").strip():
            return text, variable
        path = client.core.config.folder / file
        made = secret_in(path)
        log("secret", f"the {what} is in {path}", path=str(path))
        return made, str(path)

    token, where = secret(TOKEN, "api.key", "bearer token")
    if not all("!" <= char <= "~" for char in token):
        raise BadInput(f"{where} must be ASCII with no spaces, to fit in a header")
    if len(token) < MIN_SECRET_CHARS:
        advice = f"{where} is short enough to guess: `openssl rand -hex 32` makes a good one"
        log("weak_token", advice, level=logging.WARNING)
    webhooks = []
    urls = dict.fromkeys(map(checked_url, webhook or ()))
    stock_urls = dict.fromkeys(map(checked_url, stock_webhook or ()))
    if urls or stock_urls:
        key = signing_key(*secret(WEBHOOK_SECRET, "webhook.key", "webhooks' secret"))
        webhooks = [Webhook(url, key, webhook_after) for url in urls]
        webhooks += [Webhook(url, key, is_for_stock=True) for url in stock_urls]
    with closing(client.core):
        client.core.engine()  # a journal that cannot be opened stops the command here
        app = make_app(client, token, webhooks)
        server.serve(app, "The API", port=port, host=host, as_json=as_json, access_log=access_log)
