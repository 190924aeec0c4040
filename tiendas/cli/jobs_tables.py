"""Tables of what is installed, of runs, and of what a flow would do."""

from collections import defaultdict
from datetime import UTC, datetime

from tiendas.jobs.model.records import JobRun
from tiendas.jobs.model.specs import FlowPlan, JobCatalogue, Param
from tiendas.jobs.planning.dry_run import Explained
from tiendas.jobs.planning.params import as_text
from tiendas.system.output import Output, local_time, shown


def show_installed(out: Output, catalogues: dict[int, JobCatalogue]) -> None:
    stores = defaultdict(list)
    for store, catalogue in catalogues.items():
        for name in catalogue.jobs:
            stores[name].append(store)
    jobs = [catalogues[stores[name][0]].jobs[name] for name in sorted(stores)]
    flows = next(iter(catalogues.values()), JobCatalogue()).flows
    params = (lambda each: each) if out.as_json else _in_short
    rows = [(job.name, stores[job.name], params(job.params), job.help) for job in jobs]
    out.table(("job", "stores", "params", "help"), rows, "No job is installed.")
    if flows:
        out.table(("flow", "params"), [(name, params(each)) for name, each in flows.items()])
    for problem in dict.fromkeys(each for it in catalogues.values() for each in it.problems):
        out.note(problem)


def show_runs(out: Output, runs: list[JobRun]) -> None:
    rows = []
    for run in sorted(runs, key=lambda each: each.started_at):
        at = datetime.fromtimestamp(run.started_at, UTC)
        by = f"run {run.options.parent}" if run.options.parent else run.options.author
        by = f"schedule {run.options.schedule}" if run.options.schedule else by
        started = at if out.as_json else local_time(at)
        rows.append(
            (run.id, run.flow, run.status, started, by, unconfirmed(run).strip() or run.message)
        )
    headings = "run", "flow", "status", "started", "by", "message"
    out.table(headings, rows, "Nothing has run yet.", optional=["message"])


def stopping(run: JobRun) -> dict[str, object]:
    return {"stopping": run.stopping} if run.stopping else {}


def unconfirmed(run: JobRun) -> str:
    """A sentence to add, or nothing."""
    stores = f"store{'s' * (len(run.stopping) > 1)} {shown(run.stopping)}"
    return f" The cancel has not reached {stores}, where it may still run." * bool(run.stopping)


def show_explanation(out: Output, plan: FlowPlan, steps: list[Explained]) -> None:
    out.lines(steps)
    if out.as_json:
        return
    out.say(f"Flow {plan.name}: home {plan.home}, {plan.on_failure}, overlap {plan.overlap}.")
    rows = [
        (it.step, it.job, it.on, {"all": " & ", "any": " | "}[it.join].join(it.after), it.locks)
        for it in steps
    ]
    out.table(("step", "job", "on", "after", "locks"), rows, optional=("after", "locks"))
    values = [
        (it.step, name, as_text(each.value), each.source, each.template, each.note)
        for it in steps
        for name, each in it.params.items()
    ]
    headings = "step", "parameter", "value", "from", "written", "note"
    out.table(headings, values, "It has no parameters.", optional=headings[4:])
    if values and any(it.after for it in steps):
        out.say("A parent's outputs will replace any of these that does not come from the step.")


def _in_short(params: dict[str, Param]) -> str:
    return shown([_one_in_short(name, each) for name, each in params.items()])


def _one_in_short(name: str, param: Param) -> str:
    if param.default is not None:
        return f"{name}={as_text(param.default)}"
    return name if param.required else f"[{name}]"
