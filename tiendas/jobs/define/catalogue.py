"""A store's catalogue: the built-in jobs, its Python files and its `jobs.toml`."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated

from msgspec import Meta
from msgspec.structs import replace

from tiendas.jobs.define.flow import declared_param
from tiendas.jobs.define.python_files import BUILT_IN, jobs_in, python_files
from tiendas.jobs.define.settings import located, shaped
from tiendas.jobs.model.limits import MAX_PARAMS_BYTES, as_data
from tiendas.jobs.model.specs import Access, JobCatalogue, JobSpec, LockSpec, Shape, Values, Word
from tiendas.jobs.model.worker_messages import JobsListed
from tiendas.jobs.planning.params import refuse_reserved
from tiendas.jobs.planning.rights import checked_access
from tiendas.model.errors import BadInput
from tiendas.settings.config import own_file
from tiendas.settings.toml import read_toml
from tiendas.system.files import file_version


class _JobsFile(Shape):
    workers: Annotated[int, Meta(ge=1, le=200)] = 16
    params: Values = {}
    defaults: Values = {}
    jobs: Values = {}
    locks: Values = {}
    access: Values = {}


class _Adjustment(Shape):
    """What the file may say of a Python job."""

    defaults: Values = {}


def fingerprint(folder: Path, store: int) -> list[object]:
    """Changes whenever the catalogue may have."""
    return versions([own_file(folder, "jobs", store), *python_files(folder)])


def versions(paths: list[Path]) -> list[object]:
    return [(path, file_version(path)) for path in paths]


def read_catalogue(
    folder: Path, store: int, stores: list[int], describe: Callable[[], JobsListed]
) -> JobCatalogue:
    """With a broken `jobs.toml` nothing runs, since it is not known what the file would forbid."""
    own = describe() if python_files(folder) else JobsListed([], [])
    built_in = [each.spec(BUILT_IN) for each in jobs_in(BUILT_IN).values()]
    catalogue = JobCatalogue(
        {each.name: each for each in built_in + own.jobs}, problems=own.problems
    )
    path = own_file(folder, "jobs", store)
    try:
        settings = read_toml(path) if path.exists() else {}
        with located(path):
            _apply(shaped(as_data(settings, "it", MAX_PARAMS_BYTES), _JobsFile), catalogue, stores)
    except BadInput as error:
        return JobCatalogue(problems=[str(error), *own.problems], is_broken=True)
    return catalogue


def _apply(file: _JobsFile, catalogue: JobCatalogue, stores: list[int]) -> None:
    refuse_reserved(file.params, "params")
    refuse_reserved(file.defaults, "defaults")
    catalogue.params, catalogue.defaults = file.params, file.defaults
    catalogue.workers = file.workers
    for name, settings in file.locks.items():
        where = f"locks.{name}"
        lock = shaped(settings, LockSpec, where, ("lease",))
        if lock.store is not None and lock.store not in stores:
            raise BadInput(f"{where}.store: the chain has no open store {lock.store}")
        if lock.lease_s < 1:
            raise BadInput(f"{where}.lease: it must be 1s or longer")
        catalogue.locks[shaped(name, Word, where)] = lock
    for name, settings in file.jobs.items():
        where = f"jobs.{name}"
        settings = dict(shaped(settings, Values, where))
        if not shaped(settings.pop("enabled", True), bool, f"{where}.enabled"):
            catalogue.jobs.pop(name, None)
        elif "argv" in settings:
            catalogue.jobs[name] = _command(name, settings, where)
        elif name in catalogue.jobs:
            defaults = shaped(settings, _Adjustment, where).defaults
            catalogue.jobs[name] = replace(catalogue.jobs[name], defaults=defaults)
        elif not catalogue.problems:  # otherwise it may be in a Python file that did not load
            raise BadInput(f'{where}: it needs `argv`; a name with a dot is written [jobs."a.b"]')
    catalogue.access = checked_access(shaped(file.access, Access, "access"), catalogue)


def _command(name: str, settings: Values, where: str) -> JobSpec:
    declared = shaped(settings.pop("params", {}), Values, f"{where}.params")
    refuse_reserved(dict.fromkeys(declared), f"{where}.params")
    job = shaped(settings | {"name": name, "module": ""}, JobSpec, where)
    for key, each in declared.items():
        job.params[key] = declared_param(key, each, f"{where}.params.{key}")
    if not job.argv:
        raise BadInput(f"{where}.argv: it needs a program")
    if any("${" in argv[0] for argv in (job.argv, job.before, job.after) if argv):
        raise BadInput(f"{where}: the program must be fixed; only its arguments take ${{...}}")
    return job
