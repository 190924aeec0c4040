"""Sales over time, summed from ledger entries as they come. Its size does not grow. No I/O."""

from collections.abc import Iterable
from datetime import timedelta
from itertools import pairwise
from typing import Literal, NamedTuple

from tiendas.model.days import Days
from tiendas.model.records import Changed, Entry, Kept, Moved, Record, Why
from tiendas.model.values import Status

SpanName = Literal["5m", "hour", "day", "week"]  # each ends now
CalendarSpan = Literal["today", "days"]  # from the chain's midnight, today or six days ago


class Span(NamedTuple):
    step_s: int
    steps: int


SPANS: dict[SpanName, Span] = {
    "5m": Span(5, 60),
    "hour": Span(60, 60),
    "day": Span(1800, 48),
    "week": Span(3 * 3600, 56),
}
QUARTER_HOURS = Span(900, 8 * 96)  # in every time zone, midnight falls on one
LONGEST_S = QUARTER_HOURS.step_s * QUARTER_HOURS.steps


class SalesTotal(NamedTuple):
    """Units that left with a customer. Returns are not taken off."""

    counter: int = 0
    web: int = 0


def sold_in(record: Record) -> SalesTotal:
    match record:
        case Moved(why=Why.SALE):
            return SalesTotal(counter=-sum(record.changes.values()))
        case Kept(status=Status.CONFIRMED):
            return SalesTotal(web=sum(record.baskets.units))
        case Changed():
            return SalesTotal(web=sum(record.taken.values()))
    return SalesTotal()


class Sales:
    """Of one store. One thread adds, and any may read."""

    def __init__(self) -> None:
        self._sums: dict[Span, dict[int, SalesTotal]] = {
            span: {} for span in (*SPANS.values(), QUARTER_HOURS)
        }

    def add(self, entry: Entry) -> None:
        sold = sold_in(entry.record)
        for span, sums in self._sums.items() if any(sold) else ():
            step = int(entry.at // span.step_s)
            sums[step] = _sum([sums.get(step, SalesTotal()), sold])
            if len(sums) > 2 * span.steps:
                del sums[next(iter(sums))]

    def during(self, span: Span, step: int) -> SalesTotal:
        return self._sums[span].get(step, SalesTotal())


def series(stores: list[Sales], span: Span, now: float) -> dict[int, SalesTotal]:
    """By the time at which each step starts, oldest first."""
    last = int(now // span.step_s)
    return {
        step * span.step_s: _sum(sales.during(span, step) for sales in stores)
        for step in range(last - span.steps + 1, last + 1)
    }


def calendar_series(
    stores: list[Sales], span: CalendarSpan, days: Days, now: float
) -> dict[int, SalesTotal]:
    """Today by half hours, or the last seven days one by one."""
    edges = [int(days.start(days.of(now) + timedelta(each))) for each in range(-6, 2)]
    if span == "today":
        edges = [*range(edges[-2], edges[-1], 1800), edges[-1]]
    step_s = QUARTER_HOURS.step_s
    return {
        start: _sum(
            sales.during(QUARTER_HOURS, step)
            for sales in stores
            for step in range(start // step_s, end // step_s)
        )
        for start, end in pairwise(edges)
    }


def _sum(parts: Iterable[SalesTotal]) -> SalesTotal:
    return SalesTotal(*map(sum, zip(*parts, strict=True)))
