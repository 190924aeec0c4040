"""New lines for a reservation: all of them or none, and never less than has been handed over."""

from collections.abc import Mapping

from msgspec.structs import replace

from tiendas.model.values import Amendment, Reservation, Status, less


def can_amend(old: Reservation, lines: dict[str, int], free: Mapping[str, int]) -> bool:
    if old.plan or lines == old.lines or less(old.handed, lines):
        return False
    return all(units <= free.get(key, 0) for key, units in less(lines, old.lines).items())


def amended(old: Reservation, lines: dict[str, int], sequence: int) -> Reservation:
    new = restated(old, lines, Amendment.of(old.amendment, old.lines, sequence))
    return new if new.remaining else replace(new, status=Status.CONFIRMED)


def restated(old: Reservation, lines: dict[str, int], amendment: Amendment) -> Reservation:
    """Also for an amendment that the store has forgotten. What was picked must be picked again."""
    if lines == old.lines:
        return replace(old, amendment=amendment)
    remaining = less(lines, old.handed)
    return replace(
        old,
        lines=lines,
        short={key: min(old.short[key], remaining[key]) for key in old.short if key in remaining},
        ready=False,
        repack=old.ready or old.repack,
        amendment=replace(amendment, before=old.lines),
    )
