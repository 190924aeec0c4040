"""New lines for a reservation: all of them or none, and never less than has been handed over."""

from collections.abc import Mapping

from msgspec.structs import replace

from tiendas.model.values import (
    Amendment,
    Draws,
    Reservation,
    Status,
    drawn,
    draws_for,
    less,
    shelf_for,
)


def redrawn(old: Reservation, lines: dict[str, int], draws: Draws) -> Reservation:
    """Ready to be amended to these lines. The ones that it has keep their stock."""
    added = draws_for((name for name in lines if name not in old.lines), draws)
    return replace(old, draws=draws_for(old.lines, old.draws) | added)


def can_amend(old: Reservation, lines: dict[str, int], free: Mapping[str, int]) -> bool:
    if old.plan or lines == old.lines or less(old.handed, lines):
        return False
    more = less(drawn(lines, old.draws), drawn(old.lines, old.draws))
    return all(units <= free.get(key, 0) for key, units in more.items())


def amended(old: Reservation, lines: dict[str, int], sequence: int) -> Reservation:
    new = restated(old, lines, Amendment.of(old.amendment, old.lines, sequence))
    return new if new.remaining else replace(new, status=Status.CONFIRMED)


def restated(old: Reservation, lines: dict[str, int], amendment: Amendment) -> Reservation:
    """Also for an amendment that the store has forgotten. What was picked must be picked again."""
    if lines == old.lines:
        return replace(old, amendment=amendment)
    return replace(
        old,
        lines=lines,
        short=_still_short(old, less(lines, old.handed)),
        ready=False,
        repack=old.ready or old.repack,
        amendment=replace(amendment, before=old.lines),
    )


def _still_short(old: Reservation, remaining: dict[str, int]) -> dict[str, int]:
    """Missing units are still missing under another name for their stock, such as a variant's."""
    short = {
        name: min(units, remaining[name]) for name, units in old.short.items() if name in remaining
    }
    moved = drawn(less(old.short, short), old.draws)
    for name, added in less(remaining, old.remaining).items():
        if units := min(added, moved.get(shelf := shelf_for(name, old.draws) or "", 0)):
            short[name] = short.get(name, 0) + units
            moved[shelf] -= units
    return short
