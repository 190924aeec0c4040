"""The `job` and `flow` commands."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tiendas.cli.options import AnyStore, end_if_silent
from tiendas.jobs.define.arguments import parse_arguments, parse_stores
from tiendas.system.commands import DEFAULT_CONFIG, AsJson, Author, ConfigDir, Ref, new_app
from tiendas.system.output import Output

if TYPE_CHECKING:
    from tiendas.jobs import Flow, Jobs, RunOptions

job_app = new_app("Run a back-office job in the stores, and follow runs.")
flow_app = new_app("Run or explain a flow: several jobs, linked.")

Arguments = Annotated[
    list[str] | None, typer.Argument(metavar="[KEY=VALUE]...", help="Its parameters.")
]
FlowFile = Annotated[
    str, typer.Argument(metavar="FILE", help="A flow file, or its name in the flows folder.")
]
RunId = Annotated[str, typer.Argument(metavar="RUN", help="Its id, such as 0-12.")]
Wait = Annotated[bool, typer.Option("--wait", help="Follow it to its end; exit 1 if it fails.")]
Home = Annotated[int | None, typer.Option(metavar="ID", help="The store that owns the run.")]
Stores = Annotated[
    str | None, typer.Option("--on", metavar="IDS", help="As in 0,2, or all. Default: its home.")
]
Watch = Annotated[
    list[str] | None, typer.Option(metavar="WATCHER", help="Tell this watcher how it ends.")
]
Silent = Annotated[bool, typer.Option("--silent", help="Tell no watcher but those of --watch.")]


def register(app: typer.Typer) -> None:
    app.add_typer(job_app, name="job", rich_help_panel="Back office")
    app.add_typer(flow_app, name="flow", rich_help_panel="Back office")


@job_app.command("run")
def run_job(
    name: Annotated[str, typer.Argument(metavar="NAME", help="An installed job.")],
    words: Arguments = None,
    on: Stores = None,
    home: Home = None,
    wait: Wait = False,
    retries: Annotated[int, typer.Option(metavar="N", help="Attempts after the first.")] = 0,
    timeout: Annotated[
        str | None, typer.Option(metavar="TIME", help="Kill an attempt after this long, as in 30s.")
    ] = None,
    watch: Watch = None,
    silent: Silent = False,
    ref: Ref = None,
    author: Author = None,
    config: ConfigDir = DEFAULT_CONFIG,
    as_json: AsJson = False,
) -> None:
    """Run one job on some stores."""
    from tiendas.jobs import Flow

    step = {"on": parse_stores(on), "retries": retries} | ({"timeout": timeout} if timeout else {})
    flow = Flow.of_job(name, "first" if home is None else home, **step)
    with _connect(config) as jobs:
        options = run_options(author, ref, watch, silent=silent)
        _start(jobs, flow, words, options, Output(as_json), wait=wait)


@flow_app.command("run")
def run_flow(
    file: FlowFile,
    words: Arguments = None,
    home: Home = None,
    wait: Wait = False,
    watch: Watch = None,
    silent: Silent = False,
    ref: Ref = None,
    author: Author = None,
    config: ConfigDir = DEFAULT_CONFIG,
    as_json: AsJson = False,
) -> None:
    """Check a flow, then run it."""
    with _connect(config) as jobs:
        flow = jobs.flow(file)
        flow.base.home = flow.base.home if home is None else home
        options = run_options(author, ref, watch, silent=silent)
        _start(jobs, flow, words, options, Output(as_json), wait=wait)


@flow_app.command()
def explain(
    file: FlowFile,
    words: Arguments = None,
    config: ConfigDir = DEFAULT_CONFIG,
    as_json: AsJson = False,
) -> None:
    """Show a flow's steps and links, and where each value comes from. Nothing runs."""
    from tiendas.cli.jobs_tables import show_explanation

    out = Output(as_json)
    with _connect(config) as jobs:
        flow = jobs.flow(file)
        steps, was_checked = jobs.explain(flow, parse_arguments(words))
    show_explanation(out, flow.base, steps)
    if not was_checked:
        out.note("No store answered, so it is not known whether they have these jobs.")


