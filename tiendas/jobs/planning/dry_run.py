"""What can be told of a run beforehand, from the catalogues of its stores."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from datetime import datetime
from typing import Any

from msgspec import Struct

from tiendas.jobs.model.specs import FlowPlan, FlowStep, JobCatalogue, JobSpec, Layer, Values
from tiendas.jobs.planning.graph import Graph
from tiendas.jobs.planning.params import (
    Scope,
    Unset,
    installed,
    prepare,
    refuse_reserved,
    run_names,
    scope_of,
    step_layers,
    trial_names,
    typed,
    words_in_templates,
)
from tiendas.model.errors import BadInput, Refused


def check_run(
    graph: Graph,
    arguments: Values,
    home: int,
    everyone: list[int],
    catalogues: Mapping[int, JobCatalogue],
) -> None:
    """Raises what the run is sure to fail of. A store with no catalogue here is taken on trust."""
    plan = graph.plan
    graph.check_stores(home, everyone)
    _check_values(plan, arguments)
    names = trial_names(plan, home)
    shared_words = words_in_templates(plan.layers)
    read, knows_all = set(shared_words), True
    for step in plan.steps:
        stores = graph.stores(step, home, everyone)
        knows_all &= all(store in catalogues for store in stores)
        try:
            for catalogue, job in _jobs(step, stores, catalogues):
                sources = step.params, job, catalogue.params, catalogue.defaults
                words = words_in_templates(sources).union(job.params)
                read |= words
                if stray := _stray(step.params, words, shared_words):
                    raise _no_such_parameter(job, stray)
                if plan.lone and (stray := _stray(arguments, words)):
                    raise _no_such_parameter(job, stray)
                _try_values(catalogue, job, plan, step, arguments, names)
        except (BadInput, Refused) as error:
            if plan.lone:
                raise
            raise BadInput(f"steps.{step.name}: {error}") from None
    own = [name for layer in plan.layers for name in layer.values]
    if knows_all and (stray := _stray(arguments, read.union(own, plan.params))):
        raise BadInput(f"nothing in the flow {plan.name} reads a parameter {stray[:100]!r}")


def _check_values(plan: FlowPlan, arguments: Values) -> None:
    refuse_reserved(arguments, "arguments")
    scope = Scope([*plan.layers, Layer("run", arguments, literal=True)])
    for name in scope.merged:
        with suppress(Unset):  # a store, a parent or a step may set it
            scope.value(name)
    for name, param in plan.params.items():
        if name in arguments:
            typed(name, param, arguments[name])
        elif param.required and not any(name in layer.values for layer in plan.layers):
            raise BadInput(f"the flow {plan.name} needs a value: add {name}=...")


def _jobs(
    step: FlowStep, stores: list[int], catalogues: Mapping[int, JobCatalogue]
) -> list[tuple[JobCatalogue, JobSpec]]:
    known = [store for store in stores if store in catalogues]
    if step.on == "matched":  # which stores will match is not known, but some store must have it
        having = [store for store in known if step.job in catalogues[store].jobs]
        known = having if having or known != stores else known
    found: list[tuple[JobCatalogue, JobSpec]] = []
    for store in known:
        if not found or found[-1][0] != catalogues[store]:
            found.append((catalogues[store], installed(catalogues[store], step.job or "", store)))
    return found


def _try_values(
    catalogue: JobCatalogue,
    job: JobSpec,
    plan: FlowPlan,
    step: FlowStep,
    arguments: Values,
    names: Values,
) -> None:
    scope = scope_of(catalogue, job, step_layers(plan, step, arguments, {}), names)
    if not step.after:
        prepare(job, scope)
        return
    for name in [each for each in job.params if each in scope.merged]:
        with suppress(Unset):  # its parents may give it any value that the step does not fix
            value = scope.value(name)
            if step.params.get(name) == value:
                typed(name, job.params[name], value)


def _stray(values: Iterable[str], *read: set[str]) -> str | None:
    """A name that nothing reads can only be a slip."""
    for name in values:
        if not any(name in each or name.partition(".")[0] in each for each in read):
            return name
    return None


def _no_such_parameter(job: JobSpec, name: str) -> BadInput:
    known = ", ".join(job.params) or "none"
    return BadInput(f"the job {job.name} has no parameter {name[:100]!r}; it has {known}")


class ValueOrigin(Struct, omit_defaults=True):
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
    params: dict[str, ValueOrigin]


def explain(
    graph: Graph, arguments: Values, home: int, catalogues: dict[int, JobCatalogue]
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


def _origin(name: str, scope: Scope, step: FlowStep, job: JobSpec) -> ValueOrigin:
    if name not in scope.merged:
        return ValueOrigin(None, "parents' outputs, if any" if step.after else "unset")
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
        return ValueOrigin(None, layer.source, template, f"{'so far ' if later else ''}{error}")
    return ValueOrigin(value, layer.source, template)
