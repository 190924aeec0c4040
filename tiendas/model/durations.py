"""Time as people type it: lengths such as 50ms, 48h or 1h30m, and moments such as 09:30."""

import re
from datetime import datetime, tzinfo

from tiendas.model.errors import BadInput
from tiendas.model.limits import MAX_HOLD_S

_UNITS_S = {"ms": 0.001, "s": 1, "min": 60, "m": 60, "h": 3600, "d": 86400}
_PART = re.compile(r"(\d{1,9}(?:\.\d{1,9})?) ?(ms|min|s|m|h|d) ?")
_CLOCK = re.compile(r"(\d{1,2}):(\d\d)(?::(\d\d))?")
_DATED = re.compile(r"\d{4}-\d\d-\d\d[ t]\d\d:\d\d")  # a day alone says too little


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


def parse_moment(text: str, now: float, what: str = "time", zone: tzinfo | None = None) -> float:
    """A past moment, in seconds as `now` is: now, 20m (ago), 09:30, or a date and a time."""
    typed = text.strip().lower().removesuffix(" ago")
    if typed == "now":
        return now
    if typed and not _PART.sub("", typed):
        return now - parse_duration(typed, what)
    try:
        if clock := _CLOCK.fullmatch(typed):
            hour, minute, second = (int(part or 0) for part in clock.groups())
            today = datetime.fromtimestamp(now, zone)
            moment = today.replace(hour=hour, minute=minute, second=second, microsecond=0, fold=0)
        elif _DATED.match(typed):
            moment = datetime.fromisoformat(typed.upper())
            moment = moment.replace(tzinfo=moment.tzinfo or zone)
        else:
            raise ValueError
        seconds, if_repeated = moment.timestamp(), moment.replace(fold=1).timestamp()
    except (ValueError, OverflowError, OSError):
        raise BadInput(
            f"{what}: {text!r} is not a time such as now, 20m, 09:30 or '2026-03-01 09:30'"
        ) from None
    if seconds != if_repeated:
        raise BadInput(f"{what}: the clocks changed at {text}; say how long ago it was, as in 90m")
    if seconds > now:
        raise BadInput(f"{what}: {text} is in the future; for an earlier day, give its date too")
    return seconds
