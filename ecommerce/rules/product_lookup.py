"""Questions about the catalogue, which any one store can answer."""

from collections.abc import Mapping

from msgspec.structs import replace

from ecommerce.rules.context import StepContext
from ecommerce.rules.procedures import Procedure, insist, read_levels
from ecommerce.rules.store_health import StoreHealth
from tiendas.model.errors import Facts, NoAnswer
from tiendas.model.products import Found, Listing
from tiendas.protocol import products as messages


def look_up(
    _: StepContext, health: StoreHealth, keys: Mapping[str, str]
) -> Procedure[dict[str, Listing]]:
    store = yield from _any_store(health)
    question = messages.LookUpProducts(list(keys.values()))
    known = (yield from insist(store, question, messages.KnownProducts))[1].listings
    return {name: known[key] for name, key in keys.items() if key in known}


def search(_: StepContext, health: StoreHealth, words: str, most: int) -> Procedure[Found]:
    store = yield from _any_store(health)
    question, pages = messages.FindProducts(words, 0, most), []
    while True:
        pages.append(page := (yield from insist(store, question, messages.Matches))[1])
        if page.next is None:
            return messages.joined(pages, 0, most)
        question = replace(question, start=page.next)


def own_limits(_: StepContext, health: StoreHealth) -> Procedure[dict[str, int]]:
    store = yield from _any_store(health)
    return (yield from insist(store, messages.ReadLimits(), messages.OwnLimits))[1].limits


def _any_store(health: StoreHealth) -> Procedure[int]:
    if answers := (yield from read_levels(health, [])):
        return next(iter(answers))
    raise NoAnswer(
        "no store answered, so the catalogue is out of reach", facts=Facts(stores=health.open_ring)
    )
