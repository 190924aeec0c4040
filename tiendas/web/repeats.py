"""Refs for the writes that no store answers, such as a change to a user."""

import threading
import time
from collections.abc import Callable
from typing import Any, TypeVar

from tiendas.model.errors import Facts, ReasonCode, Refused

T = TypeVar("T")

KEEP_S = 15 * 60  # an answer may hold a new password, so it stays in memory, and not for long
MAX_KEPT = 1_000


class Repeats:
    """One write at a time, so that each sees what the one before it did."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._answers: dict[tuple[str, str], tuple[float, object, Any]] = {}

    def once(self, user: str, ref: str, request: object, write: Callable[[], T]) -> T:
        with self._lock:
            now = time.monotonic()
            recent = [each for each in self._answers.items() if now - each[1][0] < KEEP_S]
            self._answers = dict(recent[-MAX_KEPT:])
            if (user, ref) not in self._answers:
                self._answers[user, ref] = now, request, write()
            answer: T
            _, first, answer = self._answers[user, ref]
        if first != request:
            raise Refused("that ref was used before", ReasonCode.REF_REUSED, Facts(ref=ref))
        return answer
