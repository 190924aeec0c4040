"""`ecommerce woocommerce`: the connector, its plugin, and the import of a site's products."""

from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ecommerce.cli.shared import Channel, Host, JournalUrl, Port
from tiendas.settings.config import Config
from tiendas.settings.keys import secret_in
from tiendas.system.commands import DEFAULT_CONFIG, AsJson, Author, ConfigDir, new_app
from tiendas.system.extras import require_extra
from tiendas.system.output import Output, counted

if TYPE_CHECKING:
    from ecommerce.client.asynchronous import AsyncClient
    from ecommerce.woocommerce.catalogue import CatalogueImport
    from ecommerce.woocommerce.signing import Signer
    from ecommerce.woocommerce.site import WooSite

CHANNEL = "woocommerce"
PORT = 8010
KEY_FILE = "woocommerce.key"

app = new_app("Connect a WooCommerce shop to the stores.")

SiteUrl = Annotated[
    str,
    typer.Option(
        "--site",
        envvar="TIENDAS_WOOCOMMERCE_SITE",
        metavar="URL",
        help="The shop's address, as in https://shop.example.",
    ),
]


@app.command()
def plugin(
    file: Annotated[Path, typer.Argument(metavar="[FILE]")] = Path("tiendas.zip"),
    config: ConfigDir = DEFAULT_CONFIG,
    as_json: AsJson = False,
) -> None:
    """Write the WordPress plugin as a zip, and make the key that it is to be given."""
    from ecommerce.woocommerce.package import write_plugin

    key_file = Config(config, "orders").folder / KEY_FILE
    secret_in(key_file)
    write_plugin(file)
    Output(as_json).result(
        {"file": str(file), "key_file": str(key_file)},
        f"Wrote {file}. Upload it to WordPress, and paste the text of {key_file} in its settings.",
    )


@app.command()
def run(
    url: SiteUrl,
    port: Port = PORT,
    host: Host = "127.0.0.1",
    moved: Annotated[
        bool, typer.Option("--moved", help="The channel's shop has moved to this address.")
    ] = False,
    channel: Channel = CHANNEL,
    journal: JournalUrl = None,
    config: ConfigDir = DEFAULT_CONFIG,
    as_json: AsJson = False,
) -> None:
    """Hold stock for checkouts, and keep the shop's orders and levels in step with the stores."""
    require_extra("web", "the WooCommerce connector")
    import asyncio

    from ecommerce.client.asynchronous import AsyncClient
    from ecommerce.woocommerce.connector import Connector, connector_app
    from ecommerce.woocommerce.site import WooSite
    from tiendas.serving import server

    client = AsyncClient(config, channel=channel, journal=journal)
    signer = _signer(client.core.config)
    site = WooSite(url, signer)
    with closing(client.core), _alone(client.core.config, client.core.channel):
        connector = Connector(client, site)
        asyncio.run(connector.resume(has_moved=moved))
        app = connector_app(connector, signer)
        server.serve(app, "The connector", port=port, host=host, as_json=as_json)


@app.command("import")
def import_(
    url: SiteUrl,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Only list. It then needs no admin.key.")
    ] = False,
    author: Author = None,
    channel: Channel = CHANNEL,
    journal: JournalUrl = None,
    config: ConfigDir = DEFAULT_CONFIG,
    as_json: AsJson = False,
) -> None:
    """Add the shop's products to the chain's catalogue, and list what does not match."""
    import asyncio

    from ecommerce.client.asynchronous import AsyncClient
    from ecommerce.woocommerce.catalogue import PROBLEMS
    from ecommerce.woocommerce.site import WooSite
    from tiendas.operator import products
    from tiendas.operator.chain import Chain

    out, admin = Output(as_json), None if dry_run else Config(config, "orders", "admin")
    client = AsyncClient(config, channel=channel, journal=journal, live=False)
    plan = asyncio.run(_survey(client, WooSite(url, _signer(client.core.config))))
    edits, mismatches = plan.edits(), plan.mismatches()
    if admin:
        with Chain(admin) as chain:
            for note in products.load(chain, list(map(products.checked, edits)), author).notes:
                out.note(f"Left out: {note}.")
    out.table(("id", "product", "name", "problem"), mismatches, "Everything matches.")
    for problem, number in Counter(each.problem for each in mismatches).items():
        out.note(f"{problem} ({number:,}): {PROBLEMS[problem]}")
    verb = "Added or completed" if admin else "Would add or complete"
    out.say(f"{verb} {counted(len(edits), 'product')} in the catalogue.")


async def _survey(client: "AsyncClient", site: "WooSite") -> "CatalogueImport":
    from ecommerce.rules.store_health import silence
    from ecommerce.woocommerce.catalogue import CatalogueImport
    from ecommerce.woocommerce.listings import look_up
    from tiendas.model.errors import NoAnswer
    from tiendas.model.ids import product_key

    async with client, site:
        products, stocked = await site.all_products(), dict[str, str]()
        async for page in client.stock_pages():
            stocked |= {product_key(each.product): each.product for each in page.levels}
        if page.silent:  # what only they have would be taken for new, or for unstocked
            raise NoAnswer(f"{silence(page.silent)}: nothing was imported")
        names = {name for each in products for name in (each.sku, each.barcode)}
        return CatalogueImport(products, await look_up(client, names), stocked)


@contextmanager
def _alone(config: Config, channel: str) -> Iterator[None]:
    """Two connectors could each undo what the other had just done to an order."""
    from tiendas.model.errors import Refused
    from tiendas.system.files import Locked, locked

    config.make_data_folder()
    with ExitStack() as stack:
        try:
            stack.enter_context(locked(config.journal(channel).with_suffix(".connector"), 0))
        except Locked:
            raise Refused(
                f"a connector already runs for channel {channel!r}, perhaps as a service: stop it "
                "first, or give another shop its own --channel and --port"
            ) from None
        yield


def _signer(config: Config) -> "Signer":
    from ecommerce.woocommerce.signing import Signer
    from tiendas.model.errors import BadInput
    from tiendas.system.webhooks import signing_key

    if not (path := config.folder / KEY_FILE).exists():
        raise BadInput(
            f"{path} is missing: `ecommerce woocommerce plugin` makes it. If the site has a key "
            "already, copy that file here"
        )
    return Signer(signing_key(secret_in(path), str(path)))
