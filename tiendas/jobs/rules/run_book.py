"""A home's runs: the open ones in memory, and all of them in its tables."""

from tiendas.jobs.model.limits import KEEP_S
from tiendas.jobs.model.records import JobRun, StepRecord
from tiendas.jobs.model.specs import FlowPlan
from tiendas.jobs.rules.context import LAST, EngineContext, RowTable
from tiendas.jobs.rules.open_run import OpenRun


def run_key(run: str) -> str:
    """Sorts as the runs were started."""
    return run.rjust(24)


class RunBook:
    def __init__(self, context: EngineContext) -> None:
        self.open_runs: dict[str, OpenRun] = {}  # oldest first
        self.runs = RowTable(context, "runs", JobRun)
        self.plans = RowTable(context, "plans", FlowPlan)
        self.steps = RowTable(context, "steps", StepRecord)
        self._context = context

    def run(self, name: str) -> JobRun | None:
        open_run = self.open_runs.get(name)
        return open_run.run if open_run else self.runs.get(run_key(name))

    def step(self, run: str, name: str) -> StepRecord | None:
        open_run = self.open_runs.get(run)
        return open_run.steps.get(name) if open_run else self.steps.get(f"{run}/{name}")

    def stored_steps(self, run: str) -> list[StepRecord]:
        return [record for _, record in self.steps.scan(f"{run}/", f"{run}/{LAST}")]

    def save(self, run: JobRun) -> None:
        self.runs.put(run_key(run.id), run)
        if not run.is_open:
            self.runs.expire(run_key(run.id), self._kept_s(run))

    def save_step(self, run: JobRun, record: StepRecord) -> None:
        self.steps.put(f"{run.id}/{record.name}", record)
        if not run.is_open:
            self.steps.expire(f"{run.id}/{record.name}", self._kept_s(run))

    def close(self, run: JobRun) -> None:
        self.save(run)
        self.plans.expire(run.id, KEEP_S)
        self.steps.expire(f"{run.id}/", KEEP_S, as_prefix=True)

    def _kept_s(self, run: JobRun) -> float:
        """So that all its rows go together."""
        return (run.ended_at or 0) + KEEP_S - self._context.now.utc
