"""Writes a new chain's config folder."""

from pathlib import Path

from tiendas.model.errors import BadInput, Refused
from tiendas.model.limits import MAX_STORES
from tiendas.settings.config import Config
from tiendas.settings.network import SIDE_DOOR_OFFSET, parse_network

_NAMES = ("Centro", "Norte", "Sur", "Oeste", "Este", "Puerto")
_SETTINGS = """\
# Every machine of the chain has the same copy of this file. The stores are in ring order.

max_quantity = {max_quantity}  # units a line
pickup = "now"  # or "later": web orders wait for the customer
"""
_STORE = """
[[stores]]
id = {id}
name = "{name}"
address = "127.0.0.1:{port}"
"""
_IGNORED = "*.key\ndata*/\n"


def write_chain(folder: Path, stores: int, base_port: int, max_quantity: int = 256) -> Config:
    if not 1 <= stores <= MAX_STORES:
        raise BadInput(f"a chain has 1 to {MAX_STORES} stores")
    if not 1 <= base_port <= 65536 - SIDE_DOOR_OFFSET - stores:
        raise BadInput(f"the ports from {base_port} on, and those 1000 higher, do not all exist")
    text = _SETTINGS.format(max_quantity=max_quantity) + "".join(
        _STORE.format(id=store, name=_name(store), port=base_port + store)
        for store in range(stores)
    )
    path = folder / "network.toml"
    parse_network(text.encode(), path)
    folder.mkdir(parents=True, exist_ok=True)
    try:
        with path.open("x", encoding="utf-8") as file:
            file.write(text)
    except FileExistsError:
        raise Refused(f"{path} exists already: edit it, or choose another folder") from None
    if not (folder / ".gitignore").exists():
        (folder / ".gitignore").write_text(_IGNORED)
    return Config(folder, "orders", "admin")


def _name(store: int) -> str:
    return _NAMES[store] if store < len(_NAMES) else f"Tienda {store}"
