"""What can be told of a run beforehand, from the catalogues of its stores."""

from collections.abc import Iterable, Mapping
from contextlib import suppress

from tiendas.errors import BadInput, Refused
from tiendas.jobs.graph import Graph
from tiendas.jobs.model import Catalogue, JobSpec, Layer, Plan, Step, Values
from tiendas.jobs.params import Scope, Unset, refuse_reserved, typed, words_in_templates
from tiendas.jobs.preparing import installed, prepare, scope_of, step_layers, trial_names


def check_run(
    graph: Graph,
    arguments: Values,
    home: int,
    everyone: list[int],
    catalogues: Mapping[int, Catalogue],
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


def _check_values(plan: Plan, arguments: Values) -> None:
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
    step: Step, stores: list[int], catalogues: Mapping[int, Catalogue]
) -> list[tuple[Catalogue, JobSpec]]:
    known = [store for store in stores if store in catalogues]
    if step.on == "matched":  # which stores will match is not known, but some store must have it
        having = [store for store in known if step.job in catalogues[store].jobs]
        known = having if having or known != stores else known
    found: list[tuple[Catalogue, JobSpec]] = []
    for store in known:
        if not found or found[-1][0] != catalogues[store]:
            found.append((catalogues[store], installed(catalogues[store], step.job or "", store)))
    return found


def _try_values(
    catalogue: Catalogue, job: JobSpec, plan: Plan, step: Step, arguments: Values, names: Values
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
