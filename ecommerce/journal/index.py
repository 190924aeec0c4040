"""Finds an order id's lot, at 12 bytes an order.

A B-tree of random ids costs a page write for each order. So the newest ids are in a dictionary,
and older ones in sorted runs of 64-bit hashes, each written once and searched a batch at a time.
"""

from itertools import repeat
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

RUN_IDS = 32_768

_HASH, _LOT = np.dtype("<u8"), np.dtype("<u4")


class Run(NamedTuple):
    through: int  # the last lot that it covers
    hashes: NDArray[np.uint64]
    lots: NDArray[np.uint32]

    @classmethod
    def from_bytes(cls, through: int, hashes: bytes, lots: bytes) -> "Run":
        return cls(through, np.frombuffer(hashes, _HASH), np.frombuffer(lots, _LOT))


def _hashes(ids: list[str]) -> NDArray[np.uint64]:
    return np.fromiter(map(xxh3_64_intdigest, map(str.encode, ids)), _HASH, len(ids))


def _merged(runs: list[Run]) -> Run:
    hashes = np.concatenate([run.hashes for run in runs])
    order = hashes.argsort(kind="stable")  # so that among equals the newest stays last
    return Run(runs[-1].through, hashes[order], np.concatenate([run.lots for run in runs])[order])


class Index:
    def __init__(self) -> None:
        self.through = 0  # the last lot that it knows
        self._recent: dict[str, int] = {}
        self._runs: list[Run] = []  # oldest first, and each much larger than the next

    @property
    def runs_through(self) -> int:
        return self._runs[-1].through if self._runs else 0

    def add(self, lot: int, ids: list[str]) -> None:
        self._recent.update(zip(ids, repeat(lot)))
        self.through = lot

    def add_runs(self, runs: list[Run]) -> None:
        """Forgets the recent ids: the lots after these runs must be added again."""
        self._recent.clear()
        self.through = runs[-1].through
        runs, size = list(runs), sum(len(run.hashes) for run in runs)
        while self._runs and len(self._runs[-1].hashes) <= 4 * size:
            runs.insert(0, self._runs.pop())
            size += len(runs[0].hashes)
        self._runs.append(_merged(runs) if len(runs) > 1 else runs[0])

    def fold(self) -> Run | None:
        """Turns the recent ids into a run, if there are enough of them."""
        if len(self._recent) < RUN_IDS:
            return None
        hashes = _hashes(list(self._recent))
        lots = np.fromiter(self._recent.values(), _LOT, len(hashes))
        order = hashes.argsort()
        run = Run(self.through, hashes[order], lots[order])
        self.add_runs([run])
        return run

    def candidates(self, ids: list[str], since: int = 0) -> dict[int, list[int]]:
        """By each id's index, the lots that may hold it, newest first.

        It may leave out what lies in lots up to `since`.
        """
        recent = self._recent
        found: dict[int, list[int]] = {}
        if self.through > since and not recent.keys().isdisjoint(ids):
            found = {index: [recent[order]] for index, order in enumerate(ids) if order in recent}
        runs = [run for run in reversed(self._runs) if run.through > since]
        if not runs or len(found) == len(ids):
            return found
        hashes = _hashes(ids)
        order = hashes.argsort()  # a search in rising order stays in the processor's cache
        hashes = hashes[order]
        for run in runs:
            ends = run.hashes.searchsorted(hashes, "right")
            (hits,) = (run.hashes[ends - 1] == hashes).nonzero()
            if len(hits):
                starts = run.hashes.searchsorted(hashes[hits]).tolist()
                spans = zip(order[hits].tolist(), starts, ends[hits].tolist(), strict=True)
                for index, start, end in spans:
                    found.setdefault(index, []).extend(reversed(run.lots[start:end].tolist()))
        return found
