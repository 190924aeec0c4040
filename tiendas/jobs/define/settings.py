"""Checks the settings of the jobs' TOML files, and says where in one a fault is."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from enum import EnumType
from itertools import zip_longest
from pathlib import Path
from types import UnionType
from typing import Annotated, Any, Literal, TypeVar, Union, get_args, get_origin

import msgspec

from tiendas.jobs.model.specs import WORD_RULE, LockUse, Word
from tiendas.model.durations import parse_duration
from tiendas.model.errors import BadInput
from tiendas.settings.toml import read_text

T = TypeVar("T")

MAX_LOCATED_CHARS = 2**16  # tomlkit is slow, so a fault in a longer file has its key and no line

_PLACE = re.compile(r"([\w.-]+): ")


@contextmanager
def located(path: Path | None) -> Iterator[None]:
    """Adds the file to a fault, and the line if the fault begins with a key, as in `steps.a: `."""
    try:
        yield
    except BadInput as error:
        if path is None:
            raise
        place = _PLACE.match(str(error))
        line = _line_of(place[1], read_text(path)) if place else 0
        raise BadInput(f"{path}{f', line {line}' if line else ''}: {error}") from None


def _line_of(place: str, text: str) -> int:
    """Of the longest key that the place begins with, or 0.

    No TOML library gives positions. But tomlkit writes a file back as it was, so the line is the
    first one that changes when the key is taken out.
    """
    import tomlkit
    from tomlkit.exceptions import TOMLKitError

    if len(text) > MAX_LOCATED_CHARS:
        return 0
    try:
        document = tomlkit.parse(text)
        before = document.as_string().split("\n")
        if not _remove(document, f"{place}."):
            return 0
        after = document.as_string().split("\n")
    except (TOMLKitError, RecursionError):
        return 0
    pairs = enumerate(zip_longest(before, after), 1)
    return next((number for number, (old, new) in pairs if old != new and old), 0)


def _remove(table: Any, place: str) -> bool:
    """A key may hold dots itself, as a job's name does."""
    if not isinstance(table, Mapping):
        return False
    keys = [key for key in table if place.startswith(f"{key}.")]
    if not keys:
        return False
    key = max(keys, key=len)
    if not _remove(table[key], place.removeprefix(f"{key}.")):
        del table[key]  # type: ignore[attr-defined]
    return True


def shaped(values: object, kind: type[T], where: str = "", durations: tuple[str, ...] = ()) -> T:
    """Checks settings against a type. A duration `x` fills the field `x_s`."""
    if durations and isinstance(values, dict):
        values = dict(_in_seconds(*each, where, durations) for each in values.items())
    try:
        return msgspec.convert(values, kind)
    except msgspec.ValidationError as error:
        place, fault = _fault(values, kind, where, error)
        raise BadInput(f"{place.lstrip('.')}: {fault}" if place else fault) from None


def _fault(value: object, hint: Any, place: str, error: Exception) -> tuple[str, str]:
    """The innermost setting that is wrong, and why. msgspec tells that only in prose."""
    hints = _alternatives(hint)
    for inner_place, inner, inner_hint in _parts(value, hints, place):
        if inner_hint is None:
            return inner_place, "there is no such setting"
        try:
            msgspec.convert(inner, inner_hint)
        except msgspec.ValidationError as inner_error:
            return _fault(inner, inner_hint, inner_place, inner_error)
    if isinstance(value, str) and (Word in hints or LockUse in hints):
        return place, f"it must be {WORD_RULE}"
    choices = [choice for each in hints for choice in _choices(each)]
    if type(value) in map(type, choices):
        words = f"; its words are {', '.join(choices)}" if isinstance(value, str) else ""
        return place, f"it cannot be {value!r}{words}"
    return place, str(error)


def _alternatives(hint: Any) -> tuple[Any, ...]:
    return get_args(hint) if get_origin(hint) in (Union, UnionType) else (hint,)


def _parts(value: object, hints: tuple[Any, ...], place: str) -> Iterator[tuple[str, Any, Any]]:
    """What a table or a list holds: each part's place, value and type, or None for a stray."""
    for hint in hints:
        hint = get_args(hint)[0] if get_origin(hint) is Annotated else hint
        origin, inner = get_origin(hint), get_args(hint)
        if isinstance(value, list | tuple) and origin in (list, tuple):
            yield from ((place, each, inner[0]) for each in value)
        elif isinstance(value, dict) and origin is dict:
            for key, each in value.items():
                yield from ((place, key, inner[0]), (place, each, inner[1]))
        elif isinstance(value, dict) and origin is None and issubclass(hint, msgspec.Struct):
            fields = {field.name: field.type for field in msgspec.structs.fields(hint)}
            yield from ((f"{place}.{key}", each, fields.get(key)) for key, each in value.items())


def _choices(hint: Any) -> list[Any]:
    if get_origin(hint) is Literal:
        return list(get_args(hint))
    return [each.value for each in hint.__members__.values()] if isinstance(hint, EnumType) else []  # type: ignore[var-annotated]


def _in_seconds(key: str, value: Any, where: str, durations: tuple[str, ...]) -> tuple[str, Any]:
    if key not in durations:
        return key, value
    is_number = isinstance(value, int | float) and not isinstance(value, bool) and value < 2**53
    return f"{key}_s", parse_duration(
        value if is_number else str(value), f"{where}.{key}".lstrip(".")
    )
