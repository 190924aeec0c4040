"""A flow as people put it together, in Python or from a file."""

import re
import time
from itertools import pairwise
from pathlib import Path
from typing import Any, Literal, Self, get_args

from msgspec.structs import replace

from tiendas.jobs.define.authoring import Job
from tiendas.jobs.define.settings import shaped
from tiendas.jobs.model.limits import MAX_LINKS, MAX_PARAMS_BYTES, as_data
from tiendas.jobs.model.specs import (
    WORD,
    FlowLink,
    FlowPlan,
    FlowStep,
    Layer,
    Param,
    ParamType,
    Values,
)
from tiendas.jobs.planning.cron import next_turn
from tiendas.jobs.planning.graph import Graph
from tiendas.jobs.planning.params import typed
from tiendas.model.errors import BadInput

CLOCKS = ("timeout", "wait", "idle", "reach")
_FOR_EVERY_STEP = (*CLOCKS, "retries", "backoff", "stop_unneeded")
_DURATIONS = (*CLOCKS, "backoff")
_NOT_SETTINGS = {"steps", "layers", "lone", "project", "version"}
_JOINS: dict[str, Literal["all", "any"]] = {"&": "all", "|": "any"}


class Flow:
    """Its settings, and those of a step, have the names that they have in a flow file."""

    def __init__(self, name: str, /, params: Values | None = None, **settings: Any) -> None:
        if own := _NOT_SETTINGS.intersection(settings):
            raise BadInput(f"{min(own)}: there is no such setting")
        self._defaults = {key: settings.pop(key) for key in _FOR_EVERY_STEP if key in settings}
        any_step = shaped(self._defaults | {"name": "any"}, FlowStep, "", _DURATIONS)
        if isinstance(settings.get("watchers"), list):
            settings["watchers"] = {"both": settings["watchers"]}
        if isinstance(when := settings.get("schedule"), dict) and "at" in when:
            settings["schedule"] = when | {"at": str(when["at"])}  # TOML has its own times
        self.base = shaped({"name": name, "steps": [any_step]} | settings, FlowPlan)
        try:
            if self.base.schedule:
                next_turn(self.base.schedule, time.time())
        except BadInput as error:
            raise BadInput(f"schedule: {error}") from None
        self.base.params, values = _split_params({} if params is None else params)
        self.base.layers = [Layer("flow", values)]
        self.file: Path | None = None
        self._steps: dict[str, FlowStep] = {}
        self._settings: dict[str, Values] = {}
        self._joined: set[str] = set()  # their kind of join is settled
        self._links = 0

    @classmethod
    def of_job(cls, job: str | Job, home: int | str = "first", **step: Any) -> Self:
        """A lone job. Its runs never hold each other back."""
        name = job.name if isinstance(job, Job) else job
        if not re.match(WORD, name):
            raise BadInput(f"no job is named {name[:100]!r}: see `tiendas job list`")
        flow = cls(name, home=home, overlap="concurrent")
        flow.base.lone = True
        return flow.step(name, name, **step)

    def step(self, name: str, job: str | Job | None = None, /, **settings: Any) -> Self:
        """With `like`, it starts from an earlier step's job and settings, but not its links."""
        where = f"steps.{name}"
        if name in self._steps:
            raise BadInput(f"{where}: two steps have this name")
        if job := settings.pop("job", job):
            settings["job"] = job.name if isinstance(job, Job) else job
        after = _as_list(settings.pop("after", []), f"{where}.after")
        if (like := settings.pop("like", None)) is not None:
            if (model := self._settings.get(str(like))) is None:
                raise BadInput(f"{where}.like: no step above it is named {like}")
            params = shaped(settings.get("params", {}), Values, f"{where}.params")
            settings = model | settings | {"params": model.get("params", {}) | params}
        if "name" in settings:
            raise BadInput(f"{where}.name: there is no such setting")
        if type(settings.get("on")) is int:
            settings["on"] = [settings["on"]]
        step = shaped(self._defaults | settings | {"name": name}, FlowStep, where, _DURATIONS)
        step.params = as_data(step.params, f"{where}.params", MAX_PARAMS_BYTES)
        step.after = [_link(each, f"{where}.after") for each in after]
        if after or "join" in settings:
            self._joined.add(name)
        settings.pop("join", None)
        self._steps[name], self._settings[name] = step, settings
        return self

    def arrange(self, shorthand: str | list[str]) -> Self:
        """`a#x, b#y & c, d @750`: c and d each wait for both, for 750 ms. `|` gives `any`."""
        for line in _as_list(shorthand, "arrange"):
            links, at, wait_ms = line.partition("@")
            signs = set(re.findall(r"[&|]", links))
            if len(signs) > 1:
                raise BadInput(f"arrange: {line[:100]!r} mixes the joins & and |")
            if not signs or (at and not re.fullmatch(r"\s*[0-9]{1,10}\s*", wait_ms)):
                raise BadInput(f"arrange: {line[:100]!r} is not like 'a#x, b & c, d @750'")
            sign = signs.pop()
            groups = [[_link(x, "arrange") for x in each.split(",")] for each in links.split(sign)]
            if any(target.label for target in groups[-1]):
                raise BadInput(f"arrange: in {line[:100]!r}, only a source can have a #state")
            for sources, targets in pairwise(groups):
                for target in targets:
                    self._join(target.step, sources, sign, int(wait_ms) / 1000 if at else None)
        return self

    def graph(self) -> Graph:
        """Raises what is wrong with the flow."""
        if not self._steps:
            raise BadInput("a flow needs a step, such as [steps.check]")
        plan = replace(self.base, steps=list(self._steps.values()))
        return Graph(plan)

    def form(self) -> dict[str, Param]:
        """Its parameters, for a form. One with no declared type has that of its value."""
        kinds: dict[type, ParamType] = {str: "text", bool: "flag", int: "number", float: "number"}
        values = {name: each for layer in self.base.layers for name, each in layer.values.items()}
        found = {
            n: Param(kinds.get(type(each), "data"), default=each) for n, each in values.items()
        }
        return found | self.base.params

    def _join(self, name: str, sources: list[FlowLink], sign: str, wait_s: float | None) -> None:
        if not (step := self._steps.get(name)):
            raise BadInput(f"arrange: there is no step {name}")
        if name in self._joined and step.join != _JOINS[sign]:
            raise BadInput(f"steps.{name}: it mixes the joins all and any")
        self._links += len(sources)
        if self._links > MAX_LINKS:
            raise BadInput(f"arrange: a flow may have {MAX_LINKS:,} links at most")
        self._joined.add(name)
        step.after += sources
        step.join, step.wait_s = _JOINS[sign], step.wait_s if wait_s is None else wait_s


