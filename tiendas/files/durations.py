"""Lengths of time as people type them: 50ms, 30s, 15m, 48h, 2d, 1h30m."""

import re

from tiendas.errors import BadInput
from tiendas.limits import MAX_HOLD_S

_UNITS_S = {"ms": 0.001, "s": 1, "min": 60, "m": 60, "h": 3600, "d": 86400}
_PART = re.compile(r"(\d{1,9}(?:\.\d{1,9})?) ?(ms|min|s|m|h|d) ?")


def parse_duration(text: str | float, what: str = "duration") -> float:
    """Seconds. Programs may pass a number; text needs a unit, as `48` could mean anything."""
    if isinstance(text, str):
        typed = text.strip().lower()
        if not typed or _PART.sub("", typed):
            raise BadInput(f"{what}: {text!r} is not a length of time such as 30s, 15m or 48h")
        seconds = sum(float(amount) * _UNITS_S[unit] for amount, unit in _PART.findall(typed))
    else:
        seconds = float(text)
    if not 0 <= seconds <= MAX_HOLD_S:
        raise BadInput(f"{what}: {text} is not between 0 and 366 days")
    return seconds
