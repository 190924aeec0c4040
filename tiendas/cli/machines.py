"""Commands that put the chain on more machines: `invite`, `join` and `service`."""

import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from tiendas.cli.options import connect
from tiendas.model.errors import BadInput, Refused
from tiendas.system.commands import DEFAULT_CONFIG, AsJson, ConfigDir, suggest
from tiendas.system.output import Output


def invite(
    name: Annotated[
        str | None, typer.Argument(metavar="[NAME]", help="Add a store of this name.")
    ] = None,
    address: Annotated[
        str | None, typer.Option(metavar="IP:PORT", help="Where the store is to run.")
    ] = None,
    store: Annotated[
        int | None, typer.Option("--id", metavar="ID", help="A new machine for this store.")
    ] = None,
    web: Annotated[bool, typer.Option("--web", help="A web server: it gets no admin.key.")] = False,
    config: ConfigDir = DEFAULT_CONFIG,
    as_json: AsJson = False,
) -> None:
    """Make a code with which one machine joins the chain. It works once, for 15 minutes."""
    from tiendas.operator.admin import invitations, sharing

    name = name.strip() if name else None
    if web == bool(name or store is not None) or (web and address):
        raise BadInput("give a new store's NAME and --address, or --id ID, or --web")
    out = Output(as_json)
    with connect(config) as chain:
        if name:
            it = invitations.invite_store(chain, name, address, store)
        elif store is not None:
            it = invitations.invite_machine(chain, store, address)
        else:
            it = invitations.invite_web(chain)
        whom = "the web server" if it.store is None else f"the machine of {chain.title(it.store)}"
        out.result(
            {"store": it.store, "code": it.code},
            f"Within 15 minutes, run this on {whom}. Keep the code secret: it fetches keys.",
        )
        if not as_json:
            out.say(f"tiendas join {it.code} --config /srv/tiendas")
        if it.host not in sharing.running_here(chain.config):
            out.note(f"Start {chain.title(it.host)} first: it is the one that answers the code.")


def join(
    code: Annotated[
        str, typer.Argument(metavar="CODE", help="From `tiendas invite`. - reads standard input.")
    ],
    config: ConfigDir = DEFAULT_CONFIG,
    as_json: AsJson = False,
) -> None:
    """Make this machine's config folder, with a code from `tiendas invite`."""
    from tiendas.operator.admin import joining
    from tiendas.store.launcher import is_this_machine

    joined, kit = joining.join(sys.stdin.readline(1000) if code == "-" else code, config)
    out, line = Output(as_json), {"store": kit.store, "config": str(config)}
    service = suggest(config, "tiendas", "service")
    if kit.store is None:
        out.result(line | {"next": "service"}, f"This web server has joined. Run {service}.")
        return
    store = joined.network.store(kit.store, retired_too=True)
    if kit.is_new or joined.database(store.id).exists():
        then, steps = "service", f"Run {service}."
    else:
        restore = suggest(config, "tiendas", "restore", "--id", store.id)
        then, steps = "restore", f"Bring back its books with {restore}, and then run {service}."
    out.result(line | {"next": then}, f"This machine has joined, for {store.title}. {steps}")
    if not is_this_machine(store.network_address[0]):
        out.note(f"Its address is {store.address}, which this machine does not have yet.")


def service(
    store: Annotated[
        list[int] | None,
        typer.Option("--id", metavar="ID", help="This store. Default: those of this machine."),
    ] = None,
    console: Annotated[bool, typer.Option("--console", help="`tiendas web`.")] = False,
    shop: Annotated[
        bool, typer.Option("--shop", help="`ecommerce serve`. The default on a web server.")
    ] = False,
    woocommerce: Annotated[
        str | None, typer.Option(metavar="URL", help="The connector, for the shop at this address.")
    ] = None,
    options: Annotated[
        list[str] | None,
        typer.Argument(metavar="[-- OPTION...]", help="For that unit's command, unless a store's."),
    ] = None,
    folder: Annotated[
        Path | None,
        typer.Option("--dir", metavar="DIR", help="Only write the units, in this folder."),
    ] = None,
    config: ConfigDir = DEFAULT_CONFIG,
    as_json: AsJson = False,
) -> None:
    """Write systemd units, and start them now and at each boot."""
    from tiendas.operator.admin import services
    from tiendas.settings.config import Config
    from tiendas.system.extras import require_extra

    chain, out = Config(config, "orders"), Output(as_json)
    if not (store or console or shop or woocommerce):
        store, shop = services.stores_of_this_machine(chain), not chain.key_file("admin").exists()
    servers = console + shop + bool(woocommerce)
    if options and (servers != 1 or not options[0].startswith("-")):
        raise BadInput(
            "options go with one of --console, --shop and --woocommerce, as in --shop -- --port 80"
        )
    if servers:
        require_extra("web", "the console" if console else "a web shop's server")
    if store or console:
        Config(config, "admin")
    units = [services.store_service(chain, each) for each in store or ()]
    units += [services.console_service(chain, options or ())] if console else []
    units += [services.shop_service(chain, options or ())] if shop else []
    if woocommerce:
        units.append(services.woocommerce_service(chain, woocommerce, options or ()))
    if not units:
        raise Refused("no store has an address of this machine. Is the VPN up? Or name one: --id")
    if folder:
        folder.mkdir(parents=True, exist_ok=True)
    elif not os.access(services.SYSTEM_UNITS, os.W_OK):
        raise Refused(f"cannot write in {services.SYSTEM_UNITS}: use sudo, or else --dir DIR")
    paths = [services.write_unit(chain, unit, folder or services.SYSTEM_UNITS) for unit in units]
    if not folder:
        services.start(units)
    for unit, path in zip(units, paths, strict=True):
        line = {"unit": unit.name, "file": str(path), "started": not folder}
        then = "." if folder else f", and started it. Its log: journalctl -u {unit.name}"
        out.result(line, f"Wrote {path}{then}")
