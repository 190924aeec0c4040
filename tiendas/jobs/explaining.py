"""What a flow would do: its steps in order, and each value with the layer that it comes from."""

from datetime import datetime
from typing import Any

from msgspec import Struct

from tiendas.errors import BadInput
from tiendas.jobs.graph import Graph
from tiendas.jobs.model import Catalogue, JobSpec, Step, Values
from tiendas.jobs.params import Scope, Unset, typed
from tiendas.jobs.preparing import run_names, scope_of, step_layers


class Origin(Struct, omit_defaults=True):
    value: Any
    source: str
    template: str = ""  # as it was written, if it had to be filled in
    note: str = ""


class Explained(Struct):
    step: str
    job: str | None
    on: tuple[int, ...] | str
    after: list[str]
    join: str
    locks: list[str]
    params: dict[str, Origin]


def explain(
    graph: Graph, arguments: Values, home: int, catalogues: dict[int, Catalogue]
) -> list[Explained]:
    """A step's values are those of the first of its stores that has its job."""
    names = run_names(graph.plan, f"{home}-N", "UUID", datetime.now().astimezone())
    told = []
    for step in map(graph.steps.__getitem__, graph.order):
        known = [catalogues[each] for each in graph.stores(step, home, list(catalogues))]
        catalogue = next((each for each in known if step.job in each.jobs), catalogues[home])
        job = catalogue.jobs.get(step.job or "") or JobSpec(step.job or step.name)
        scope = scope_of(catalogue, job, step_layers(graph.plan, step, arguments, {}), names)
        given = [name for name, (_, layer) in scope.merged.items() if layer.source != "reserved"]
        shown = dict.fromkeys([*job.params, *given] if step.job else [])
        params = {name: _origin(name, scope, step, job) for name in shown}
        links = list(map(str, step.after))
        locks = [*step.locks, *[f"take {step.take}"] * bool(step.take)]
        locks += [f"free {step.free}"] * bool(step.free)
        told.append(Explained(step.name, step.job, step.on, links, step.join, locks, params))
    return told


def _origin(name: str, scope: Scope, step: Step, job: JobSpec) -> Origin:
    if name not in scope.merged:
        return Origin(None, "parents' outputs, if any" if step.after else "unset")
    written, layer = scope.merged[name]
    template = written if isinstance(written, str) and "${" in written and not layer.literal else ""
    try:
        value = scope.value(name)
        if name in job.params:
            value = typed(name, job.params[name], value)
    except BadInput as error:
        if not step.after and (name in job.params or name in step.params):
            raise BadInput(f"steps.{step.name}: {error}") from None
        later = isinstance(error, Unset) and step.after
        return Origin(None, layer.source, template, f"{'so far ' if later else ''}{error}")
    return Origin(value, layer.source, template)
