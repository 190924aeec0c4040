"""From a step to what a store launches: the layers that travel, and the store's own checks."""

import re
from datetime import UTC, datetime

from msgspec.structs import replace

from tiendas.errors import BadInput, Refused
from tiendas.jobs.model import Catalogue, JobSpec, Layer, Plan, Step, Values
from tiendas.jobs.params import Scope, as_text, start_names, store_layers, typed_params


def run_names(plan: Plan, run: str, uuid: str, start: datetime) -> Values:
    return start_names(start) | {
        "flow.name": plan.name,
        "run.id": run,
        "run.uuid": uuid,
        "project.name": plan.project,
        "project.version": plan.version,
    }


def trial_names(plan: Plan, home: int) -> Values:
    """Stand-ins, for checking a run that has not begun."""
    return run_names(plan, f"{home}-0", "", datetime.fromtimestamp(0, UTC))


def step_layers(plan: Plan, step: Step, arguments: Values, outputs: Values) -> list[Layer]:
    upper = [
        Layer("run", arguments, literal=True),
        Layer("parents' outputs", outputs, literal=True),
        Layer("step", step.params),
    ]
    return [layer for layer in (*plan.layers, *upper) if layer.values]


def installed(catalogue: Catalogue, name: str, store: int) -> JobSpec:
    if job := catalogue.jobs.get(name):
        return job
    why = "; ".join(catalogue.problems) or f"see `tiendas job list --id {store}`"
    raise Refused(f"the job {name} is not installed on store {store}: {why}")


def scope_of(
    catalogue: Catalogue, job: JobSpec, layers: list[Layer], names: Values, attempt: int = 0
) -> Scope:
    reserved = Layer("reserved", names | {"job.name": job.name, "job.attempt": attempt}, True)
    return Scope([*store_layers(catalogue, job), *layers, reserved])


def prepare(job: JobSpec, scope: Scope) -> tuple[JobSpec, Values]:
    """The job with its command filled in, and its parameters."""
    params = typed_params(job, scope)
    return _filled(job, scope, params) if job.argv else job, params


def _filled(job: JobSpec, scope: Scope, params: Values) -> JobSpec:
    scope.settle(params)  # the command gets them as they were checked

    def fill(template: str) -> str:
        text = as_text(scope.fill(template))
        if "\0" in text:
            raise BadInput("a command cannot be given a NUL character")
        return text

    workdir = fill(job.workdir)
    if workdir.startswith("/") or ".." in re.split(r"[/\\]", workdir):
        raise BadInput(f"the workdir {workdir[:100]!r} is outside the store's work folder")
    return replace(
        job,
        argv=list(map(fill, job.argv)),
        before=list(map(fill, job.before)),
        after=list(map(fill, job.after)),
        workdir=workdir,
        env={name: fill(value) for name, value in job.env.items()},
    )
