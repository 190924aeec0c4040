"""A network as cards, one for each setting, so that edits of different settings all hold."""

import re
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from tiendas.model.cards import Card, CardKind, next_card
from tiendas.model.errors import BadInput
from tiendas.settings.network import Network, Store, network_from

RING = "ring"  # the stores' ids, in order
_TRUE = b"true"
_OF_A_STORE = re.compile(r"store ([0-9]{1,4}) (\w+)")
_ADDED = re.compile(r"store ([0-9]{1,4}) added at (.+)")

Bodies = dict[str, bytes]  # by key


class Assembled(NamedTuple):
    network: Network
    clashes: list[str]


def store_key(store: int, field: str) -> str:
    return f"store {store} {field}"


def bodies_of(network: Network) -> Bodies:
    settings = msgspec.to_builtins(network)
    stores = settings.pop("stores")
    settings[RING] = [store["id"] for store in stores]
    for store in stores:
        settings |= {store_key(store["id"], field): value for field, value in store.items()}
    return {key: msgspec.json.encode(value) for key, value in settings.items()}


def live_bodies(cards: Mapping[str, Card]) -> Bodies:
    return {key: card.body for key, card in cards.items() if card.body}


def ids_in(cards: Mapping[str, Card]) -> set[int]:
    return {int(found[1]) for found in map(_OF_A_STORE.fullmatch, cards) if found}


def is_retirement(key: str, body: bytes | None) -> bool:
    return key.endswith(" retired") and body == _TRUE


def found_card(kind: CardKind, key: str, body: bytes, utc: float) -> Card:
    """For what a file says and no card does. It loses to any edit."""
    return Card(kind, key, 2 * is_retirement(key, body), 0, max(0, int(utc * 1000)), body)


def edited_cards(held: Mapping[str, Card], changes: Bodies, utc: float) -> list[Card]:
    """A retirement starts a new life, so that no edit undoes it."""
    added = {
        f"{key.removesuffix('address')}added at {msgspec.json.decode(body)}": _TRUE
        for key, body in changes.items()
        if key.endswith(" address") and key not in held
    }
    cards = [
        next_card(held.get(key), CardKind.NETWORK, key, body, utc)
        for key, body in (changes | added).items()
        if not (key in held and is_retirement(key, held[key].body))
    ]
    return [replace(it, life=2) if is_retirement(it.key, it.body) else it for it in cards if it]


def assemble(bodies: Bodies) -> Assembled:
    """Of stores that cannot both be, the one with the higher id is left out."""
    settings: dict[str, Any] = {}
    stores: defaultdict[int, dict[str, Any]] = defaultdict(dict)
    try:
        for key, body in bodies.items():
            if (found := _OF_A_STORE.fullmatch(key)) and found[2] in Store.__struct_fields__:
                stores[int(found[1])][found[2]] = msgspec.json.decode(body)
            elif key in Network.__struct_fields__:
                settings[key] = msgspec.json.decode(body)
        ring = msgspec.json.decode(bodies.get(RING, b"[]"), type=list[int])
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise BadInput(f"a setting of the chain cannot be read: {error}") from None
    order = [store for store in dict.fromkeys([*ring, *sorted(stores)]) if store in stores]

    def having(ids: set[int]) -> Network:
        return network_from(settings | {"stores": [stores[each] for each in order if each in ids]})

    with suppress(BadInput):
        return Assembled(having(set(stores)), [])
    kept: set[int] = set()
    clashes = []
    for store in sorted(stores, key=lambda each: (stores[each].get("retired") is True, each)):
        try:
            having(kept | {store})
            kept.add(store)
        except BadInput as error:
            clashes.append(
                f"Store {store} is left out of the ring: {error}. "
                "Write it into network.toml again, with an address of its own."
            )
    return Assembled(having(kept), clashes)


def network_clashes(cards: Mapping[str, Card]) -> list[str]:
    network, clashes = assemble(live_bodies(cards))
    in_use = {store.address for store in network.stores}
    for found in filter(None, map(_ADDED.fullmatch, sorted(cards))):
        address = cards.get(store_key(int(found[1]), "address"))
        if address and address.edits == 1 and found[2] not in in_use:
            clashes.append(
                f"Two stores were given the id {found[1]} while the chain was cut, and the one at "
                f"{found[2]} is not in the ring. Invite it again, and join it into a new folder."
            )
    return clashes


def as_seen_by(own: Network, cards: Mapping[str, Card]) -> Network:
    """For an ecommerce. It may reach a store by another way, until the chain moves that store."""
    bodies = bodies_of(own)
    for key, card in cards.items():
        own_way = key.endswith((" address", " side_port")) and not card.edits and key in bodies
        if card.body and not own_way and not is_retirement(key, bodies.get(key)):
            bodies[key] = card.body
    return assemble(bodies).network
