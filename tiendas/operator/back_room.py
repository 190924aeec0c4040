"""Back-office work at one store: deliveries, counts, write-offs and products."""

import time
from collections.abc import Mapping
from typing import TypeVar

from msgspec import Struct
from msgspec.structs import replace

from tiendas.model.errors import BadInput, Refused
from tiendas.model.ids import clean_id, product_key
from tiendas.model.limits import MAX_HOLD_S, MAX_TEXT_CHARS
from tiendas.model.lines import Typed, check_basket
from tiendas.model.products import renamed
from tiendas.model.records import ClockSet, Stamp
from tiendas.model.values import Draws, drawn, shelf_for, tag_of
from tiendas.operator import products, uploads
from tiendas.operator.chain import Chain
from tiendas.operator.side_doors import SLOW_ANSWER_S
from tiendas.protocol import commands
from tiendas.protocol.status import ReadStatus, StoreStatus
from tiendas.stock import counts
from tiendas.stock.shelf import MAX_COUNT_AGE_S
from tiendas.tables.pairs import stock_table
from tiendas.tables.stock import StockTable

T = TypeVar("T")

_COUNT_AGE = "a count must have been taken in the last 31 days"


class Booked(Struct, frozen=True):
    store: int
    products: int
    units: int
    levels: dict[str, tuple[int, int]]  # units on hand before and after, where they differ
    ref: str
    superseded: list[str] = []  # products that a later count has settled
    short: list[str] = []  # orders that can no longer be filled
    replayed: bool = False
    new: list[str] = []  # products that the chain did not have


def receive(
    chain: Chain,
    store: int,
    lines: Typed | StockTable,
    by: Stamp,
    *,
    arrived_at: float | None = None,
    dry_run: bool = False,
    rows_skipped: bool = False,
    confirmed: bool = False,
) -> Booked:
    """`arrived_at` is by this machine's `time.time()`. A count since then has seen the goods.

    A quantity far beyond what the store has ever held is refused, unless it is `confirmed`.
    """
    table = lines if isinstance(lines, StockTable) else _some(lines, least=1)
    age_s = _age_s(arrived_at, MAX_HOLD_S, "a delivery must have arrived in the last 366 days")
    kind = commands.ReceiveGoodRows if rows_skipped else commands.Receive
    delivery = kind(table.quantities, _description(table), age_s, confirmed, dry_run)
    return _booked(chain, store, table, by, *uploads.send(chain, store, delivery, by))


def count(
    chain: Chain,
    store: int,
    lines: Typed | StockTable,
    by: Stamp,
    *,
    taken_at: float | Mapping[str, float] | None = None,
    dry_run: bool = False,
    confirmed: bool = False,
) -> Booked:
    """`taken_at` is by this machine's `time.time()`, for all lines or for each product.

    What has moved since then still applies. Without it the store refuses, if any of these
    products has moved in the last day.
    """
    table = lines if isinstance(lines, StockTable) else _some(lines, least=0)
    earlier_s = {}
    if isinstance(taken_at, Mapping):
        times = {product_key(product): at for product, at in taken_at.items()}
        if times.keys() != table.quantities.keys():
            raise BadInput("give the time of every line of the count, and of no other")
        _age_s(min(times.values()), MAX_COUNT_AGE_S, _COUNT_AGE)
        taken_at = max(times.values())
        earlier_s = {key: taken_at - at for key, at in times.items() if at < taken_at}
    age_s = _age_s(taken_at, MAX_COUNT_AGE_S, _COUNT_AGE)
    action = commands.Count(
        table.quantities, age_s, _description(table), dry_run, None, earlier_s, confirmed
    )
    by_shelf = action
    if not uploads.is_used(chain, store, by.ref):
        by_shelf = _by_shelf(action, products.draws(chain, store, action.counted))
        since = _read_since(chain, store, by_shelf, taken_at)
        action, by_shelf = replace(action, since=since), replace(by_shelf, since=since)
    return _booked(chain, store, table, by, *uploads.send(chain, store, action, by, by_shelf))


