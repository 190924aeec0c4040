"""Writes a new chain's config folder."""

import json
from pathlib import Path
from typing import get_args

from tiendas.model.errors import BadInput, Refused
from tiendas.model.limits import MAX_STORES
from tiendas.settings.config import Config, KeyKind
from tiendas.settings.keys import new_key, write_keys
from tiendas.settings.network import CARDS_FILE, SIDE_DOOR_OFFSET, WRITTEN_ANEW, parse_network

_NAMES = ("Centro", "Norte", "Sur", "Oeste", "Este", "Puerto")
_SETTINGS = """\
# An edit on any store's machine reaches the whole chain. The stores are in ring order.

max_quantity = {max_quantity}  # units a line
pickup = "now"  # or "later": web orders wait for the customer
"""
_STORE = """
[[stores]]
id = {id}
name = {name}
address = {address}
"""
_IGNORED = "*.key\nservice.env\ndata*/\n"


def write_chain(
    folder: Path,
    stores: int,
    base_port: int,
    max_quantity: int = 256,
    *,
    host: str = "127.0.0.1",
    timezone: str = "",
    first_name: str = "",
) -> Config:
    if not 1 <= stores <= MAX_STORES:
        raise BadInput(f"a chain has 1 to {MAX_STORES} stores")
    if not 1 <= base_port <= 65536 - SIDE_DOOR_OFFSET - stores:
        raise BadInput(f"the ports from {base_port} on, and those 1000 higher, do not all exist")
    names = [first_name or _name(0), *map(_name, range(1, stores))]
    text = _SETTINGS.format(max_quantity=max_quantity)
    text += f"timezone = {_quoted(timezone)}  # of the days in reports\n" if timezone else ""
    for store, name in enumerate(names):
        address = f"{host}:{base_port + store}"
        text += _STORE.format(id=store, name=_quoted(name), address=_quoted(address))
    path = folder / "network.toml"
    parse_network(text.encode(errors="replace"), path)
    if (folder / CARDS_FILE).exists() and not path.exists():  # a store would spread it as an edit
        raise Refused(
            f"{folder} belongs to a chain, and has lost its network.toml. {WRITTEN_ANEW}. "
            "For a new chain, choose another folder"
        )
    folder.mkdir(parents=True, exist_ok=True)
    try:
        with path.open("x", encoding="utf-8") as file:
            file.write(text)
    except FileExistsError:
        raise Refused(f"{path} exists already: edit it, or choose another folder") from None
    keep_secrets_out_of_git(folder)
    config = Config(folder)
    for kind in get_args(KeyKind):
        write_keys(config.key_file(kind), [new_key()], replace=False)
    return Config(folder, "orders", "admin")


def keep_secrets_out_of_git(folder: Path) -> None:
    if not (folder / ".gitignore").exists():
        (folder / ".gitignore").write_text(_IGNORED)


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def _name(store: int) -> str:
    return _NAMES[store] if store < len(_NAMES) else f"Tienda {store}"