@job_app.command("list")
def list_all(
    store: AnyStore = None,
    only_installed: Annotated[bool, typer.Option("--installed", help="No runs.")] = False,
    only_runs: Annotated[bool, typer.Option("--runs", help="Only runs.")] = False,
    limit: Annotated[int, typer.Option(min=1, max=1000, help="Runs of each home.")] = 20,
    config: ConfigDir = DEFAULT_CONFIG,
    as_json: AsJson = False,
) -> None:
    """List what is installed, and the latest runs."""
    from tiendas.cli.jobs_tables import show_installed, show_runs

    out = Output(as_json)
    with _connect(config) as jobs:
        stores = jobs.stores if store is None else [store]
        runs = jobs.runs(stores, limit)
        if runs and (only_installed or not only_runs):
            show_installed(out, jobs.catalogues(runs))
        if runs and (only_runs or not only_installed):
            show_runs(out, [run for each in runs.values() for run in each])
        end_if_silent(jobs.chain, [each for each in stores if each not in runs])


@job_app.command()
def show(
    run: RunId, wait: Wait = False, config: ConfigDir = DEFAULT_CONFIG, as_json: AsJson = False
) -> None:
    """Show a run: its log, and each step's result on each store."""
    from tiendas.cli import jobs_following

    out = Output(as_json)
    with _connect(config) as jobs:
        state = jobs.show(run)
        if wait:
            raise typer.Exit(not jobs_following.follow(jobs, [run], out))
        jobs_following.recount(jobs, state, out)


@job_app.command()
def cancel(
    run: RunId, author: Author = None, config: ConfigDir = DEFAULT_CONFIG, as_json: AsJson = False
) -> None:
    """Stop a run, and kill what it has running and the runs that it has called."""
    from tiendas.cli.jobs_tables import stopping, unconfirmed

    with _connect(config) as jobs:
        it = jobs.cancel(run, author)
    told = f"is {it.status}" if it.verdict == "cancelled" else f"had ended already, as {it.status}"
    result = {"run": it.id, "status": it.status} | stopping(it)
    Output(as_json).result(result, f"Run {it.id} {told}.{unconfirmed(it)}")


@job_app.command()
def download(
    run: RunId,
    to: Annotated[Path, typer.Option(metavar="FOLDER", help="Where they go.")] = Path(),
    config: ConfigDir = DEFAULT_CONFIG,
    as_json: AsJson = False,
) -> None:
    """Fetch the files of a run from its stores, into RUN/STEP/STORE/ of a folder."""
    from tiendas.cli.jobs_downloads import fetch_files

    with _connect(config) as jobs:
        fetch_files(jobs, jobs.show(run), to, Output(as_json))


def _connect(config: Path) -> "Jobs":
    from tiendas.jobs import Jobs

    return Jobs(config)


def run_options(
    author: str | None,
    ref: str | None = None,
    watch: list[str] | None = None,
    *,
    silent: bool = False,
) -> "RunOptions":
    from tiendas.jobs.define.settings import shaped
    from tiendas.jobs.model.specs import RunOptions, Word
    from tiendas.operator.side_doors import stamp

    by = stamp(author, None, ref)
    return RunOptions(
        by.author, silent, [shaped(name, Word, "--watch") for name in watch or ()], by.ref
    )


def _start(
    jobs: "Jobs",
    flow: "Flow",
    words: list[str] | None,
    options: "RunOptions",
    out: Output,
    *,
    wait: bool,
) -> None:
    from tiendas.cli.jobs_following import follow

    runs = jobs.submit(flow, parse_arguments(words), options)
    if wait:
        raise typer.Exit(not follow(jobs, [run.id for run in runs], out))
    for run in runs:
        told = run.message or f"`tiendas job show {run.id} --wait` follows it"
        out.result({"run": run.id, "status": run.status}, f"Run {run.id}, {run.status}: {told}.")
