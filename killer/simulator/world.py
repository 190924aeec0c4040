"""Simulated time: one agenda, one source of randomness, and the record of what happened."""

import heapq
from collections import Counter
from collections.abc import Callable, Generator, Mapping, Sequence
from enum import StrEnum
from functools import partial
from random import Random
from typing import Any, TypeVar

T = TypeVar("T")
Script = Generator[float, None, T]  # yields the seconds that it sleeps

POLL_S = 0.05
MAX_EVENTS = 400_000  # some hundred times a usual run


class Promise(StrEnum):
    ONE_OWNER = "no unit is promised twice"
    ONE_FILL = "no order is filled twice"
    DURABLE = "no outcome is lost"
    TRADING = "a cut store keeps trading"
    HONEST = "answers are honest"
    SETTLES = "nothing stays stuck"
    VOUCHED = "the web gets only what a store can vouch for"
    SHARED = "what is said once holds for the whole chain"
    COPIED = "a lost disk loses nothing"
    ONE_START = "no job starts or moves stock twice"


class Violation(Exception):
    """`about` picks the lines of the trace that tell the story, such as an order's id."""

    def __init__(self, promise: Promise, what: str, about: str = "") -> None:
        super().__init__(f"{promise}: {what}")
        self.promise = promise
        self.about = about


class World:
    def __init__(self, seed: int, mix: Mapping[str, Any] = {}) -> None:
        self.seed = seed
        self._mix = mix
        self.random = Random(seed)
        self.now = 0.0
        self.stormy = True  # until the faults stop
        self.counts: Counter[str] = Counter()
        self.trace: list[tuple[float, str, tuple[object, ...]]] = []
        self._agenda: list[tuple[float, int, Callable[[], None]]] = []
        self._events = 0

    def log(self, who: str, *words: object) -> None:
        """The words are put into text only if the trace is shown, so they must not change."""
        self.trace.append((self.now, who, words))

    def chance(self, probability: float) -> bool:
        return self.random.random() < probability

    def pick(self, name: str, options: Sequence[T]) -> T:
        """One part of this run's mix of work and faults. The seed's, unless it was given."""
        return self.given(name, self.random.choice(options))

    def given(self, name: str, usual: T) -> T:
        value: T = self._mix.get(name, usual)
        return value

    def at(self, when: float, action: Callable[[], None]) -> None:
        self._events += 1
        heapq.heappush(self._agenda, (when, self._events, action))

    def after(self, delay_s: float, action: Callable[[], None]) -> None:
        self.at(self.now + delay_s, action)

    def spawn(self, script: Script[object]) -> None:
        """Runs a script beside the others."""
        if (sleep_s := next(script, None)) is not None:
            self.after(sleep_s, partial(self.spawn, script))

    def until(self, is_done: Callable[[], object], within_s: float, what: str) -> Script[None]:
        """Waits for something that must happen within that long of the faults' end."""
        while not is_done():
            if within_s < 0:
                raise Violation(Promise.SETTLES, f"waited in vain until {what}")
            within_s -= 0 if self.stormy else POLL_S
            yield POLL_S

    def run(self, script: Script[None]) -> None:
        """Lets time pass until this script ends."""
        agenda = self._agenda
        for sleep_s in script:
            wake_at = self.now + sleep_s
            while agenda and agenda[0][0] <= wake_at:
                self.now, _, action = heapq.heappop(agenda)
                action()
                if self._events > MAX_EVENTS:
                    raise Violation(Promise.SETTLES, "the processes never come to rest")
            self.now = wake_at
