"""Parameters: merging the layers, filling in ${...}, and checking values against their types."""

import math
import re
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from typing import Any

import msgspec
from msgspec.structs import replace

from tiendas.jobs.model.limits import MAX_DEPTH, MAX_VALUE_CHARS
from tiendas.jobs.model.specs import FlowPlan, FlowStep, JobCatalogue, JobSpec, Layer, Param, Values
from tiendas.model.errors import BadInput, Refused

_CLOCK_FIELDS = ("year", "month", "day", "hour", "minute", "second", "millisecond")
RESERVED = frozenset(
    {"job.name", "job.attempt", "flow.name", "run.id", "run.uuid"}
    | {"project.name", "project.version"}
    | {f"run.start.{field}" for field in (*_CLOCK_FIELDS, "timestamp", "timezone")}
)
_MARKS = re.compile(r"(\$\$\{|\$\{|\})")
_NUMBER = re.compile(r"[+-]?(\d{1,18}|(?P<real>\d*\.?\d+(e[+-]?\d+)?))", re.ASCII | re.IGNORECASE)
_FLAGS = {
    **dict.fromkeys(("true", "yes", "on", "1"), True),
    **dict.fromkeys(("false", "no", "off", "0"), False),
}


class Unset(BadInput):
    """A value is missing, which a parent's outputs may yet supply."""


def start_names(moment: datetime) -> Values:
    """The values of `run.start.*`. They are padded with zeros, so that file names sort."""
    parts = f"{moment:%Y %m %d %H %M %S} {moment.microsecond // 1000:03}".split()
    values = dict(zip(_CLOCK_FIELDS, parts, strict=True))
    values["timestamp"] = moment.isoformat(timespec="milliseconds")
    values["timezone"] = str(moment.tzinfo)
    return {f"run.start.{field}": value for field, value in values.items()}


def store_layers(catalogue: JobCatalogue, job: JobSpec) -> list[Layer]:
    """The three lowest layers, which the executing store supplies."""
    own = {name: each.default for name, each in job.params.items() if each.default is not None}
    return [
        Layer("store", catalogue.params),
        Layer("defaults for all jobs", catalogue.defaults),
        Layer(f"defaults of {job.name}", own | job.defaults),
    ]