def write_off(
    chain: Chain, store: int, lines: Typed, by: Stamp, *, damaged: bool = False
) -> Booked:
    """Takes units off the shelf for good, or with `damaged` those that were set apart."""
    table = StockTable(check_basket(lines))
    action = commands.WriteOff(table.quantities, damaged)
    return _booked(chain, store, table, by, *chain.write(store, action, by, commands.Adjusted))


def describe(
    chain: Chain,
    store: int,
    product: str,
    by: Stamp,
    *,
    name: str | None = None,
    safety: int | None = None,
) -> None:
    """Sets a product's name, its safety stock (units that the web cannot take), or both."""
    if name is None and safety is None:
        raise BadInput("give a name (--name), a safety stock (--safety), or both")
    key, table = product_key(product), stock_table({product: safety or 0}, least=0)
    if name is not None:
        table.names[key] = name.strip() and clean_id(name, "name", MAX_TEXT_CHARS)
    if safety is not None:
        table.safety[key] = table.quantities[key]
    chain.write(store, _description(table), by, commands.Done)


def _by_shelf(count: commands.Count, draws: Draws) -> commands.Count:
    """The counts of one product's names and variants add up."""

    def moved(table: dict[str, T]) -> dict[str, T]:
        return {shelf_for(name, draws) or name: value for name, value in table.items()}

    if not draws:
        return count
    names = {name: text for name, text in count.describe.names.items() if name not in draws}
    describe = commands.Describe(count.describe.labels, names, moved(count.describe.safety))
    counted = drawn(count.counted, draws)
    return replace(count, counted=counted, describe=describe, earlier_s=moved(count.earlier_s))


def _age_s(moment: float | None, most_s: float, rule: str) -> float | None:
    age_s = None if moment is None else time.time() - moment
    if age_s is not None and not 0 <= age_s <= most_s:
        raise BadInput(f"{rule}, and not in the future")
    return age_s


def _read_since(
    chain: Chain, store: int, action: commands.Count, taken_at: float | None
) -> commands.Since:
    """Also fixes the count's time on the store's clock, as a long count takes a while to send."""
    alone = next(iter(action.counted)) if len(action.counted) == 1 else ""
    while True:
        age_s = 0 if taken_at is None else max(0, time.time() - taken_at)
        status = chain.read(store, ReadStatus(), StoreStatus)
        since = commands.Since(status.at - age_s, status.position, {})
        moments = counts.Moments(
            action.counted, since.counted_at, action.earlier_s, undated=taken_at is None
        )
        entries = chain.ledger(store, alone, status.at - moments.start + SLOW_ANSWER_S)
        try:
            counts.follow(
                moments, (e for e in entries if e.position <= since.position), since.moves
            )
        except Refused as refusal:
            raise chain.refusal(store, commands.Failure.of(refusal)) from None
        later = chain.ledger(store, tag_of(ClockSet), after=since.position)
        if not any(isinstance(entry.record, ClockSet) for entry in later):
            return since


def _some(lines: Typed, least: int) -> StockTable:
    table = stock_table(lines, least)
    if not table.quantities:
        raise BadInput("name some products, as in A=2 B=1")
    return table


def _description(table: StockTable) -> commands.Describe:
    return commands.Describe(table.labels, table.names, table.safety)


def _booked(
    chain: Chain,
    store: int,
    table: StockTable,
    by: Stamp,
    outcome: commands.Adjusted,
    replayed: bool,
) -> Booked:
    size = len(table.quantities), sum(table.quantities.values())
    ids = chain.present_ids(store)
    levels, superseded = (
        renamed(outcome.levels, ids),
        [ids.get(it, it) for it in outcome.superseded],
    )
    new = [table.labels.get(key, key) for key in outcome.new]
    return Booked(store, *size, levels, by.ref, superseded, outcome.short, replayed, new)
