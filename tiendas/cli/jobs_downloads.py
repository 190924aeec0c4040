"""Fetching a run's files from its stores."""

from pathlib import Path

from tiendas.cli.options import end_if_silent
from tiendas.jobs.client import Jobs
from tiendas.jobs.define.context import inside
from tiendas.jobs.model.records import RunState
from tiendas.model.errors import BadInput, NoAnswer, Refused
from tiendas.system.files import replacing
from tiendas.system.output import Output


def fetch_files(jobs: Jobs, state: RunState, folder: Path, out: Output) -> None:
    """One store's trouble costs only its own files."""
    members = [(step.name, it) for step in state.steps.values() for it in step.members if it.files]
    if not members:
        raise Refused(f"run {state.run.id} has offered no files")
    silent, refusals = set(), []
    for step, it in members:
        for file in it.files:
            try:
                path = inside(folder / state.run.id / step / str(it.store), file.name)
                path.parent.mkdir(parents=True, exist_ok=True)
                with replacing(path) as saved:
                    saved.writelines(jobs.read_file(it.store, file))
            except NoAnswer:
                silent.add(it.store)
            except (Refused, BadInput) as refusal:
                refusals.append(f"store {it.store}: {refusal}")
            else:
                out.result({"step": step, "store": it.store, "file": str(path)}, f"Wrote {path}.")
    if refusals:
        raise Refused("; ".join(refusals))
    end_if_silent(jobs.chain, sorted(silent))