def declared_param(name: str, settings: object, where: str) -> Param:
    param = shaped(as_data(settings, where), Param, where)
    if (param.type == "choice") != bool(param.choices):
        raise BadInput(f"{where}: a choice, and only a choice, has `choices`")
    if param.default is not None and "${" not in str(param.default):
        try:
            typed(name, param, param.default)
        except BadInput as error:
            raise BadInput(f"{where}: its default: {error}") from None
    return param


def _split_params(params: object) -> tuple[dict[str, Param], Values]:
    """Those that are declared as a job's are, with a `type`; and every value."""
    declared, values = {}, {}
    for name, value in shaped(
        as_data(params, "params", MAX_PARAMS_BYTES), Values, "params"
    ).items():
        if isinstance(value, dict) and value.get("type") in get_args(ParamType):
            declared[name] = declared_param(name, value, f"params.{name}")
            value = declared[name].default
        if value is not None:
            values[name] = value
    return declared, values


def _as_list(value: object, where: str) -> list[str]:
    return shaped([value] if isinstance(value, str) else value, list[str], where)


def _link(text: str, where: str) -> FlowLink:
    step, mark, label = text.strip().partition("#")
    try:
        return shaped({"step": step, "label": label if mark else None}, FlowLink)
    except BadInput:
        raise BadInput(
            f"{where}: {text[:100]!r} is not a link such as check or check#low"
        ) from None
