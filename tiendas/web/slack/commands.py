"""What the words of a Slack command mean, and what is said in reply."""

import shlex
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from msgspec import ValidationError, convert

from tiendas.jobs.define.arguments import parse_arguments, parse_stores
from tiendas.jobs.model.limits import one_line
from tiendas.jobs.planning.params import as_text
from tiendas.model.durations import parse_duration
from tiendas.model.errors import BadInput
from tiendas.web.jobs import bodies
from tiendas.web.jobs.user_jobs import UserJobs
from tiendas.web.jobs.user_schedules import UserSchedules

HELP = """list: the jobs and flows that you may run
run NAME [--on 0,2] [KEY=VALUE]...
runs, show RUN, cancel RUN
schedule NAME [--on 0,2] (--at TIME | --in 2h | --cron "RULE") [--timezone ZONE] [KEY=VALUE]...
schedules, skip ID, pause ID, resume ID, remove ID"""
LINES_SHOWN = 15

_STRAIGHT = str.maketrans({"“": '"', "”": '"', "\xa0": " "})  # as a phone's keyboard types them


class SlackReply(NamedTuple):
    lines: list[str]
    started: tuple[str, ...] = ()  # runs to follow


def obey(jobs: UserJobs, text: str, ref: str, sent_at: int) -> SlackReply:
    try:
        words = shlex.split(text.translate(_STRAIGHT))
    except ValueError:
        raise BadInput("a quotation mark is never closed") from None
    try:
        return _obey(jobs, words, ref, sent_at)
    except ValidationError as error:
        raise BadInput(str(error)) from None


def run_in_words(run: bodies.RunBriefView) -> str:
    return f"Run {run.id} of {run.name}: {run.status}" + (run.message and f" ({run.message})")


def _obey(jobs: UserJobs, words: list[str], ref: str, sent_at: int) -> SlackReply:
    schedules = UserSchedules(jobs, ref)
    match words:
        case ["list"]:
            found = jobs.offers()
            return SlackReply(
                [*map(_offer, found.offers), *found.problems] or ["You may run nothing."]
            )
        case ["runs"]:
            latest = jobs.latest().runs[:LINES_SHOWN]
            return SlackReply(list(map(run_in_words, latest)) or ["Nothing has run yet."])
        case ["run", name, *rest]:
            runs = jobs.start(_work(jobs, name, rest, "on")[0], ref)
            return SlackReply(list(map(run_in_words, runs)), tuple(run.id for run in runs))
        case ["show", run]:
            return SlackReply(_story(jobs, run))
        case ["cancel", run]:
            return SlackReply([run_in_words(jobs.stop(run))])
        case ["schedules"]:
            listed = schedules.listed()
            lines = list(map(_schedule, listed.schedules)) or ["Nothing is scheduled."]
            return SlackReply(lines + ["The console has more."] * bool(listed.next))
        case ["schedule", name, *rest]:
            work, options = _work(jobs, name, rest, "on", "at", "in", "cron", "timezone")
            if wait := options.pop("in", None):
                if "at" in options:
                    raise BadInput("give either --at or --in")
                later = timedelta(seconds=parse_duration(wait, "--in"))
                options["at"] = (datetime.fromtimestamp(sent_at, UTC) + later).isoformat()
            when = convert(options, bodies.WhenBody)
            return SlackReply(list(map(_schedule, schedules.add([work], when))))
        case ["remove", name]:
            return SlackReply([f"Schedule {schedules.change(name, 'remove').id} is removed."])
        case ["skip" | "pause" | "resume" as change, name]:
            return SlackReply([_schedule(schedules.change(name, change))])
    return SlackReply(HELP.split("\n"))


def _work(
    jobs: UserJobs, name: str, words: list[str], *known: str
) -> tuple[bodies.WorkBody, dict[str, str]]:
    """A name means a job if some store has one of that name, and otherwise a flow."""
    options, pairs, left = {}, [], iter(words)
    for word in left:
        option = word.lstrip("-—")
        if option == word:
            pairs.append(word)
        elif option in known and (value := next(left, "")):
            options[option] = value
        else:
            raise BadInput(
                f"{word[:40]}: the options are --{', --'.join(known)}, each with a value"
            )
    stores = parse_stores(options.pop("on", None))
    on = stores if isinstance(stores, list) else jobs.stores if stores == "*" else []
    if min(on, default=0) < 0:
        raise BadInput("--on takes ids that are greater than or equal to 0")
    is_job = any(name in catalogue.jobs for catalogue in jobs.installed.values())
    kind = "flow" if name in jobs.flow_files and not is_job else "job"
    work = {"kind": kind, "name": name, "on": on, "arguments": parse_arguments(pairs)}
    return convert(work, bodies.WorkBody), options


def _offer(offer: bodies.RunnableView) -> str:
    params = [
        f"{each.name}=…" if each.required else f"[{each.name}={as_text(each.default) or '…'}]"
        for each in offer.params
        if not each.locked
    ]
    return " ".join([offer.name, *params]) + (offer.help and f": {offer.help}")


def _story(jobs: UserJobs, name: str) -> list[str]:
    run, page = jobs.whole(name), bodies.RunEventList(events=[], cursor=0, more=True)
    steps = [
        f"• {step.name}: {step.status}"
        + "".join(f"; store {each.store} {each.state or each.status}" for each in step.members)
        for step in run.steps[:LINES_SHOWN]
    ]
    said: list[str] = []
    while page.more:
        page = jobs.log_of(name, page.cursor)
        said += [line for e in page.events if e.kind == "log" for line in e.text.splitlines()]
        del said[:-LINES_SHOWN]
    return [run_in_words(run), *steps, *[f"| {one_line(line, 150)}" for line in said]]


def _schedule(schedule: bodies.ScheduleView) -> str:
    parts = [f"Schedule {schedule.id} of {schedule.name}: {schedule.state}", schedule.when.cron]
    if schedule.state == "active":
        parts.append(f"next {schedule.next_at:%Y-%m-%d %H:%M} UTC")
    if schedule.skip:
        parts.append(f"skips {schedule.skip}")
    return "; ".join(filter(None, [*parts, schedule.problem]))
