"""One open run, as its home holds it in memory."""

from collections import Counter
from typing import Any

from tiendas.jobs.model.records import EventKind, JobEvent, JobRun, StepMember, StepRecord
from tiendas.jobs.model.specs import NOT_STATES, OPEN, FlowLink, FlowStep, RunStatus, Values
from tiendas.jobs.planning.graph import Graph
from tiendas.jobs.rules.context import EngineContext, RowTable


def holds(link: FlowLink, parent: StepRecord) -> bool:
    if link.label in NOT_STATES:
        return parent.status == link.label
    return parent.status is RunStatus.OK and (link.label is None or link.label in parent.states)


def _matches(link: FlowLink, member: StepMember) -> bool:
    if member.status is RunStatus.CANCELLING:
        return link.label == RunStatus.CANCELLED
    if link.label in NOT_STATES:
        return member.status == link.label
    return member.status is RunStatus.OK and link.label in (None, member.state)


class OpenRun:
    def __init__(
        self,
        context: EngineContext,
        table: RowTable[StepRecord],
        run: JobRun,
        graph: Graph,
        stored: list[StepRecord],
    ) -> None:
        self.run = run
        self.graph = graph
        self.plan = graph.plan
        self.steps = {name: StepRecord(name) for name in graph.steps}
        self.steps |= {record.name: record for record in stored}
        self.open_steps = sum(record.status in OPEN for record in self.steps.values())
        self.holding: Counter[str] = Counter()  # links that hold, by the step that they lead to
        self.broken: Counter[str] = Counter()
        self.doomed: set[str] = set()  # a link to them was broken by a failure
        self.needed = Counter({name: len(links) for name, links in graph.links_from.items()})
        self.gated: set[str] = set()  # they wait for an earlier run
        self.is_stopping = False  # nothing new starts
        self._context = context
        self._table = table

    def save(self, record: StepRecord) -> None:
        self._table.put(f"{self.run.id}/{record.name}", record)

    def emit(self, kind: EventKind, **fields: Any) -> None:
        event = JobEvent(kind, run=self.run.id, flow=self.run.flow, **fields)
        event.author, event.silent = self.run.options.author, self.run.options.silent
        if kind == "run_ended" or (kind == "run_failing" and self.plan.alert == "first"):
            event.alerts = self._alerted()
        self._context.emit(event)

    def _alerted(self) -> list[str]:
        """Whoever follows the run, and unless it is silent, the watchers that its flow names."""
        options, named, verdict = self.run.options, self.plan.watchers, self.run.verdict
        if not named or options.silent or verdict is RunStatus.SKIPPED:
            return options.watchers
        by_verdict = {RunStatus.OK: named.success, RunStatus.FAILED: named.failure}
        return options.watchers + named.both + by_verdict.get(verdict, [])

    def count_link(self, link: FlowLink, child: FlowStep) -> None:
        """Takes in what became of a link whose source has ended."""
        parent = self.steps[link.step]
        (self.holding if holds(link, parent) else self.broken)[child.name] += 1
        if parent.blamed and not holds(link, parent):
            self.doomed.add(child.name)

    def matched(self, step: FlowStep) -> list[int]:
        links = [link for link in step.after if holds(link, self.steps[link.step])]
        members = [(link, each) for link in links for each in self.steps[link.step].members]
        return sorted({member.store for link, member in members if _matches(link, member)})

    def inherited(self, step: FlowStep, store: int) -> Values:
        """The outputs of its direct parents. Within a parent, those of the same store win."""
        outputs: Values = {}
        for parent in self.graph.parents(step):
            record = self.steps[parent]
            if record.status not in OPEN:
                for member in sorted(record.members, key=lambda each: each.store == store):
                    outputs |= member.outputs
        return outputs

    def has_cleared(self, name: str, level: int) -> bool:
        """Whether a later run of a pipeline may start its step of this name."""
        if level == 3:
            return False
        children = [child.name for _, child in self.graph.links_from.get(name, ())]
        names = [name, *children] if level == 2 else [name]
        return all(self.steps[each].status not in OPEN for each in names if each in self.steps)
