"""The `schedule` and `watcher` commands."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tiendas.cli import jobs as common
from tiendas.cli.options import AnyStore, end_if_silent
from tiendas.jobs.define.arguments import parse_arguments, parse_stores
from tiendas.model.errors import BadInput
from tiendas.system.commands import DEFAULT_CONFIG, AsJson, Author, ConfigDir, Ref, new_app
from tiendas.system.output import Output, counted

if TYPE_CHECKING:
    from tiendas.jobs import Jobs, Timetable, When
    from tiendas.jobs.model.records import Schedule

schedule_app = new_app("Run jobs and flows later, or again and again.")
watcher_app = new_app("See who is told of what happens. Watchers are set in watchers.toml.")

Which = Annotated[
    str,
    typer.Argument(metavar="SCHEDULE", help="Its id, such as s0-3, or the name of what it runs."),
]
At = Annotated[
    str | None, typer.Option("--at", metavar="WHEN", help="Once: 21:30, or '2030-03-01 21:30'.")
]
In = Annotated[str | None, typer.Option("--in", metavar="TIME", help="Once, as in 4s or 2h.")]
Cron = Annotated[str | None, typer.Option(metavar="RULE", help="As in '30 2 * * *'.")]
Zone = Annotated[
    str | None, typer.Option(metavar="NAME", help="As in Europe/Madrid. Default: its home's.")
]


def register(app: typer.Typer) -> None:
    app.add_typer(schedule_app, name="schedule", rich_help_panel="Back office")
    app.add_typer(watcher_app, name="watcher", rich_help_panel="Back office")


@schedule_app.command()
def add(
    name: Annotated[
        str, typer.Argument(metavar="NAME", help="A job or a flow; or several, with commas.")
    ],
    words: common.Arguments = None,
    on: common.Stores = None,
    home: common.Home = None,
    at: At = None,
    within: In = None,
    cron: Cron = None,
    timezone: Zone = None,
    watch: common.Watch = None,
    silent: common.Silent = False,
    ref: Ref = None,
    author: Author = None,
    config: ConfigDir = DEFAULT_CONFIG,
    as_json: AsJson = False,
) -> None:
    """Schedule jobs or flows. Of several, NAME:KEY=VALUE gives a value to one alone."""
    from tiendas.jobs import Flow, Jobs, Timetable
    from tiendas.jobs.define.flow_files import flow_files

    when = _when(at, within, cron, timezone)
    names = [name] if Path(name).is_file() else name.split(",")
    with Jobs(config) as jobs:
        filed, work = flow_files(jobs.chain.config.folder), []
        for each, arguments in zip(names, _shared_out(words, names), strict=True):
            if each.endswith(".toml") or (each in filed and on is None):
                if on is not None:
                    raise BadInput("--on is for jobs: a flow's file says where its steps run")
                flow = jobs.flow(each)
                flow.base.home = flow.base.home if home is None else home
            else:
                owner = "first" if home is None else home
                flow = Flow.of_job(each, owner, on=parse_stores(on))
            work.append((flow, arguments))
        by = common.run_options(author, ref, watch, silent=silent)
        for schedule in Timetable(jobs, by).add(work, when):
            _tell(schedule, as_json)


@schedule_app.command("list")
def list_schedules(
    store: AnyStore = None, config: ConfigDir = DEFAULT_CONFIG, as_json: AsJson = False
) -> None:
    """List the schedules, with each one's next turn and last result."""
    from tiendas.jobs import Jobs, Timetable

    out = Output(as_json)
    with Jobs(config) as jobs:
        stores = jobs.stores if store is None else [store]
        found = Timetable(jobs).of(stores)
        schedules = [each for of_home in found.values() for each in of_home]
        out.lines(map(_row, schedules))
        if found and not as_json:
            headings = "schedule", "name", "when", "next", "state", "revision", "by", "last"
            rows = [
                (
                    *(it.id, it.name, it.when.cron or "once", _next(it)),
                    it.state
                    + ", failing" * bool(it.failures)
                    + f", skips {it.skip}" * bool(it.skip),
                    it.revision,
                    "its file" if it.from_file else it.options.author,
                    _last(it),
                )
                for it in schedules
            ]
            out.table(headings, rows, "Nothing is scheduled.", optional=["last"])
        end_if_silent(jobs.chain, [each for each in stores if each not in found])


