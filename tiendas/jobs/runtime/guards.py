"""Ties users' grants to the rules, which cannot read the users' file themselves."""

from collections.abc import Callable

from tiendas.jobs.model.peer_messages import StartAttempt
from tiendas.jobs.model.records import Schedule
from tiendas.jobs.model.specs import FlowPlan, JobSpec, Operation, RunOptions, Values
from tiendas.jobs.planning.graph import Graph
from tiendas.jobs.planning.params import scope_of
from tiendas.jobs.planning.rights import JobRights
from tiendas.jobs.rules.engine import JobsEngine
from tiendas.settings.grants import SCHEDULES
from tiendas.settings.users import Directory


def guard(engine: JobsEngine, directory: Callable[[], Directory]) -> None:
    """Has the engine check each run of a user, with the grants of that moment."""
    context = engine.context

    def at_home(plan: FlowPlan, arguments: Values, options: RunOptions) -> None:
        if options.user:
            rights, own = (
                JobRights.of(options.user, directory()),
                {context.store: context.catalogue},
            )
            rights.check_run(Graph(plan), arguments, context.store, context.stores, own)
            if options.schedule:
                rights.require([SCHEDULES], "keep a schedule", context.store)

    def at_schedule(operation: Operation, schedule: Schedule, by: RunOptions) -> None:
        if by.user:
            JobRights.of(by.user, directory()).check_schedule(
                operation, context.store, context.catalogue
            )
            for task in schedule.tasks:
                at_home(task.plan, task.arguments, by)

    def at_executor(start: StartAttempt, job: JobSpec, _: Values) -> None:
        if start.options.user:
            rights = JobRights.of(start.options.user, directory())
            rights.check_job(job.name, context.store, context.catalogue)
            job = context.catalogue.jobs[job.name]
            scope = scope_of(context.catalogue, job, start.layers, start.reserved, start.attempt)
            rights.check_values(job, context.store, context.catalogue, scope)

    engine.home.guards.append(at_home)
    engine.schedules.guards.append(at_schedule)
    engine.executor.guards.append(at_executor)
