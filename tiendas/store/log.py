"""A store's log: a line for each thing that it does, and a summary each second under load."""

import os
import threading
import time
from collections import Counter
from contextlib import suppress
from queue import Full, Queue

from tiendas.system.log_line import log_line

LINES_A_SECOND = 40
BURST_LINES = 200
MAX_UNWRITTEN_LINES = 2_000
SUMMARY_S = 1.0


class Log:
    """Any thread may use it. A blocked terminal or pipe costs lines, and never a sale."""

    def __init__(self, store: int, *, as_json: bool, descriptor: int = 1) -> None:
        self.counts: Counter[str] = Counter()  # of everything told since the start
        self._store = store
        self._as_json = as_json
        self._descriptor = descriptor
        self._lock = threading.Lock()
        self._allowance = float(BURST_LINES)
        self._summed_at = time.monotonic()
        self._unsaid: Counter[str] = Counter()
        self._lines: Queue[bytes | None] = Queue(MAX_UNWRITTEN_LINES)
        self._writer = threading.Thread(target=self._write, name="Log", daemon=True)
        self._writer.start()

    def say(self, event: str, text: str, *, level: str = "info", **fields: object) -> None:
        """For what happens seldom: it is always written."""
        line = log_line(level, event, text, fields, as_json=self._as_json, store=self._store)
        with suppress(Full):
            self._lines.put_nowait(f"{line}\n".encode())

    def warn(self, event: str, text: str) -> None:
        self.say(event, text, level="warning")

    def tell(self, event: str, text: str, **fields: object) -> None:
        """For what may happen all the time: under load it is only counted."""
        if self.has_room(event, 1):
            self.say(event, text, **fields)  # type: ignore[arg-type]

    def has_room(self, event: str, lines: int) -> bool:
        """Counts that many events. If True, the caller says each; if not, the summary will."""
        with self._lock:
            self.counts[event] += lines
            if self._allowance >= lines and not self._unsaid:
                self._allowance -= lines
                return True
            self._unsaid[event] += lines
            return False

    def sum_up(self, *, at_once: bool = False) -> None:
        elapsed_s = time.monotonic() - self._summed_at
        if elapsed_s < SUMMARY_S and not at_once:
            return
        with self._lock:
            unsaid, self._unsaid = self._unsaid, Counter()
            self._summed_at += elapsed_s
            under_load = unsaid.total() > LINES_A_SECOND * elapsed_s
            earned = self._allowance + LINES_A_SECOND * elapsed_s
            self._allowance = 0 if under_load else min(earned, BURST_LINES)
        if unsaid:
            counts = ", ".join(f"{count:,} {event}" for event, count in unsaid.items())
            self.say("summary", f"in {elapsed_s:.1f} s: {counts}", counts=dict(unsaid))

    def totals(self) -> dict[str, int]:
        with self._lock:
            return dict(self.counts)

    def close(self) -> None:
        self.sum_up(at_once=True)
        with suppress(Full):
            self._lines.put_nowait(None)
        self._writer.join(timeout=0.3)

    def _write(self) -> None:
        while line := self._lines.get():
            with suppress(OSError):
                os.write(self._descriptor, line)
