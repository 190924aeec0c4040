"""Jobs as one user may see and run them. The page, the API and Slack all come through here."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from hashlib import blake2s
from pathlib import Path
from typing import TypeVar

from msgspec.structs import asdict

from tiendas.jobs.client import Jobs
from tiendas.jobs.define.flow import Flow
from tiendas.jobs.define.flow_files import flow_files, load_flow
from tiendas.jobs.model import requests
from tiendas.jobs.model.limits import MAX_SHARED_BYTES, as_data
from tiendas.jobs.model.peer_messages import Message
from tiendas.jobs.model.records import JobRun, StepRecord
from tiendas.jobs.model.specs import JobCatalogue, JobSpec, Param, RunOptions, Values
from tiendas.jobs.planning.dry_run import check_run
from tiendas.jobs.planning.graph import Graph
from tiendas.jobs.planning.rights import JobRights, for_params
from tiendas.model.errors import BadInput, Forbidden, TiendasError
from tiendas.operator.chain import Chain
from tiendas.serving.log import log
from tiendas.settings.grants import ADMIN, JOB_GRANTS, JOBS, RUNS
from tiendas.web.api.routing import names_at
from tiendas.web.console import Console
from tiendas.web.jobs import bodies
from tiendas.web.jobs.bodies import view_of
from tiendas.web.stores import Stores

T = TypeVar("T")

PRODUCTS_NAMED = 500
RUNS_LISTED = 50
RUNS_SEARCHED = 1_000  # of each home, for those of a user who may not read everyone's


class UserJobs(Jobs):
    """It never waits for a store that is known to be down."""

    def __init__(self, chain: Chain, stores: Stores, rights: JobRights) -> None:
        super().__init__(chain)
        self.rights = rights
        self.missing = stores.missing
        self._known = stores

    def offers(self) -> bodies.RunnableList:
        catalogues = self.installed
        offers: dict[str, bodies.RunnableView] = {}
        for store, catalogue in catalogues.items():
            for name, job in catalogue.jobs.items():
                with suppress(Forbidden):
                    self.rights.check_job(name, store, catalogue)
                    offers.setdefault(name, self._offer(job, store, catalogue)).stores.append(store)
        flows, problems = [], [each for one in catalogues.values() for each in one.problems]
        for name, path in self.flow_files.items():
            try:
                flows.append(self._offer_flow(name, load_flow(path)))
            except Forbidden:
                continue
            except BadInput as error:
                problems.append(str(error))
        if problems and not self.rights.has([ADMIN]):  # they quote the files
            problems = ["Some jobs or flows did not load. An administrator can see why."]
        silent = [
            f"{self._known.name(s)} did not answer." for s in self.stores if s not in catalogues
        ]
        listed = sorted([*flows, *offers.values()], key=lambda each: (each.group, each.name))
        return bodies.RunnableList(offers=listed, problems=[*dict.fromkeys(problems), *silent])

    def start(self, work: bodies.WorkBody, ref: str) -> list[bodies.RunBriefView]:
        flow, arguments = self.permitted(work)
        runs = self.submit(flow, arguments, self.options(ref), ask_first=False)
        for run in runs:
            self.note("run_started", f"started {run.flow} as run {run.id}")
        return list(map(_brief, runs))

    def permitted(self, work: bodies.WorkBody) -> tuple[Flow, Values]:
        if work.kind == "flow":
            flow = self._named_flow(work)
            flow.file = None  # its path is not for visitors
        else:
            own = [store for store in self.stores if self.rights.has([JOBS], store)]
            on = work.on or (own or self.stores)[:1]
            flow = Flow.of_job(work.name, on[0], on=on)
        graph = flow.graph()
        return flow, self.checked(graph, self.homes(graph.plan), work.arguments)

    def checked(self, graph: Graph, homes: list[int], arguments: Values) -> Values:
        """Grants come first, so that a fault tells nothing of a job that the user may not run."""
        plan = graph.plan
        arguments = dict(as_data(arguments, "the arguments", MAX_SHARED_BYTES))
        if blank := [name for name, value in arguments.items() if value is None]:
            raise BadInput(f"{blank[0][:100]!r} has no value: leave it out to use its default")
        self.check_rights(graph, homes, arguments)
        declared = set(plan.params).union(*[layer.values for layer in plan.layers])
        for home in homes:
            self._require_up(home)
            for step in plan.steps:
                for store in self.installed.keys() & graph.stores(step, home, self.stores):
                    job = self.installed[store].jobs.get(step.job or "")
                    if not job and step.on != "matched":
                        raise BadInput(f"{self.chain.title(store)} has no job {step.job}")
                    declared.update(job.params if job and plan.lone else ())
        # An undeclared name could replace a store-wide value that a command's template reads.
        if stray := set(arguments).difference(declared):
            known = ", ".join(sorted(declared)) or "none"
            raise BadInput(f"{plan.name} has no parameter {min(stray)[:100]!r}; it has {known}")
        for home in homes:
            check_run(graph, arguments, home, self.stores, self.installed)
        return arguments

    def check_rights(self, graph: Graph, homes: list[int], arguments: Values) -> None:
        for home in homes:
            self.rights.check_run(graph, arguments, home, self.stores, self.installed)

    def options(self, ref: str) -> RunOptions:
        """Each user's refs are their own."""
        user = self.rights.user
        key = blake2s(ascii((user, ref)).encode(), digest_size=12).hexdigest()
        return RunOptions(user, key=f"web-{key}", user=user)

    def latest(self) -> bodies.RunList:
        reads_all = self.rights.has([RUNS])
        asked = requests.ReadRuns(limit=RUNS_LISTED if reads_all else RUNS_SEARCHED)
        found = self.ask_each(self.stores, asked, list[JobRun], if_able=True)
        runs = [r for each in found.values() for r in each if reads_all or self._is_own(r)]
        runs.sort(key=lambda run: -run.started_at)
        silent = [store for store in self.stores if store not in found]
        return bodies.RunList(
            runs=list(map(_brief, runs[:RUNS_LISTED])),
            silent=silent,
            missing=self.missing(silent, "runs"),
        )

    def brief(self, run: str) -> bodies.RunBriefView:
        return _brief(self._readable(run))

    def whole(self, run: str) -> bodies.WholeRunView:
        self._readable(run)
        state, graph = self.show(run), Graph(self.plan(run))
        steps = [asdict(graph.steps[name]) | asdict(state.steps[name]) for name in graph.order]
        return view_of(
            _brief(state.run),
            bodies.WholeRunView,
            arguments=state.run.arguments,
            steps=steps,
            names=self._names_in(state.steps.values()),
        )

    def _names_in(self, steps: Iterable[StepRecord]) -> dict[str, str]:
        """Of the products in outputs that are units by product."""
        outputs = [it for step in steps for each in step.members for it in each.outputs.values()]
        keys = {key for each in outputs if isinstance(each, dict) for key in each}
        if keys and (store := next(iter(self._known.answering), None)) is not None:
            with suppress(TiendasError):  # the page then shows their ids
                return names_at(self.chain, store, sorted(keys)[:PRODUCTS_NAMED])
        return {}

    def log_of(self, run: str, after: int) -> bodies.RunEventList:
        self._readable(run)
        page = self.ask(self._home(run), requests.ReadEvents(after, run), requests.JobEventPage)
        return view_of(page, bodies.RunEventList)

    def file_of(self, run: str, store: int, name: str) -> Iterator[bytes]:
        """Only a file that the run itself lists, so a name reaches nothing else at the store."""
        self._readable(run)
        members = [each for step in self.show(run).steps.values() for each in step.members]
        files = [it for each in members if each.store == store for it in each.files]
        if not (named := [each for each in files if each.name == name]):
            raise BadInput(f"run {run} made no such file at that store")
        return self.read_file(store, max(named, key=lambda each: each.version))

    def stop(self, run: str) -> bodies.RunBriefView:
        """Another user's run takes the grants that starting it would."""
        if not self._is_own(found := self._readable(run)):
            self.check_rights(Graph(self.plan(run)), [self._home(run)], found.arguments)
        stopped = self.cancel(run, self.rights.user)
        self.note("run_cancelled", f"cancelled run {run}")
        return _brief(stopped)

    def note(self, event: str, done: str) -> None:
        log(event, f"{self.rights.user} {done}", user=self.rights.user)

    @cached_property
    def installed(self) -> dict[int, JobCatalogue]:
        return self.ask_each(self.stores, requests.ReadCatalogue(), JobCatalogue, if_able=True)

    @property
    def flow_files(self) -> dict[str, Path]:
        return flow_files(self.chain.config.folder)

    def _is_own(self, run: JobRun) -> bool:
        return run.options.user == self.rights.user

    def _readable(self, name: str) -> JobRun:
        run = self.ask(self._home(name), requests.ReadRun(name, None), requests.RunPage).run
        if not self._is_own(run):
            self.rights.require([RUNS], "see other users' runs")
        return run

    def _named_flow(self, work: bodies.WorkBody) -> Flow:
        """By name only: a user never gives a path."""
        if work.on:
            raise BadInput("a flow names its own stores: leave them out")
        if not (path := self.flow_files.get(work.name)):
            raise BadInput(f"there is no flow {work.name}")
        try:
            return load_flow(path)
        except BadInput:
            self.rights.require([ADMIN], f"see why the flow {work.name} did not load")
            raise

    def _offer(self, job: JobSpec, store: int, catalogue: JobCatalogue) -> bodies.RunnableView:
        guarded, params = for_params(catalogue, job.name), []
        for name, param in job.params.items():
            shown = _param(name, param, locked=not self.rights.has(guarded.get(name, []), store))
            is_set = name in catalogue.params | catalogue.defaults | job.defaults
            if shown.locked or is_set:  # what the store sets may be a secret
                shown.default, shown.required = None, False
            params.append(shown)
        group = job.name.partition(".")[0] if "." in job.name else "general"
        return bodies.RunnableView(
            kind="job", name=job.name, group=group, help=job.help, stores=[], params=params
        )

    def _offer_flow(self, name: str, flow: Flow) -> bodies.RunnableView:
        graph, everyone = flow.graph(), self.stores
        homes, steps = self.homes(graph.plan), graph.plan.steps
        self.check_rights(graph, homes, {})
        return bodies.RunnableView(
            kind="flow",
            name=name,
            group="flows",
            help=f"Steps: {', '.join(graph.order[:12])}{'…' * (len(steps) > 12)}",
            stores=sorted(graph.stores_used(homes, everyone)),
            params=[_param(key, each, locked=False) for key, each in flow.form().items()],
        )

    def _require_up(self, store: int) -> None:
        with self._known.reach(store):
            pass

    def ask(self, store: int, request: Message, kind: type[T]) -> T:
        self._require_up(store)
        return super().ask(store, request, kind)

    def ask_each(
        self, stores: Iterable[int], request: Message, kind: type[T], *, if_able: bool = False
    ) -> dict[int, T]:
        up = [store for store in stores if store in self._known.answering]
        return super().ask_each(up, request, kind, if_able=if_able)


@contextmanager
def jobs_of(console: Console, user: str) -> Iterator[UserJobs]:
    rights = JobRights.of(user, console.access.read())
    rights.require_somewhere(JOB_GRANTS)
    with console.stores.reach() as chain:
        yield UserJobs(chain, console.stores, rights)


def _param(name: str, param: Param, *, locked: bool) -> bodies.ParamView:
    needed = param.required and param.default is None
    return view_of(param, bodies.ParamView, name=name, locked=locked, required=needed)


def _brief(run: JobRun) -> bodies.RunBriefView:
    return view_of(run, bodies.RunBriefView, name=run.flow, author=run.options.author)