@schedule_app.command()
def edit(
    which: Which,
    words: common.Arguments = None,
    revision: Annotated[
        int | None,
        typer.Option(metavar="N", min=1, max=2**31, help="Only if it is still at this revision."),
    ] = None,
    on: Annotated[
        str | None, typer.Option("--on", metavar="IDS", help="As in 0,2, or all.")
    ] = None,
    at: At = None,
    within: In = None,
    cron: Cron = None,
    timezone: Zone = None,
    author: Author = None,
    config: ConfigDir = DEFAULT_CONFIG,
    as_json: AsJson = False,
) -> None:
    """Change a schedule's time, stores or values. From then on it runs as you."""
    from msgspec.structs import replace

    from tiendas.jobs import Flow

    if not (words or on or at or within or cron or timezone):
        raise BadInput("say what to change: KEY=VALUE, --on, --at, --in, --cron or --timezone")
    with _found(which, author, config) as (timetable, old):
        timezone = timezone or old.when.timezone
        when = _when(at, within, cron, timezone) if at or within or cron else old.when
        names = [task.plan.name for task in old.tasks]
        for task, arguments in zip(old.tasks, _shared_out(words, names), strict=True):
            task.arguments |= arguments
            if on is not None and not task.plan.lone:
                raise BadInput("--on is for jobs: a flow's file says where its steps run")
            if on is not None:
                moved = Flow.of_job(task.plan.name, on=parse_stores(on))
                task.plan.steps[0].on = moved.graph().plan.steps[0].on
        when = replace(when, timezone=timezone)
        _tell(timetable.edit(old.id, revision or old.revision, when, old.tasks), as_json)


@schedule_app.command()
def skip(
    which: Which,
    turns: Annotated[int, typer.Argument(metavar="[TURNS]", help="0 takes a skip back.")] = 1,
    author: Author = None,
    config: ConfigDir = DEFAULT_CONFIG,
    as_json: AsJson = False,
) -> None:
    """Let its next turns pass with no run."""
    with _found(which, author, config) as (timetable, schedule):
        _tell(timetable.skip(schedule.id, turns), as_json)


def _simple(operation: str) -> Callable[..., None]:
    def command(
        which: Which,
        author: Author = None,
        config: ConfigDir = DEFAULT_CONFIG,
        as_json: AsJson = False,
    ) -> None:
        with _found(which, author, config) as (timetable, schedule):
            changed = getattr(timetable, operation)(schedule.id)
        _tell(changed, as_json, "removed" if operation == "remove" else None)

    return command


schedule_app.command("pause", help="Start nothing until it is resumed.")(_simple("pause"))
schedule_app.command("resume", help="Go on from its next turn.")(_simple("resume"))
schedule_app.command("remove", help="Delete a schedule. Its open runs go on.")(_simple("remove"))


@watcher_app.command("list")
def list_watchers(
    store: AnyStore = None, config: ConfigDir = DEFAULT_CONFIG, as_json: AsJson = False
) -> None:
    """List each store's watchers, how far behind they are, and why."""
    from tiendas.jobs import Jobs

    with Jobs(config) as jobs:
        stores = jobs.stores if store is None else [store]
        found = jobs.watchers(stores)
        rows = [
            (it.watcher, it.store, it.to, it.behind, it.problem)
            for of_store in found.values()
            for it in of_store
        ]
        if found:
            headings = "watcher", "store", "to", "behind", "problem"
            if_empty = "There are no watchers: they are set in watchers.toml."
            Output(as_json).table(headings, rows, if_empty, optional=["problem"])
        end_if_silent(jobs.chain, [each for each in stores if each not in found])


