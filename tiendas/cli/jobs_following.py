"""One run on the terminal: its events as lines, its steps as a live table, and its result."""

from contextlib import ExitStack, suppress
from datetime import datetime
from functools import cache

from tiendas.cli.jobs_tables import stopping, unconfirmed
from tiendas.jobs.client import Jobs
from tiendas.jobs.model.records import JobEvent, RunState, StepMember, home_of
from tiendas.jobs.model.specs import OPEN, RunStatus
from tiendas.jobs.notify.event_text import event_text
from tiendas.model.errors import NoAnswer
from tiendas.system.output import Output, Row, make_table, shown

HEADINGS = "step", "store", "status", "result", "attempts", "detail"
LIVE_HEADINGS = "step", "status", "stores"
HOLDUPS = 5  # told at a time, as a long flow may have thousands


def follow(jobs: Jobs, runs: list[str], out: Output) -> bool:
    """Whether all went well, as one skipped for an earlier run did. If not, the last line tells."""
    states = [_follow(jobs, run, out) for run in runs]
    bad = [each for each in states if each.status not in (RunStatus.OK, RunStatus.SKIPPED)]
    for state in [each for each in states if each not in bad] + bad:
        _sum_up(state, out)
    return not bad


def _follow(jobs: Jobs, run: str, out: Output) -> RunState:
    @cache
    def note_once(text: str) -> None:
        out.note(text)

    def tell_of_silence() -> None:
        note_once(f"The home of run {run} is silent. The run goes on when it is back.")

    with ExitStack() as stack:
        board = (
            _Board(jobs, run, out, stack) if not out.as_json and out.console.is_terminal else None
        )
        try:
            for events in jobs.follow(run, tell_of_silence):
                _tell(events, out)
                if board:
                    board.update(events)
                with suppress(NoAnswer):
                    for text in () if events else _holdups(jobs.show(run)):
                        note_once(text)
        except KeyboardInterrupt:
            out.note(f"Run {run} goes on. To stop it: tiendas job cancel {run}")
            raise
    return jobs.wait(run)


def _holdups(state: RunState) -> list[str]:
    run, found = state.run, []
    queued = {f"Run {run.id}": run.message} if run.status is RunStatus.QUEUED else {}
    for step in state.steps.values():
        if step.status is RunStatus.QUEUED:
            queued.setdefault(f"Step {step.name}", step.message)
        for it in step.members:
            if it.status in OPEN and it.silent:
                waits = f"Run {run.id} waits for it, as long as its `reach`."
                found.append(f"Store {it.store} is cut or down. {waits}")
            elif it.status is RunStatus.QUEUED:
                queued.setdefault(f"Step {step.name} on store {it.store}", it.message)
    return found + [f"{what} is queued: {why}." for what, why in queued.items() if why][:HOLDUPS]


def recount(jobs: Jobs, state: RunState, out: Output) -> None:
    _tell(list(jobs.events(home_of(state.run.id) or 0, run=state.run.id)), out)
    _sum_up(state, out)


class _Board:
    """The open steps first, as many as fit."""

    def __init__(self, jobs: Jobs, run: str, out: Output, stack: ExitStack) -> None:
        from rich.live import Live

        self._statuses = dict.fromkeys(jobs.show(run).steps, RunStatus.WAITING)
        self._stores: dict[str, dict[int | None, str]] = {name: {} for name in self._statuses}
        self._room = max(1, out.console.height - 8)
        self._live = stack.enter_context(Live(console=out.console, transient=True))

    def update(self, events: list[JobEvent]) -> None:
        for it in events:
            if it.kind in ("step_started", "step_ended"):
                self._statuses[it.step] = it.status or RunStatus.RUNNING
            elif it.kind in ("attempt_started", "attempt_ended", "attempt_stopped"):
                self._stores[it.step][it.store] = it.state or it.status or RunStatus.RUNNING
            elif it.kind == "progress":
                self._stores[it.step][it.store] = f"{it.data['progress']:.0%} {it.text}".strip()
        statuses = self._statuses
        by_interest = sorted(
            statuses, key=lambda n: (statuses[n] != "running", statuses[n] not in OPEN)
        )
        chosen = set(by_interest[: self._room])
        rows = [
            (
                name,
                status,
                [f"{store}: {word}" for store, word in sorted(self._stores[name].items())],
            )
            for name, status in statuses.items()
            if name in chosen
        ]
        self._live.update(make_table(LIVE_HEADINGS, rows))


def _tell(events: list[JobEvent], out: Output) -> None:
    out.lines(events)
    for event in () if out.as_json else events:
        if words := event_text(event).line:
            where = event.step + ("" if event.store is None else f" on {event.store}")
            out.say(f"{datetime.fromtimestamp(event.at):%H:%M:%S} {where or event.flow}: {words}")


def _sum_up(state: RunState, out: Output) -> None:
    run = state.run
    rows: list[Row] = []
    for step in state.steps.values():
        for it in step.members:
            progress = f"{it.progress:.0%} " if it.progress and it.status in OPEN else ""
            plain = {name: each for name, each in it.outputs.items() if not _is_table(each)}
            said = shown({name: each for name, each in plain.items() if each != []})
            detail = said or progress + (it.message or step.message)
            rows.append((step.name, it.store, it.status, it.state, it.attempt + 1, detail))
            result = {"step": step.name, "store": it.store, "status": it.status, "state": it.state}
            why: dict[str, object] = (
                {"message": it.message} if it.message and it.status is not RunStatus.OK else {}
            )
            why |= {"files": [each.name for each in it.files]} if it.files else {}
            out.lines([result | {"attempts": it.attempt + 1, "outputs": it.outputs} | why])
            if not out.as_json:
                _show_results(run.id, step.name, it, out)
        if not step.members:
            rows.append((step.name, None, step.status, None, None, step.message))
    if not out.as_json:
        out.table(HEADINGS, rows, optional=("result", "detail"))
    steps = {name: each.status for name, each in state.steps.items()}
    told = f"Run {run.id} ({run.flow}): {run.status}" + (f", as {run.message}" * bool(run.message))
    result = {"run": run.id, "status": run.status, "steps": steps} | stopping(run)
    out.result(result, f"{told}.{unconfirmed(run)}")


def _show_results(run: str, step: str, member: StepMember, out: Output) -> None:
    where = f"{step} on store {member.store}"
    for name, rows in member.outputs.items():
        if _is_table(rows):
            headings = list(dict.fromkeys(key for row in rows for key in row))
            out.say(f"{where}, {name}:")
            out.table(list(map(shown, headings)), [list(map(row.get, headings)) for row in rows])
    if member.files:
        names = shown([each.name for each in member.files])
        out.say(f"{where} offers {names}: tiendas job download {run}")


def _is_table(output: object) -> bool:
    return isinstance(output, list) and {type(each) for each in output} == {dict} and any(output)
