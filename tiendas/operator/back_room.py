"""Back-office work at one store: deliveries, counts, and what is known about a product."""

import time

from msgspec import Struct
from msgspec.structs import replace

from tiendas.model.errors import BadInput, Refused
from tiendas.model.ids import clean_id, product_key
from tiendas.model.limits import MAX_TEXT_CHARS
from tiendas.model.lines import Typed
from tiendas.model.records import Stamp
from tiendas.operator.chain import Chain
from tiendas.operator.side_doors import SLOW_ANSWER_S, stamp
from tiendas.protocol import commands
from tiendas.stock import counts
from tiendas.stock.ledger import in_parts
from tiendas.stock.shelf import MAX_COUNT_AGE_S
from tiendas.tables.pairs import stock_table
from tiendas.tables.stock import StockTable


class Booked(Struct, frozen=True):
    store: int
    products: int
    units: int
    levels: dict[str, tuple[int, int]]  # units on hand before and after, where they differ
    ref: str
    superseded: list[str] = []  # products that a later count has settled
    short: list[str] = []  # orders that can no longer be filled
    replayed: bool = False


def receive(
    chain: Chain,
    store: int,
    lines: Typed | StockTable,
    by: Stamp,
    *,
    dry_run: bool = False,
    rows_skipped: bool = False,
) -> Booked:
    table = lines if isinstance(lines, StockTable) else _some(lines, least=1)
    if not dry_run:
        kind = commands.ReceiveGoodRows if rows_skipped else commands.Receive
        delivery = kind(table.quantities, _description(table))
        return _booked(store, table, by, *chain.write(store, delivery, by, commands.Adjusted))
    had = {row.key: row.on_hand for row in chain.stock(store, list(table.quantities))}
    levels = {
        key: (had.get(key, 0), had.get(key, 0) + units)
        for key, units in table.quantities.items()
        if units
    }
    return _booked(store, table, by, commands.Adjusted(levels), _is_used(chain, store, by.ref))


def count(
    chain: Chain,
    store: int,
    lines: Typed | StockTable,
    by: Stamp,
    *,
    taken_at: float | None = None,
    dry_run: bool = False,
) -> Booked:
    """`taken_at` is by this machine's `time.time()`. What has moved since then still applies.

    Without it the store refuses, if any of these products has moved in the last day.
    """
    table = lines if isinstance(lines, StockTable) else _some(lines, least=0)
    age_s = None if taken_at is None else time.time() - taken_at
    if age_s is not None and not 0 <= age_s <= MAX_COUNT_AGE_S:
        raise BadInput("a count must have been taken in the last 31 days, and not in the future")
    action = commands.Count(table.quantities, age_s, _description(table), dry_run)
    action = replace(action, since=_read_since(chain, store, action))
    if not dry_run:
        return _booked(store, table, by, *chain.write(store, action, by, commands.Adjusted))
    if _is_used(chain, store, by.ref):
        return _booked(store, table, by, commands.Adjusted({}), replayed=True)
    return _booked(store, table, by, _try_count(chain, store, action), replayed=False)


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


def _read_since(chain: Chain, store: int, action: commands.Count) -> commands.Since:
    """Also fixes the count's time on the store's clock, as a long count takes a while to send."""
    status = chain.read(store, commands.ReadStatus(), commands.StoreStatus)
    since = commands.Since(status.at - (action.age_s or 0))
    start = counts.start_of(action, since)
    alone = next(iter(action.counted)) if len(action.counted) == 1 else ""
    entries = chain.ledger(store, alone, status.at - start + SLOW_ANSWER_S)
    later = (each for each in entries if each.at > start and each.position <= status.position)
    try:
        return replace(counts.follow(action, since, later), position=status.position)
    except Refused:  # for the store to say, unless it knows the ref
        return since


def _try_count(chain: Chain, store: int, action: commands.Count) -> commands.Adjusted:
    """In parts, so that a dry run holds up no sale."""
    assert action.since
    found, moves, superseded = commands.Adjusted({}), action.since.moves, {*action.since.superseded}
    for part in in_parts(action.counted):
        since = replace(
            action.since,
            moves={key: moves[key] for key in part.keys() & moves.keys()},
            superseded=list(part.keys() & superseded),
        )
        trial = commands.Count(part, action.age_s, dry_run=True, since=since)
        outcome, _ = chain.write(store, trial, stamp(), commands.Adjusted)
        found.levels.update(outcome.levels)
        found.superseded.extend(outcome.superseded)
    return found


def _some(lines: Typed, least: int) -> StockTable:
    table = stock_table(lines, least)
    if not table.quantities:
        raise BadInput("name some products, as in A=2 B=1")
    return table


def _description(table: StockTable) -> commands.Describe:
    return commands.Describe(table.labels, table.names, table.safety)


def _is_used(chain: Chain, store: int, ref: str) -> bool:
    return any(entry.stamp.ref == ref for entry in chain.ledger(store, ref))


def _booked(
    store: int, table: StockTable, by: Stamp, outcome: commands.Adjusted, replayed: bool
) -> Booked:
    size = len(table.quantities), sum(table.quantities.values())
    return Booked(store, *size, outcome.levels, by.ref, outcome.superseded, outcome.short, replayed)