@contextmanager
def _found(
    which: str, author: str | None, config: Path
) -> Iterator[tuple["Timetable", "Schedule"]]:
    from tiendas.jobs import Jobs, Timetable

    with Jobs(config) as jobs:
        timetable = Timetable(jobs, common.run_options(author))
        yield timetable, _named(which, timetable, jobs)


def _named(which: str, timetable: "Timetable", jobs: "Jobs") -> "Schedule":
    from tiendas.jobs.timetable import home_of_schedule

    if home_of_schedule(which) is not None:
        return timetable.get(which)
    everyone = timetable.of(jobs.stores)
    found = [it for of_home in everyone.values() for it in of_home if it.name == which]
    found = [it for it in found if it.next_at] or found
    if silent := [each for each in jobs.stores if each not in everyone]:
        raise jobs.chain.no_answer(silent, "nothing was changed: name the schedule by its id")
    if len(found) != 1:
        ids = ", ".join(it.id for it in found[:10]) or "see `tiendas schedule list`"
        raise BadInput(f"{which[:64]!r} names {counted(len(found), 'schedule')}: {ids}")
    return found[0]


def _when(at: str | None, within: str | None, cron: str | None, timezone: str | None) -> "When":
    from tiendas.jobs import When
    from tiendas.model.durations import parse_duration

    if sum(each is not None for each in (at, within, cron)) != 1:
        raise BadInput("say when, with one of --at, --in and --cron")
    if within is not None:
        at = (datetime.now(UTC) + timedelta(seconds=parse_duration(within, "--in"))).isoformat()
    return When(cron or "", at or "", timezone or None)


def _shared_out(words: list[str] | None, names: list[str]) -> list[dict[str, str]]:
    """Each one's arguments: those for all, and over them its own."""
    given = parse_arguments(words)
    for_all = {
        key: text
        for key, text in given.items()
        if key.partition(":")[0] not in names or ":" not in key
    }
    return [
        for_all
        | {k.removeprefix(f"{name}:"): v for k, v in given.items() if k.startswith(f"{name}:")}
        for name in names
    ]


def _last(it: "Schedule") -> object:
    if it.failures > 1:
        return f"{it.failures:,} turns in a row failed; {it.failure}"
    return f"refused: {it.problem}" if it.problem else it.failure or it.runs


def _next(it: "Schedule") -> str:
    from tiendas.jobs.planning.cron import zone

    if it.next_run_at is None:
        return ""
    moment = datetime.fromtimestamp(it.next_run_at, zone(it.when.timezone))
    return f"{moment:%Y-%m-%d %H:%M:%S} {moment.tzinfo}".replace(":00 ", " ")


def _row(it: "Schedule") -> dict[str, object]:
    turn = None if it.next_run_at is None else datetime.fromtimestamp(it.next_run_at, UTC)
    return {
        "schedule": it.id,
        "name": it.name,
        "state": it.state,
        "revision": it.revision,
        "when": it.when,
        "next": turn,
        "skip": it.skip,
        "by": it.options.author,
        "arguments": [task.arguments for task in it.tasks],
        "from_file": it.from_file,
        "runs": it.runs,
        "problem": it.problem,
        "last_status": it.last_status,
        "failures": it.failures,
        "failure": it.failure,
    }


def _tell(it: "Schedule", as_json: bool, state: str | None = None) -> None:
    told = f"is {state or it.state}" if state or not _next(it) else f"next runs at {_next(it)}"
    told += f", and skips {counted(it.skip, 'turn')}" * bool(it.skip and not state)
    row = _row(it) | {"state": state or it.state}
    Output(as_json).result(row, f"Schedule {it.id} ({it.name}) {told}.")
