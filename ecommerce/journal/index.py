"""Finds an order id's decision, at 9 bytes an order.

A B-tree of random ids costs a page write for each order. So the newest ids are in a dictionary,
and older ones in sorted runs, each written once and searched a batch at a time. An entry is one
number, which sorts far faster than a pair: 40 bits of the id's hash, then the decision's last 24.
"""

from collections.abc import Iterator
from itertools import repeat
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

RUN_IDS = 32_768
LOTS = 2**24

_ENTRY = np.dtype("<u8")
_LOT_BITS = np.uint64(LOTS - 1)


class HashRun(NamedTuple):
    through: int  # the last decision that it covers
    entries: NDArray[np.uint64]

    @classmethod
    def from_bytes(cls, through: int, entries: bytes) -> "HashRun":
        return cls(through, np.frombuffer(entries, _ENTRY))


def _hashes(ids: list[str]) -> NDArray[np.uint64]:
    return np.fromiter(map(xxh3_64_intdigest, map(str.encode, ids)), _ENTRY, len(ids)) & ~_LOT_BITS


class _Sorted:
    """Sorted entries, behind a sieve that spares most new ids a search and its cache misses."""

    def __init__(self, through: int, parts: list[NDArray[np.uint64]]) -> None:
        self.through = through
        self.entries = np.concatenate(parts)
        self.entries.sort()
        bits = len(self.entries).bit_length() + 2
        self._shift = np.uint64(64 - bits)
        marks = np.zeros(2**bits, np.bool_)
        marks[self._slots(self.entries)] = True
        self._sieve = np.packbits(marks, bitorder="little")

    def matches(self, hashes: NDArray[np.uint64]) -> Iterator[tuple[int, list[int]]]:
        """The index of each hash that is here, with its decisions."""
        entries, slots = self.entries, self._slots(hashes)
        (indexes,) = (self._sieve[slots >> 3] >> (slots & 7) & 1).nonzero()
        starts = entries.searchsorted(hashes[indexes])
        hit = entries.take(starts, mode="clip") ^ hashes[indexes] < LOTS
        indexes, starts = indexes[hit], starts[hit]
        ends = entries.searchsorted(hashes[indexes] | _LOT_BITS, "right").tolist()
        for index, start, end in zip(indexes.tolist(), starts.tolist(), ends, strict=True):
            lows = [entry % LOTS or LOTS for entry in entries[start:end].tolist()]
            yield (
                index,
                [decision for low in lows for decision in range(low, self.through + 1, LOTS)],
            )

    def _slots(self, hashes: NDArray[np.uint64]) -> NDArray[np.int64]:
        return (hashes >> self._shift).view(np.int64)


class Index:
    def __init__(self) -> None:
        self.through = 0  # the last decision that it knows
        self._recent: dict[str, int] = {}
        self._runs: list[_Sorted] = []  # oldest first, and each much larger than the next

    @property
    def runs_through(self) -> int:
        return self._runs[-1].through if self._runs else 0

    def add(self, decision: int, ids: list[str]) -> None:
        self._recent.update(zip(ids, repeat(decision)))
        self.through = decision

    def add_runs(self, runs: list[HashRun]) -> None:
        """Forgets the recent ids: the decisions after these runs must be added again."""
        self._recent.clear()
        self.through = runs[-1].through
        parts = [run.entries for run in runs]
        while self._runs and len(self._runs[-1].entries) <= 4 * sum(map(len, parts)):
            parts.append(self._runs.pop().entries)
        self._runs.append(_Sorted(self.through, parts))

    def fold(self) -> HashRun | None:
        """Turns the recent ids into a run to be stored, if there are enough of them."""
        if len(self._recent) < RUN_IDS:
            return None
        decisions = np.fromiter(self._recent.values(), _ENTRY, len(self._recent))
        run = HashRun(self.through, _hashes(list(self._recent)) | (decisions & _LOT_BITS))
        self.add_runs([run])
        return run

    def candidates(self, ids: list[str], since: int = 0) -> dict[int, list[int]]:
        """By each id's index, the decisions that may hold it, newest first.

        It may leave out what lies in decisions up to `since`.
        """
        recent = self._recent
        found: dict[int, list[int]] = {}
        if self.through > since and not recent.keys().isdisjoint(ids):
            found = {index: [recent[order]] for index, order in enumerate(ids) if order in recent}
        runs = [run for run in self._runs if run.through > since]
        if not runs or len(found) == len(ids):
            return found
        hashes = _hashes(ids)
        for run in runs:
            for index, decisions in run.matches(hashes):
                found[index] = sorted(decisions + found.get(index, []), reverse=True)
        return found
