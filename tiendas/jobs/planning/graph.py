"""A plan's steps and links, checked: what is wrong with a flow is found here, before it runs."""

from graphlib import CycleError, TopologicalSorter

from tiendas.jobs.model.limits import (
    MAX_ATTEMPTS_A_RUN,
    MAX_LINKS,
    MAX_PARAMS_BYTES,
    MAX_STEPS,
    as_data,
)
from tiendas.jobs.model.specs import FlowLink, FlowPlan, FlowStep
from tiendas.jobs.planning.params import refuse_reserved
from tiendas.model.errors import BadInput


def lock_name(use: str) -> str:
    return use.removesuffix("#read")


class Graph:
    def __init__(self, plan: FlowPlan) -> None:
        self.plan = plan
        if len(plan.steps) > MAX_STEPS:
            raise BadInput(f"a flow may have {MAX_STEPS:,} steps at most")
        self.steps: dict[str, FlowStep] = {}
        self.links_from: dict[str, list[tuple[FlowLink, FlowStep]]] = {}
        for step in plan.steps:
            if step.name in self.steps:
                raise BadInput(f"steps.{step.name}: two steps have this name")
            self.steps[step.name], self.links_from[step.name] = step, []
        if sum(len(step.after) for step in plan.steps) > MAX_LINKS:
            raise BadInput(f"a flow may have {MAX_LINKS:,} links at most")
        for layer in plan.layers:
            refuse_reserved(as_data(layer.values, layer.source, MAX_PARAMS_BYTES), layer.source)
        self._taken = {lock_name(step.take) for step in plan.steps if step.take}
        for step in plan.steps:
            if fault := self._fault(step):
                raise BadInput(f"steps.{step.name}: {fault}")
            if step.params:
                where = f"steps.{step.name}.params"
                refuse_reserved(as_data(step.params, where, MAX_PARAMS_BYTES), where)
            for link in step.after:
                self.links_from[link.step].append((link, step))
        try:
            parents = {step.name: self.parents(step) for step in plan.steps}
            self.order = list(TopologicalSorter(parents).static_order())
        except CycleError as error:
            cycle = error.args[1]
            raise BadInput(f"steps.{cycle[0]}: a cycle: {' -> '.join(cycle[:20])}") from None

    def parents(self, step: FlowStep) -> list[str]:
        return list(dict.fromkeys(link.step for link in step.after))

    def stores(self, step: FlowStep, home: int, everyone: list[int]) -> list[int]:
        """Where the step may run."""
        if not step.job:
            return []
        if isinstance(step.on, tuple):
            return list(step.on)
        return [home] if step.on == "home" else everyone

    def stores_used(self, homes: list[int], everyone: list[int]) -> set[int]:
        steps = self.plan.steps
        return {s for home in homes for step in steps for s in self.stores(step, home, everyone)}

    def check_stores(self, home: int, everyone: list[int]) -> None:
        attempts = 0
        for step in self.plan.steps:
            stores = self.stores(step, home, everyone)
            attempts += len(stores)
            if unknown := sorted(set(stores).difference(everyone)):
                raise BadInput(f"steps.{step.name}: the chain has no open store {unknown[0]}")
            if isinstance(step.need, int) and step.need > len(stores):
                raise BadInput(f"steps.{step.name}: it needs more stores than it runs on")
        if attempts > MAX_ATTEMPTS_A_RUN:
            raise BadInput(f"steps times stores may be {MAX_ATTEMPTS_A_RUN:,} at most")

    def _fault(self, step: FlowStep) -> str | None:
        if not (step.job or step.take or step.free):
            return "it needs a job"
        if unknown := [link.step for link in step.after if link.step not in self.steps]:
            return f"it comes after {unknown[0]}, and there is no such step"
        if len(set(map(str, step.after))) < len(step.after):
            return "it has the same link twice"
        if step.on == "matched" and not step.after:
            return 'on = "matched" needs a link in `after`'
        if isinstance(step.on, tuple) and not 0 < len(step.on) == len(set(step.on)):
            return "`on` must name some stores, each once"
        if isinstance(step.need, int) and step.need < 1:
            return "`need` must be all, any or a number from 1"
        if 0 in (step.timeout_s, step.idle_s, step.reach_s):
            return "timeout, idle and reach must be longer than 0"
        if step.free and step.free not in self._taken:
            return f"no step takes the lock {step.free}"
        uses = [*self.plan.locks, *step.locks, *([step.take] if step.take else [])]
        if len(set(map(lock_name, uses))) < len(uses):
            return "it would wait for a lock that it or its run holds already"
        return None
