"""A count says what was on the shelf at one moment. What has moved since then still applies."""

from collections.abc import Container, Iterable, Mapping
from datetime import UTC, datetime
from typing import NamedTuple

from tiendas.model.errors import Facts, ReasonCode, Refused
from tiendas.model.records import Entry, Moved, Why, happened_at, movements

UNDATED_S = 24 * 3600  # how old a count might be that does not say when it was taken
# A count moves no goods. Opening stock and a found unit were on the shelf already.
_SEEN_BY_ANY_COUNT = (Why.COUNT, Why.OPENING, Why.FOUND)


class Moments(NamedTuple):
    """When some products were counted, by the store's clock."""

    products: Container[str]
    at: float
    earlier_s: Mapping[str, float]  # for the lines that were counted before that
    undated: bool = False  # then nothing may have moved for a day

    @property
    def start(self) -> float:
        """Entries after this time bear on the count."""
        return self.at - (UNDATED_S if self.undated else max(self.earlier_s.values(), default=0))


def follow(count: Moments, entries: Iterable[Entry], moves: dict[str, int]) -> None:
    """Adds to `moves` what these entries moved after each product was counted, in any order."""
    counted, earlier_s, start = count.products, count.earlier_s.get, count.start
    for entry in entries:
        record, at = entry.record, happened_at(entry)
        if at <= start or (isinstance(record, Moved) and record.why in _SEEN_BY_ANY_COUNT):
            continue
        baskets, sign = movements(record)
        for lines in baskets:
            for product, units in lines.items():
                if product in counted and units:
                    if count.undated:
                        raise _needs_a_time(entry, product, sign * units)
                    if at > count.at - earlier_s(product, 0):
                        moves[product] = moves.get(product, 0) + sign * units


def _needs_a_time(entry: Entry, product: str, change: int) -> Refused:
    what = entry.record.why if isinstance(entry.record, Moved) else "movement"
    when = f"{datetime.fromtimestamp(entry.at, UTC):%Y-%m-%d %H:%M:%S} UTC"
    return Refused(
        f"a {what} changed {product} by {change:+} at {when}. Say when the count was taken, so "
        "that it comes before or after: --at 09:30, --at 20m or --at now",
        ReasonCode.COUNT_NEEDS_TIME,
        Facts(lines={product: change}),
    )
