"""When a schedule's turns fall."""

import re
from datetime import datetime, time, timedelta, tzinfo
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError
from tzlocal import get_localzone

from tiendas.jobs.model.specs import When
from tiendas.model.errors import BadInput

MAX_RULE_CHARS = 400

_NAMED_RULES = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@weekly": "0 0 * * SUN",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
}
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
        rule = _NAMED_RULES.get(when.cron, when.cron)
        # In an hour that the clocks repeat, cronsim may answer with its first pass.
        return next(at for each in CronSim(rule, start) if (at := each.timestamp()) > after)
    except (CronSimError, StopIteration, ValueError) as error:
        why = str(error).lower() or "it never comes"
        raise BadInput(f"{when.cron[:60]!r} is not a rule such as '30 2 * * *': {why}") from None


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
