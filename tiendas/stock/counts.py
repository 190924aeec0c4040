"""A count says what was on the shelf at one moment. What has moved since then still applies."""

from collections.abc import Iterable
from datetime import UTC, datetime

from msgspec.structs import replace

from tiendas.model.errors import Facts, ReasonCode, Refused
from tiendas.model.records import Entry, Moved, Why, movements
from tiendas.protocol.commands import Count, Since

UNDATED_S = 24 * 3600  # how old a count might be that does not say when it was taken


def start_of(count: Count, since: Since) -> float:
    """Entries after this time bear on the count."""
    return since.counted_at - (UNDATED_S if count.age_s is None else 0)


def follow(count: Count, since: Since, entries: Iterable[Entry]) -> Since:
    """Adds these entries, in any order, to what is known. An undated count allows no movement."""
    counted, undated = count.counted, count.age_s is None
    moves, superseded = dict(since.moves), set(since.superseded)
    for entry in entries:
        record = entry.record
        if isinstance(record, Moved) and record.why is Why.COUNT:
            if record.counted_at > since.counted_at and not undated:
                superseded.update(record.changes.keys() & counted.keys())
        # Opening stock and a found unit were on the shelf already, so the count saw them.
        elif not (isinstance(record, Moved) and record.why in (Why.OPENING, Why.FOUND)):
            baskets, sign = movements(record)
            for lines in baskets:
                for product, units in lines.items():
                    if product in counted and units:
                        if undated:
                            raise _needs_a_time(entry, product, sign * units)
                        moves[product] = moves.get(product, 0) + sign * units
    return replace(since, moves=moves, superseded=sorted(superseded))


def _needs_a_time(entry: Entry, product: str, change: int) -> Refused:
    what = entry.record.why if isinstance(entry.record, Moved) else "movement"
    when = f"{datetime.fromtimestamp(entry.at, UTC):%Y-%m-%d %H:%M:%S} UTC"
    return Refused(
        f"a {what} changed {product} by {change:+} at {when}. Say when the count was taken, so "
        "that it comes before or after: --at 09:30, --at 20m or --at now",
        ReasonCode.COUNT_NEEDS_TIME,
        Facts(lines={product: change}),
    )
