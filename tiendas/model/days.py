"""The chain's local days, and the periods that people ask reports for."""

import re
from datetime import date, datetime, time, timedelta
from zoneinfo import ZoneInfo

from tiendas.model.durations import parse_moment
from tiendas.model.errors import BadInput

_DAY = re.compile(r"\d{4}-\d\d-\d\d")
_DAYS_AGO = {"today": 0, "yesterday": 1}


class Days:
    def __init__(self, timezone: str) -> None:
        """With no name, the days are this machine's."""
        self.zone = ZoneInfo(timezone) if timezone else None

    def of(self, moment: float) -> date:
        return datetime.fromtimestamp(moment, self.zone).date()

    def start(self, day: date) -> float:
        return datetime.combine(day, time(), self.zone).timestamp()

    def between(self, since: float, until: float) -> list[date]:
        first, last = self.of(since), self.of(until)
        days = [first + timedelta(each) for each in range((last - first).days + 1)]
        return [day for day in days if self.start(day) < until]

    def parse(self, text: str, now: float, what: str, *, end: bool = False) -> float:
        """A moment, or a day. A day stands for its start, or as an `end` for all of it."""
        typed = text.strip().lower()
        if typed in _DAYS_AGO:
            return self.start(self.of(now) + timedelta(end - _DAYS_AGO[typed]))
        if not _DAY.fullmatch(typed):
            return parse_moment(text, now, what, self.zone)
        try:
            moment = self.start(date.fromisoformat(typed) + timedelta(end))
        except (ValueError, OverflowError, OSError):
            raise BadInput(f"{what}: there is no day {text}; write year-month-day") from None
        if moment > now and not end:
            raise BadInput(f"{what}: {text} is in the future")
        return moment
