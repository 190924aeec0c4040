"""When a schedule's turns fall."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime, time, timedelta, tzinfo
from functools import lru_cache
from itertools import islice, takewhile
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError
from tzlocal import get_localzone

from tiendas.jobs.model.specs import When
from tiendas.model.errors import BadInput

MAX_RULE_CHARS = 400
MAX_SKIPS_FORESEEN = 1_000

_NAMED_RULES = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@weekly": "0 0 * * SUN",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
}
_DAYS = ("SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT")
_DAY_NUMBERS = {name: n for n, day in enumerate(_DAYS) for name in (day, str(n))}
_CLOCK = re.compile(r"\d\d?:\d\d(:\d\d)?")
_DATED = re.compile(r"[2-8]\d{3}-\d\d-\d\d[ T]\d\d:\d\d")


def zone(name: str | None) -> tzinfo:
    """With no name, this machine's."""
    try:
        return ZoneInfo(name) if name else get_localzone()
    except (KeyError, ValueError, OSError):
        raise BadInput(f"{name or 'TZ'!r} is not a time zone such as Europe/Madrid") from None


def next_turn(when: When, after: float) -> float:
    """A rule's first turn past that moment; or the one time of `at`, even if it is over."""
    if bool(when.cron) == bool(when.at):
        raise BadInput("a schedule needs either a cron rule or a time")
    start = datetime.fromtimestamp(after, zone(when.timezone))
    if when.at:
        return _moment(when.at.strip().upper(), start).timestamp()
    try:
        if len(when.cron) > MAX_RULE_CHARS:
            raise CronSimError(f"longer than {MAX_RULE_CHARS} characters")
        return next(_turns(when, after))
    except (CronSimError, StopIteration, ValueError) as error:
        why = str(error).lower() or "it never comes"
        raise BadInput(f"{when.cron[:60]!r} is not a rule such as '30 2 * * *': {why}") from None


def turn_after_skips(when: When, first: float, skips: int) -> float | None:
    """None if there is no such turn, or it is too far off to work out."""
    if not skips:
        return first
    with suppress(BadInput):  # this machine has lost its time zone
        if when.cron and skips <= MAX_SKIPS_FORESEEN:
            return next(islice(_turns(when, first), skips - 1, None), None)
    return None


def _turns(when: When, after: float) -> Iterator[float]:
    """cronsim allows for daylight saving only with five fields, so the seconds are added here."""
    fields = _NAMED_RULES.get(when.cron, when.cron).upper().split()
    if len(fields) not in (5, 6):
        raise CronSimError("wrong number of fields")
    seconds = _seconds(fields.pop(0)) if len(fields) == 6 else (0,)
    fields[-1] = ",".join(map(_unwrapped, fields[-1].split(",")))
    # From the minute that has begun. In a repeated hour, cronsim may answer with its first pass.
    for minute in CronSim(
        " ".join(fields), datetime.fromtimestamp(after - 60, zone(when.timezone))
    ):
        for second in seconds:
            if (turn := minute.timestamp() + second) > after:
                yield (after := turn)


@lru_cache(256)
def _seconds(field: str) -> tuple[int, ...]:
    turns = CronSim(f"{field} * * * * *", datetime(2000, 1, 1, 0, 0, 59))
    return tuple(each.second for each in takewhile(lambda each: each.minute == 1, turns))


def _unwrapped(days: str) -> str:
    """A range of weekdays that reaches or passes Sunday, such as SAT-SUN, as cronsim takes it."""
    span, _, step = days.partition("/")
    first, _, last = (_DAY_NUMBERS.get(each) for each in span.partition("-"))
    if first is None or last is None or first <= last or not re.fullmatch("[1-7]?", step):
        return days
    return ",".join(str(day % 7) for day in range(first, last + 8, int(step or 1)))


def _moment(text: str, now: datetime) -> datetime:
    try:
        if _CLOCK.fullmatch(text):
            clock = time(*map(int, text.split(":")))  # type: ignore[arg-type]
            today = datetime.combine(now.date(), clock, now.tzinfo)
            return today if today.timestamp() > now.timestamp() else today + timedelta(days=1)
        if not _DATED.match(text):
            raise ValueError
        moment = datetime.fromisoformat(text)
    except ValueError:
        raise BadInput(f"{text[:60]!r} is not a time such as 21:30 or '2030-03-01 21:30'") from None
    return moment if moment.tzinfo else moment.replace(tzinfo=now.tzinfo)
