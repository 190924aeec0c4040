"""The machine's clocks, read together."""

import time
from functools import cache
from pathlib import Path

from tiendas.model.values import Now

_UPTIME = getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC)  # it counts a suspension too
_TOGETHER_S = 0.01


def now() -> Now:
    while True:  # a pause between the readings would pass for a step of the wall clock
        steady = time.monotonic()
        utc, uptime_s = time.time(), time.clock_gettime(_UPTIME)
        if time.monotonic() - steady < _TOGETHER_S:
            return Now(steady, utc, uptime_s - steady, _machine())


@cache
def _machine() -> int:
    try:
        return int(Path("/proc/sys/kernel/random/boot_id").read_text().replace("-", "")[:15], 16)
    except OSError:  # only Linux has one
        return 0
