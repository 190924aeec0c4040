"""Back-office jobs and flows, run by the stores themselves in a process apart from selling."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tiendas.jobs.client import Jobs
    from tiendas.jobs.define.authoring import Result, job, resource
    from tiendas.jobs.define.context import Context
    from tiendas.jobs.define.flow import Flow
    from tiendas.jobs.model.specs import RunOptions, When
    from tiendas.jobs.timetable import Timetable

__all__ = [
    "Context",
    "Flow",
    "Jobs",
    "Result",
    "RunOptions",
    "Timetable",
    "When",
    "job",
    "resource",
]

_MODULES = {
    "Context": "define.context",
    "Flow": "define.flow",
    "Jobs": "client",
    "RunOptions": "model.specs",
    "Timetable": "timetable",
    "When": "model.specs",
}


def __getattr__(name: str) -> object:
    # On demand, so that neither a worker nor a command pays for what the other needs.
    if name not in __all__:
        raise AttributeError(name)
    return getattr(import_module(f"{__name__}.{_MODULES.get(name, 'define.authoring')}"), name)
