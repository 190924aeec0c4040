"""What a console or Slack user may do with jobs. The console, the home and the executor all ask."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any, Self

from tiendas.jobs.model.specs import (
    Access,
    JobCatalogue,
    JobSpec,
    Operation,
    Values,
)
from tiendas.jobs.planning.graph import Graph
from tiendas.jobs.planning.params import Scope, scope_of, step_layers, trial_names, typed
from tiendas.model.errors import BadInput, Forbidden
from tiendas.settings.grants import ADMIN, JOBS, KINDS, SCHEDULES, STOCKROOM, Rights
from tiendas.settings.users import Directory

# These move stock or handle backups. A store's own [access] replaces them entry by entry.
BUILT_IN = Access(
    jobs={"stock.rebalance": [STOCKROOM], "stock.send": [STOCKROOM]},
    params={"backup": {"keep": [ADMIN], "folder": [ADMIN]}},
)


class JobRights(Rights):
    @classmethod
    def of(cls, user: str, directory: Directory) -> Self:
        if user not in directory.users:
            raise Forbidden(f"there is no user {user} in this store's access.key")
        return cls(user, directory.rights_of(user).held)

    def check_job(self, job: str, store: int, catalogue: JobCatalogue | None) -> None:
        """Without the store's catalogue, the rest is left for the store to check."""
        self.require([JOBS], "run jobs", store)
        if catalogue:
            self.require(catalogue.access.store, "run jobs", store)
            self.require(_for_job(catalogue, job), f"run {job}", store)

    def check_values(self, job: JobSpec, store: int, catalogue: JobCatalogue, scope: Scope) -> None:
        """It goes by the value, so no template or parent's output can slip one in."""
        reserved = {n: v for n, (v, layer) in scope.merged.items() if layer.source == "reserved"}
        own = scope_of(catalogue, job, [], reserved, reserved["job.attempt"])
        for name, any_of in for_params(catalogue, job.name).items():
            is_stores_rule = name in catalogue.access.params.get(job.name, ())
            if not is_stores_rule and _is_fixed_by_step(scope, name):
                continue
            if _value(scope, job, name) != _value(own, job, name):
                self.require(any_of, f"set {name} of {job.name}", store)

    def check_run(
        self,
        graph: Graph,
        arguments: Values,
        home: int,
        everyone: list[int],
        catalogues: Mapping[int, JobCatalogue],
    ) -> None:
        self.require([JOBS], "run jobs", home)
        names = trial_names(graph.plan, home)
        for step in graph.plan.steps:
            layers = step_layers(graph.plan, step, arguments, {})
            for store in graph.stores(step, home, everyone):
                self.check_job(step.job or "", store, catalogue := catalogues.get(store))
                if catalogue and (job := catalogue.jobs.get(step.job or "")):
                    scope = scope_of(catalogue, job, layers, names)
                    self.check_values(job, store, catalogue, scope)

    def check_schedule(self, operation: Operation, home: int, catalogue: JobCatalogue) -> None:
        to = f"{operation} schedules"
        self.require([SCHEDULES], to, home)
        self.require(catalogue.access.schedules.get(operation, []), to, home)


def for_params(catalogue: JobCatalogue, job: str) -> dict[str, list[str]]:
    return BUILT_IN.params.get(job, {}) | catalogue.access.params.get(job, {})


def checked_access(access: Access, catalogue: JobCatalogue) -> Access:
    """A slip in a name would leave open what it was meant to close."""
    for job in () if catalogue.problems else (*access.jobs, *access.params):
        if job not in catalogue.jobs:
            raise BadInput(f'access: there is no job {job}; a name with a dot is written "a.b"')
        if stray := set(access.params.get(job, ())).difference(catalogue.jobs[job].params):
            raise BadInput(f"access.params: the job {job} has no parameter {min(stray)}")
    tables: list[Mapping[Any, list[str]]] = [access.jobs, access.schedules, *access.params.values()]
    for name in access.store + [n for table in tables for each in table.values() for n in each]:
        if name not in KINDS and not (name.startswith("@") and name == name.lower()):
            raise BadInput(f"access: {name!r} is not @group, nor one of {', '.join(KINDS)}")
    return access


def _for_job(catalogue: JobCatalogue, job: str) -> list[str]:
    return (BUILT_IN.jobs | catalogue.access.jobs).get(job, [])


def _is_fixed_by_step(scope: Scope, name: str) -> bool:
    """Users run only the flows of the config folder, so an administrator wrote such a value."""
    value, layer = scope.merged.get(name, (None, None))
    return layer is not None and layer.source == "step" and "${" not in str(value)


def _value(scope: Scope, job: JobSpec, name: str) -> object:
    """One that cannot be worked out stops the job anyway."""
    with suppress(BadInput):
        if name in job.params and (value := scope.value(name)) is not None:
            return typed(name, job.params[name], value)
    return None
