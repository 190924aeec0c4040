"""Looks the storefront's products up in the chain's catalogue, with orders.key alone."""

from collections.abc import Iterable

from ecommerce.client.asynchronous import AsyncClient
from ecommerce.woocommerce.matching import key_of
from tiendas.model.products import Listing
from tiendas.protocol.products import PAGE_LISTINGS


async def look_up(client: AsyncClient, names: Iterable[str]) -> dict[str, Listing]:
    """With the products whose stock they draw on. The unknown are left out."""
    found = await _read(client, names)
    return found | await _read(client, {each.parent for each in found.values() if each.parent})


async def _read(client: AsyncClient, names: Iterable[str]) -> dict[str, Listing]:
    keys, found = list(filter(None, map(key_of, names))), dict[str, Listing]()
    for start in range(0, len(keys), PAGE_LISTINGS):
        found |= await client.products(keys[start : start + PAGE_LISTINGS])
    return found
