"""The Python files of a config's `jobs` folder. Only a worker imports them."""

import os
import sys
import traceback
from functools import cache
from importlib import import_module
from pathlib import Path
from types import ModuleType

from tiendas.jobs.define.authoring import Job
from tiendas.jobs.model.limits import one_line
from tiendas.jobs.model.specs import JobSpec
from tiendas.jobs.model.worker_messages import JobsListed
from tiendas.model.errors import TiendasError

BUILT_IN = "tiendas.jobs.define.built_in"
_PACKAGE = "store_jobs"  # so that a file named like a standard module hides nothing


def python_files(config_folder: Path) -> list[Path]:
    folder = config_folder / "jobs"
    try:
        names = sorted(os.listdir(folder))
    except OSError:
        return []
    return [folder / name for name in names if name.endswith(".py") and name[0] != "."]


def make_importable(config_folder: Path) -> None:
    package = sys.modules[_PACKAGE] = ModuleType(_PACKAGE)
    package.__path__ = [str(config_folder / "jobs")]
    sys.path += package.__path__


@cache
def jobs_in(module: str) -> dict[str, Job]:
    found = vars(import_module(module)).values()
    own = [each for each in found if isinstance(each, Job) and each.function.__module__ == module]
    return {each.name: each for each in own}


def describe(config_folder: Path) -> JobsListed:
    """A file that does not load costs only its own jobs."""
    jobs: dict[str, JobSpec] = {}
    problems = []
    for path in python_files(config_folder):
        module = f"{_PACKAGE}.{path.stem}"
        try:
            specs = {name: each.spec(module) for name, each in jobs_in(module).items()}
        except (Exception, SystemExit) as error:
            stack = traceback.extract_tb(error.__traceback__)
            lines = [f", line {each.lineno}" for each in stack if each.filename == str(path)]
            problems.append(one_line(f"{path}{''.join(lines[-1:])}: {in_words(error)}"))
            continue
        if twice := specs.keys() & jobs.keys():
            problems.append(one_line(f"{path}: an earlier file has a job {min(twice)} already"))
        else:
            jobs |= specs
    return JobsListed(list(jobs.values()), problems)


def in_words(error: BaseException) -> str:
    return str(error) if isinstance(error, TiendasError) else f"{type(error).__name__}: {error}"
