"""A ledger's times, read by the store's clock as it is now, however that clock has been set.

While a machine is on, its uptime tells exactly how far the wall clock was moved. Across a reboot
only the ledger's order tells: a run of the machine cannot end after the next one began.
"""

from bisect import bisect_right
from operator import attrgetter
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from tiendas.model.records import Changed, ClockSet, Entry, Kept, Moved
from tiendas.model.values import Reservation

STEP_S = 0.1  # a smaller change of the wall clock is ignored
RUNS_COMPARED = 8  # reboots in a row with a clock that is behind, as with a flat battery


class Stretch(Struct, array_like=True):
    """Entries that were written under one setting of the clock."""

    first: int  # its position
    clock: ClockSet
    began: float
    ended: float
    continues: bool  # the machine has been on since the stretch before
    shift_s: float = 0.0  # from its clock to the present one


class _Run(NamedTuple):
    """The stretches between two reboots, timed by the last one's clock."""

    stretches: list[Stretch]
    steps_s: list[float]  # from each one's clock to that
    began: float
    ended: float


class Timeline(Struct, array_like=True):
    stretches: list[Stretch] = []

    def booted_at(self, clock: ClockSet) -> float | None:
        """As it is on record, unless the wall clock has been moved since."""
        known = self.stretches[-1].clock.booted_at if self.stretches else None
        return known if known is not None and abs(known - clock.booted_at) <= STEP_S else None

    def restart(self, clock: ClockSet, position: int, at: float) -> float:
        """As `set`, for a store that starts, perhaps after a reboot."""
        last, continues = self.stretches[-1] if self.stretches else None, False
        if last and clock.machine and clock.machine == last.clock.machine:
            continues = at - clock.booted_at >= last.ended - last.clock.booted_at - STEP_S
        if continues and self.booted_at(clock) is not None:
            return 0.0
        return self.set(clock, position, at, continues)

    def set(self, clock: ClockSet, position: int, at: float, continues: bool = True) -> float:
        """Begins a stretch. Returns how far that moves the times of the one before."""
        stretches = self.stretches
        stretches.append(Stretch(position, clock, at, at, continues and bool(stretches)))
        _align(_runs(stretches))
        return stretches[-2].shift_s if len(stretches) > 1 else 0.0

    def extend(self, at: float) -> None:
        if self.stretches:
            self.stretches[-1].ended = at

    def read(self, position: int, at: float) -> float:
        """A time that was written at that position."""
        stretches = self.stretches
        if not stretches or position >= stretches[-1].first:
            return at
        if index := bisect_right(stretches, position, key=attrgetter("first")):
            return at + stretches[index - 1].shift_s
        # Format 1 did not record its clocks, so all that is known is that it came first.
        return min(at, stretches[0].began + stretches[0].shift_s)

    def corrected(self, entry: Entry) -> Entry:
        at = self.read(entry.position, entry.at)
        if not (by_s := at - entry.at):
            return entry
        match record := entry.record:
            case Moved() if record.happened_at:
                record = replace(record, happened_at=record.happened_at + by_s)
            case Kept():
                record = replace(record, expires_at=record.expires_at + by_s)
            case Changed():
                moved = [postponed(each, by_s) for each in record.reservations]
                record = replace(record, reservations=moved)
        return replace(entry, at=at, record=record)


def postponed(reservation: Reservation, by_s: float) -> Reservation:
    return replace(reservation, expires_at=max(0.0, reservation.expires_at + by_s))


def _runs(stretches: list[Stretch]) -> list[_Run]:
    groups: list[list[Stretch]] = []
    for stretch in stretches:
        if not stretch.continues:
            groups.append([])
        groups[-1].append(stretch)
    runs = []
    for group in groups:
        steps_s = [group[-1].clock.booted_at - each.clock.booted_at for each in group]
        runs.append(_Run(group, steps_s, group[0].began + steps_s[0], group[-1].ended))
    return runs


def _align(runs: list[_Run]) -> None:
    """The present clock is trusted. Each earlier run is moved only if it cannot be right."""
    for index in reversed(range(len(runs))):
        run, shift_s = runs[index], 0.0
        if index + 1 < len(runs):
            earlier = runs[max(0, index - RUNS_COMPARED) : index]
            shift_s = _shift_of(run, earlier, runs[index + 1].stretches[0])
        for stretch, step_s in zip(run.stretches, run.steps_s, strict=True):
            stretch.shift_s = step_s + shift_s


def _shift_of(run: _Run, earlier: list[_Run], following: Stretch) -> float:
    limit, length_s = following.began + following.shift_s, run.ended - run.began
    for other in reversed(earlier):
        # Of two runs in the wrong order, the shorter had the wrong clock: people notice.
        if run.began < other.ended <= limit - length_s and length_s < other.ended - other.began:
            return other.ended - run.began
    if (needed_s := limit - run.ended) >= 0:
        return 0.0
    # It was ahead. An error of about that size that is on record also keeps the time spent off.
    known_s = [following.shift_s, *[-step_s for step_s in run.steps_s]]
    return max((each for each in known_s if 2 * needed_s <= each <= needed_s), default=needed_s)
