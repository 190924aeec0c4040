"""network.toml: the stores in ring order, and the chain's settings."""

import hashlib
from ipaddress import IPv4Address
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from tiendas.model import limits
from tiendas.model.durations import parse_duration
from tiendas.model.errors import BadInput
from tiendas.model.ids import clean_id
from tiendas.model.values import StoreId
from tiendas.protocol.peers import Address, Peer, side_door
from tiendas.settings.toml import as_text, parse_toml, read_bounded

SIDE_DOOR_OFFSET = 1000
CARDS_FILE = Path("data", "network.cards")  # in a folder that has been part of a chain
WRITTEN_ANEW = "A store that runs on this folder writes it anew, and so does `tiendas join`"

Pickup = Literal["now", "later", "simulated"]
Location = tuple[Annotated[float, Meta(ge=-90, le=90)], Annotated[float, Meta(ge=-180, le=180)]]


class UnknownStore(BadInput):
    """The chain may have it, if this machine has yet to hear."""


def parse_address(text: str, whose: str) -> Address:
    host, _, port = text.strip().rpartition(":")
    try:
        ip = IPv4Address("127.0.0.1" if host == "localhost" else host)
        if not 0 < int(port) < 65536 or ip.is_unspecified or ip.is_multicast:
            raise ValueError
    except ValueError:
        raise BadInput(
            f"{whose}: {text!r} is not an IPv4 address and a port, such as 10.8.0.1:9000"
        ) from None
    return str(ip), int(port)


class Store(Struct, frozen=True, forbid_unknown_fields=True):
    id: StoreId
    address: str
    name: str = ""
    side_port: Annotated[int, Meta(ge=1, le=65535)] | None = None
    paused: bool = False  # it trades at the counter, and takes no ecommerce orders
    retired: bool = False  # gone for good; it stays listed so that its id is never reused
    location: Location | None = None  # latitude and longitude

    @property
    def title(self) -> str:
        return f"store {self.id} ({self.name})" if self.name else f"store {self.id}"

    @property
    def network_address(self) -> Address:
        return parse_address(self.address, self.title)

    @property
    def side_address(self) -> Address:
        host, port = self.network_address
        return host, self.side_port or port + SIDE_DOOR_OFFSET


class Network(Struct, frozen=True, forbid_unknown_fields=True):
    stores: Annotated[tuple[Store, ...], Meta(min_length=1, max_length=limits.MAX_STORES)]
    max_quantity: Annotated[int, Meta(ge=1, le=limits.MAX_UNITS)] = 256
    pickup: Pickup = "now"
    hold: str = "48h"  # how long a reservation waits for its pickup
    checkout_hold: str = "15m"  # how long an unpaid checkout is held
    timezone: str = ""  # of the chain's days, as in "Europe/Madrid"; empty for each machine's own

    @property
    def active(self) -> list[Store]:
        return [store for store in self.stores if not store.retired]

    @property
    def addresses(self) -> dict[Peer, Address]:
        return {store.id: store.network_address for store in self.active}

    @property
    def side_addresses(self) -> dict[Peer, Address]:
        return {side_door(store.id): store.side_address for store in self.active}

    @property
    def names(self) -> dict[int, str]:
        return {store.id: store.name for store in self.stores}

    @property
    def on_loopback(self) -> bool:
        return all(host.startswith("127.") for host, _ in self.addresses.values())

    @property
    def digest(self) -> str:
        """The same for two files that mean the same."""
        return hashlib.blake2s(msgspec.json.encode(self), digest_size=6).hexdigest()

    def store(self, store_id: int, *, retired_too: bool = False) -> Store:
        found = next((store for store in self.stores if store.id == store_id), None)
        if found is None:
            ids = ", ".join(str(store.id) for store in self.active)
            raise UnknownStore(f"network.toml has no store {store_id}; its stores are {ids}")
        if found.retired and not retired_too:
            raise BadInput(f"{found.title} is retired")
        return found


def read_network(path: Path) -> Network:
    try:
        data = read_bounded(path)
    except FileNotFoundError:
        if (path.parent / CARDS_FILE).exists():
            raise BadInput(f"{path} does not exist. {WRITTEN_ANEW}") from None
        raise BadInput(
            f"{path} does not exist. Point --config (or TIENDAS_CONFIG) at your chain's folder, "
            f"or make one: tiendas init {path.parent} --stores 4"
        ) from None
    except OSError as error:
        raise BadInput(f"cannot read {path}: {error.strerror}") from None
    return parse_network(data, path)


def parse_network(data: bytes, path: Path) -> Network:
    settings = parse_toml(as_text(data, path), path)
    try:
        return network_from(settings)
    except BadInput as error:
        raise BadInput(f"{path}: {error}") from None


def network_from(settings: dict[str, Any]) -> Network:
    try:
        network = msgspec.convert(settings, Network)
    except msgspec.ValidationError as error:
        raise BadInput(error) from None
    _check(network)
    return network


def _check(network: Network) -> None:
    parse_duration(network.hold, "hold")
    parse_duration(network.checkout_hold, "checkout_hold")
    ids = [store.id for store in network.stores]
    for store in network.stores:
        if store.name:
            clean_id(store.name, f"name of store {store.id}", 60)
        if ids.count(store.id) > 1:
            raise BadInput(f"two stores have the id {store.id}")
    users: dict[Address, Store] = {}
    for store in network.active:
        for host, port in (store.network_address, store.side_address):
            if port > 65535:
                raise BadInput(f"{store.title}: its side door would be on port {port}")
            if other := users.get((host, port)):
                raise BadInput(f"{other.title} and {store.title} both use {host}:{port}")
            users[host, port] = store
    if not users:
        raise BadInput("every store is retired")
