"""What a Python job is written with: `@job`, `@resource` and `Result`."""

import inspect
import re
from collections.abc import Callable, Sequence
from datetime import datetime
from functools import cache, cached_property
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin, get_type_hints, overload

import msgspec

from tiendas.jobs.define.context import Context
from tiendas.jobs.model.limits import as_data
from tiendas.jobs.model.specs import (
    NOT_STATES,
    WORD,
    WORD_RULE,
    JobSpec,
    LockUse,
    Param,
    ParamType,
    Values,
)
from tiendas.model.errors import BadInput

Function = Callable[..., Any]

_TYPES: dict[object, ParamType] = {
    str: "text",
    int: "number",
    float: "number",
    bool: "flag",
    datetime: "datetime",
    **dict.fromkeys((list, dict, Any), "data"),
}


class Result:
    """How a job ended well: its own label, and values for the steps that follow it."""

    def __init__(self, state: str = "ok", **outputs: Any) -> None:
        if state in NOT_STATES:
            raise BadInput(f"{state!r} is a status, and so cannot be a job's state")
        if not re.match(WORD, state):
            raise BadInput(f"the state {state[:100]!r} is not {WORD_RULE}")
        self.state = state
        self.outputs: Values = as_data(outputs, "the job's outputs")

    @classmethod
    def of(cls, returned: object) -> "Result":
        match returned:
            case Result():
                return returned
            case None:
                return cls()
            case str():
                return cls(returned)
            case dict():
                result = cls()
                result.outputs = as_data(returned, "the job's outputs")
                return result
        raise BadInput("a job returns a Result, a state, a dict of outputs, or nothing")


class Resource:
    def __init__(self, make: Callable[[], Any]) -> None:
        self.get = cache(make)


def resource(make: Callable[[], Any]) -> Resource:
    """Made once in each worker, and passed to the jobs that have a parameter of its name."""
    return Resource(make)


class Job:
    def __init__(
        self,
        function: Function,
        name: str,
        idempotent: bool,
        locks: Sequence[str],
        before: Callable[[Context], object] | None,
        after: Callable[[Context, Result | None], object] | None,
    ) -> None:
        if not re.match(WORD, name):
            raise BadInput(f"the job {name!r} needs {WORD_RULE}")
        if inspect.iscoroutinefunction(function) or inspect.isgeneratorfunction(function):
            raise BadInput(f"the job {name} must be a plain function")
        self.function = function
        self.name = name
        self._idempotent = idempotent
        self._locks = msgspec.convert(locks, list[LockUse])
        self._before = before
        self._after = after

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        return self.function(*arguments, **keywords)

    def spec(self, module: str) -> JobSpec:
        summary = (inspect.getdoc(self.function) or "").partition("\n")[0]
        params = {name: each for name, each in self._wants.items() if isinstance(each, Param)}
        return JobSpec(
            self.name,
            summary,
            params,
            idempotent=self._idempotent,
            locks=self._locks,
            module=module,
        )

    def run(self, context: Context) -> Result:
        """`after` is called whenever `before` has passed, with None if the job then failed."""
        if self._before:
            self._before(context)
        result = None
        try:
            given = {name: _argument(name, want, context) for name, want in self._wants.items()}
            result = Result.of(self.function(**given))
            return result
        finally:
            if self._after:
                self._after(context, result)

    @cached_property
    def _wants(self) -> dict[str, Param | Resource | None]:
        """For each of the function's parameters. None stands for the context."""
        hints = get_type_hints(self.function, include_extras=True)
        neighbours = inspect.unwrap(self.function).__globals__
        wants: dict[str, Param | Resource | None] = {}
        for name, parameter in inspect.signature(self.function).parameters.items():
            if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
                raise BadInput(f"the job {self.name} must take each parameter by name: {parameter}")
            if hints.get(name) is Context or name == "context":
                wants[name] = None
            elif isinstance(neighbours.get(name), Resource):
                wants[name] = neighbours[name]
            else:
                wants[name] = _param(name, hints.get(name), parameter.default)
        return wants


@overload
def job(name: Function, /) -> Job: ...
@overload
def job(
    name: str | None = None,
    *,
    idempotent: bool = False,
    locks: Sequence[str] = (),
    before: Function | None = None,
    after: Function | None = None,
) -> Callable[[Function], Job]: ...
def job(
    name: str | Function | None = None,
    *,
    idempotent: bool = False,
    locks: Sequence[str] = (),
    before: Function | None = None,
    after: Function | None = None,
) -> Job | Callable[[Function], Job]:
    """Makes a job of a function. An idempotent one is run again when its outcome is unknown."""

    def make(function: Function) -> Job:
        called = name if isinstance(name, str) else function.__name__
        return Job(function, called, idempotent, locks, before, after)

    return make(name) if callable(name) else make


def _argument(name: str, want: Param | Resource | None, context: Context) -> Any:
    if not isinstance(want, Param):
        return want.get() if want else context
    value = context.params[name]
    return datetime.fromisoformat(value) if value and want.type == "datetime" else value


def _param(name: str, hint: Any, default: Any) -> Param:
    param = Param(required=default is inspect.Parameter.empty)
    param.default = None if param.required else as_data(default, name)
    if get_origin(hint) is Annotated:
        hint, param.help = get_args(hint)[0], str(get_args(hint)[1])
    kinds = [each for each in get_args(hint) if each is not NoneType]
    if get_origin(hint) in (Union, UnionType) and len(kinds) == 1:
        hint = kinds[0]
    hint = hint or (str if param.default is None else type(default))
    if get_origin(hint) is Literal and all(isinstance(each, str) for each in get_args(hint)):
        param.type, param.choices = "choice", list(get_args(hint))
    elif kind := _TYPES.get(get_origin(hint) or hint):
        param.type, param.whole = kind, hint is int
    else:
        raise BadInput(f"{name} must be a str, int, float, bool, datetime, Literal, list or dict")
    return param