def dotted(values: Values, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Every value, and those inside tables as `table.name` too."""
    for name, value in values.items():
        yield prefix + name, value
        if isinstance(value, dict):
            yield from dotted(value, f"{prefix}{name}.")


def refuse_reserved(values: Values, where: str) -> None:
    for name, _ in dotted(values):
        if name in RESERVED:
            raise BadInput(f"{where}: {name} is a reserved name, and cannot be set")


def words_in_templates(value: object) -> set[str]:
    """Every word after a ${ in this data. Since names nest, any of them may be a name."""
    insides = re.findall(r'\$\{([^"]*)', as_text(value))
    return {word for inside in insides for word in re.findall(r"[^\s${}.]+", inside)}


def as_text(value: object) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    return msgspec.json.encode(value).decode()


class Scope:
    """Merged layers, lowest first. A value is filled in when it is first asked for."""

    def __init__(self, layers: Iterable[Layer]) -> None:
        self.merged = {
            name: (value, layer) for layer in layers for name, value in dotted(layer.values)
        }
        self._filled: Values = {}
        self._chain: list[str] = []

    def value(self, name: str) -> Any:
        if name in self._filled:
            return self._filled[name]
        chain = " -> ".join([*self._chain, name[:100]])
        if name not in self.merged:
            raise Unset(f"nothing sets {name[:100]!r}" + f": {chain}" * bool(self._chain))
        if name in self._chain:
            raise BadInput(f"a cycle: {chain}")
        if len(self._chain) >= MAX_DEPTH:
            raise BadInput(f"too long a chain of names: {chain}")
        value, layer = self.merged[name]
        self._chain.append(name)
        try:
            self._filled[name] = value if layer.literal else self._fill_within(value)
        finally:
            self._chain.pop()
        return self._filled[name]

    def settle(self, values: Values) -> None:
        self._filled |= values

    def fill(self, template: str) -> Any:
        """A template that is one ${name} keeps that value's type. `$${` stands for `${`."""
        if "${" not in template:
            return template
        open_names: list[list[Any]] = [[]]
        for piece in filter(None, _MARKS.split(template)):
            if piece == "${":
                open_names.append([])
            elif piece == "}" and len(open_names) > 1:
                name = self._joined(open_names.pop())
                open_names[-1].append(self.value(name))
            else:
                open_names[-1].append("${" if piece == "$${" else piece)
        if len(open_names) > 1:
            raise BadInput(f"{self._where}: a ${{ is never closed in {template[:100]!r}")
        (pieces,) = open_names
        return pieces[0] if len(pieces) == 1 else self._joined(pieces)

    @property
    def _where(self) -> str:
        return " -> ".join(self._chain) or "a template"

    def _fill_within(self, value: Any) -> Any:
        if isinstance(value, str):
            return self.fill(value)
        if not isinstance(value, list | dict):
            return value
        filled, room = [], MAX_VALUE_CHARS
        for each in value.values() if isinstance(value, dict) else value:
            filled.append(self._fill_within(each))
            room = self._spend(room, as_text(filled[-1]) + ",")
        return dict(zip(value, filled, strict=True)) if isinstance(value, dict) else filled

    def _joined(self, pieces: list[Any]) -> str:
        texts, room = [], MAX_VALUE_CHARS
        for piece in pieces:
            texts.append(as_text(piece))
            room = self._spend(room, texts[-1])
        return "".join(texts)

    def _spend(self, room: int, text: str) -> int:
        if len(text) > room:
            raise BadInput(f"{self._where}: longer than {MAX_VALUE_CHARS:,} characters")
        return room - len(text)


def typed_params(job: JobSpec, scope: Scope) -> Values:
    """The job's own parameters. One that is optional and unset is None."""
    params: Values = {}
    for name, param in job.params.items():
        value = scope.value(name) if name in scope.merged else None
        if value is None and param.required:
            raise Unset(f"the job {job.name} needs a value: add {name}=...")
        params[name] = None if value is None else typed(name, param, value)
    return params


def typed(name: str, param: Param, value: Any) -> Any:
    text, wanted = as_text(value), str(param.type)
    try:
        match param.type:
            case "text" if "\0" not in text:
                return text
            case "flag":
                wanted = "true or false"
                return _FLAGS[text.strip().lower()]
            case "choice":
                wanted = f"one of {', '.join(param.choices)}"
                return param.choices[param.choices.index(text)]
            case "number":
                wanted = "a whole number" if param.whole else "a number"
                return _number(text.strip(), whole=param.whole)
            case "datetime":
                wanted = "a date and time such as 2030-01-31T09:00"
                return datetime.fromisoformat(text.strip()).isoformat()
            case "data":
                wanted = "JSON"
                return msgspec.json.decode(value) if isinstance(value, str) else value
    except (KeyError, ValueError, RecursionError, msgspec.DecodeError):
        pass
    raise BadInput(f"{name} must be {wanted}, not {text[:100]!r}")


def _number(text: str, *, whole: bool) -> float:
    found = _NUMBER.fullmatch(text[:100]) if len(text) <= 100 else None
    if not found or not math.isfinite(float(text)):
        raise ValueError
    if not found["real"]:
        return int(text)
    if whole and not (float(text).is_integer() and abs(float(text)) < 2**53):
        raise ValueError
    return int(float(text)) if whole else float(text)


def run_names(plan: FlowPlan, run: str, uuid: str, start: datetime) -> Values:
    return start_names(start) | {
        "flow.name": plan.name,
        "run.id": run,
        "run.uuid": uuid,
        "project.name": plan.project,
        "project.version": plan.version,
    }


def trial_names(plan: FlowPlan, home: int) -> Values:
    """Stand-ins, for checking a run that has not begun."""
    return run_names(plan, f"{home}-0", "", datetime.fromtimestamp(0, UTC))


def step_layers(plan: FlowPlan, step: FlowStep, arguments: Values, outputs: Values) -> list[Layer]:
    upper = [
        Layer("run", arguments, literal=True),
        Layer("parents' outputs", outputs, literal=True),
        Layer("step", step.params),
    ]
    return [layer for layer in (*plan.layers, *upper) if layer.values]


def installed(catalogue: JobCatalogue, name: str, store: int) -> JobSpec:
    if job := catalogue.jobs.get(name):
        return job
    why = "; ".join(catalogue.problems) or f"see `tiendas job list --id {store}`"
    raise Refused(f"the job {name} is not installed on store {store}: {why}")


def scope_of(
    catalogue: JobCatalogue, job: JobSpec, layers: list[Layer], names: Values, attempt: int = 0
) -> Scope:
    reserved = Layer("reserved", names | {"job.name": job.name, "job.attempt": attempt}, True)
    return Scope([*store_layers(catalogue, job), *layers, reserved])


def prepare(job: JobSpec, scope: Scope) -> tuple[JobSpec, Values]:
    """The job with its command filled in, and its parameters."""
    params = typed_params(job, scope)
    return _filled(job, scope, params) if job.argv else job, params


def _filled(job: JobSpec, scope: Scope, params: Values) -> JobSpec:
    scope.settle(params)  # the command gets them as they were checked

    def fill(template: str) -> str:
        text = as_text(scope.fill(template))
        if "\0" in text:
            raise BadInput("a command cannot be given a NUL character")
        return text

    workdir = fill(job.workdir)
    if workdir.startswith("/") or ".." in re.split(r"[/\\]", workdir):
        raise BadInput(f"the workdir {workdir[:100]!r} is outside the store's work folder")
    return replace(
        job,
        argv=list(map(fill, job.argv)),
        before=list(map(fill, job.before)),
        after=list(map(fill, job.after)),
        workdir=workdir,
        env={name: fill(value) for name, value in job.env.items()},
    )
