"""systemd units for a store, the console, `ecommerce serve` and the WooCommerce connector."""

import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from tiendas.model.errors import BadInput, Refused
from tiendas.model.ids import UNPRINTABLE
from tiendas.settings.config import Config
from tiendas.store.launcher import is_this_machine, store_command
from tiendas.system.files import write_private

SYSTEM_UNITS = Path("/etc/systemd/system")

# A VPN's address may come late, so a start that fails is tried again for ever.
_UNIT = """\
# Written by `tiendas service`. Put your own changes in a drop-in: systemctl edit {name}
[Unit]
Description={description}
Wants=network-online.target
After=network-online.target
StartLimitIntervalSec=0

[Service]
User={user}
EnvironmentFile=-{environment}
ExecStart={command}
Restart=on-failure
RestartSec=5
NoNewPrivileges=yes

[Install]
WantedBy=multi-user.target
"""


class Service(NamedTuple):
    name: str
    description: str
    command: list[str]


def stores_of_this_machine(config: Config) -> list[int]:
    here = [it.id for it in config.network.active if is_this_machine(it.network_address[0])]
    return here if config.key_file("admin").exists() else []


def store_service(config: Config, store: int) -> Service:
    title = config.network.store(store).title
    command = store_command(config.folder, store)
    return Service(f"tiendas-store{store}.service", f"Tiendas {title}", command)


def console_service(config: Config, options: Sequence[str]) -> Service:
    command = _command(config, "tiendas", "web", *options)
    return Service("tiendas-console.service", "Tiendas console", command)


def shop_service(config: Config, options: Sequence[str]) -> Service:
    command = _command(config, "ecommerce", "serve", *options)
    return Service("tiendas-shop.service", "Tiendas web shop API", command)


def woocommerce_service(config: Config, site: str, options: Sequence[str]) -> Service:
    if "@" in site:
        raise BadInput("anyone can read a unit, so the site's address must hold no password")
    command = _command(config, "ecommerce", "woocommerce", "run", "--site", site, *options)
    return Service("tiendas-woocommerce.service", "Tiendas WooCommerce connector", command)


def unit_text(config: Config, service: Service) -> str:
    """It runs as the folder's owner, who alone can read the keys."""
    if UNPRINTABLE.search("".join(service.command)):
        raise BadInput("a unit cannot hold a path or an option with a control character")
    program, *arguments = service.command
    return _UNIT.format(
        name=service.name,
        description=_escaped(service.description.rstrip("\\")),
        user=config.folder.stat().st_uid,
        environment=_escaped(str(config.folder / "service.env")),
        command=" ".join([_quoted(program), *(_quoted(it.replace("$", "$$")) for it in arguments)]),
    )


def write_unit(config: Config, service: Service, folder: Path) -> Path:
    path = folder / service.name
    write_private(path, unit_text(config, service), replace=True, mode=0o644)
    return path


def start(services: Sequence[Service]) -> None:
    """Now and at each boot. One that runs already is restarted, for its new unit."""
    if (systemctl := shutil.which("systemctl")) is None:
        raise Refused("the units are written, but this machine has no systemctl to start them")
    names = [service.name for service in services]
    for words in (["daemon-reload"], ["enable", *names], ["restart", *names]):
        ran = subprocess.run([systemctl, *words], capture_output=True, text=True, errors="replace")
        if ran.returncode:
            raise Refused(
                f"the units are written, but `systemctl {words[0]}` failed: {ran.stderr.strip()}"
            )


def _command(config: Config, package: str, *words: str) -> list[str]:
    return [sys.executable, "-P", "-m", package, *words, "--config", str(config.folder)]


def _escaped(text: str) -> str:
    return text.replace("%", "%%")


def _quoted(word: str) -> str:
    return '"' + _escaped(word).replace("\\", "\\\\").replace('"', '\\"') + '"'
