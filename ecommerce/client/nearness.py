"""Ranks the stores by how near they are to a customer."""

from collections.abc import Sequence
from math import cos, inf, radians, sin

import msgspec

from tiendas.model.errors import BadInput
from tiendas.settings.network import Location, Network


def nearest_first(network: Network, near: Sequence[float] | str) -> tuple[int, ...]:
    """Stores with no location come last, in ring order."""
    given = [each.strip() for each in near.split(",")] if isinstance(near, str) else near
    try:
        here = msgspec.convert(given, Location, strict=False)
    except msgspec.ValidationError:
        raise BadInput(
            "near must be a latitude (-90 to 90) and a longitude (-180 to 180), with decimal "
            "points, as in 40.42,-3.70"
        ) from None
    stores = network.active
    if not any(store.location for store in stores):
        raise BadInput(
            "no store has a location, so none is nearest: in network.toml, give each "
            "a line such as location = [40.42, -3.70]"
        )
    stores.sort(key=lambda store: _haversine(here, store.location) if store.location else inf)
    return tuple(store.id for store in stores)


def _haversine(one: tuple[float, float], other: tuple[float, float]) -> float:
    """It grows with the distance over the globe, which is all that a ranking needs."""
    lat_a, lon_a, lat_b, lon_b = map(radians, (*one, *other))
    return sin((lat_b - lat_a) / 2) ** 2 + cos(lat_a) * cos(lat_b) * sin((lon_b - lon_a) / 2) ** 2
