"""What a store that has lost data leaves for people to do, and vouching for its stock."""

import shlex
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from tiendas.model.ids import clean_id
from tiendas.model.records import Stamp
from tiendas.operator.chain import Chain
from tiendas.protocol.commands import Vouch, Vouching
from tiendas.protocol.status import StoreStatus


class Doubt(NamedTuple):
    check: str
    what: str  # in a few words
    remedy: str
    closes_web: bool = False


def doubts(store: int, status: StoreStatus) -> Iterator[Doubt]:
    """`status`, `doctor` and `audit` all tell these."""
    found = status.doubts
    for channel in status.awaiting:
        name = shlex.quote(channel)
        yield Doubt(
            "frozen",
            f"waits for the orders of channel {channel}",
            f"It lost data. Start that web shop, or run `ecommerce reconcile --channel {name}` "
            f"where its journal is. If it is gone for good: `tiendas vouch --id {store} "
            f"--without {name}`",
            closes_web=True,
        )
    if found.uncounted is not None:
        how_many = f"{found.uncounted:,}" if found.uncounted else "all that it had"
        yield Doubt(
            "uncounted",
            f"products that await a count: {how_many}",
            f"It lost data, so they are off the web. Run `tiendas count --id {store}`, and "
            f"`tiendas vouch --id {store}` for those that you know to be right",
            closes_web=True,
        )
    if status.full:
        remedy = "It takes web orders again when some are collected, cancelled or expired"
        yield Doubt("full", status.full, remedy, closes_web=True)
    if found.unknown:
        yield Doubt(
            "unknown",
            f"unknown orders to settle: {found.unknown:,}",
            f"They may have been collected. `tiendas picklist --id {store} --all` lists them, and "
            "`ecommerce settle` records what became of each",
        )
    for again, first in found.doubled.items():
        yield Doubt(
            "doubled",
            f"transfer {again} may be doubled",
            f"It has the goods of {first}, which was sent before the store lost data. If they left "
            f"only once, run `tiendas transfer cancel --id {store} {again}`",
        )


def uncounted(chain: Chain, store: int) -> list[str]:
    return [row.product for row in chain.stock(store) if row.uncounted]


def vouch(chain: Chain, store: int, by: Stamp, without: Sequence[str] = ()) -> Vouching:
    """Puts back on the web what has not been counted; or stops waiting for those channels."""
    channels = [clean_id(channel, "channel") for channel in without]
    return chain.write(store, Vouch(channels), by, Vouching)[0]
