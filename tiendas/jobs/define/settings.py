"""Checks the settings of the jobs' TOML files, and says where in one a fault is."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from tiendas.jobs.model.specs import WORD_RULE
from tiendas.model.durations import parse_duration
from tiendas.model.errors import BadInput
from tiendas.settings.toml import read_text

T = TypeVar("T")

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
    """Of the longest key that the place begins with."""
    table, longest, line_of_longest = "", 0, 0
    for number, line in enumerate(text.split("\n"), 1):
        key = re.sub(r"""[\s"']""", "", re.split(r"[=\]#]", line, maxsplit=1)[0])
        if key.startswith("["):
            key = key.lstrip("[")
            table = f"{key}."
        else:
            key = table + key
        if len(key) > longest and f"{place}.".startswith(f"{key}."):
            longest, line_of_longest = len(key), number
    return line_of_longest


def shaped(values: object, kind: type[T], where: str = "", durations: tuple[str, ...] = ()) -> T:
    """Checks settings against a type. A duration `x` fills the field `x_s`."""
    if durations and isinstance(values, dict):
        values = dict(_in_seconds(*each, where, durations) for each in values.items())
    try:
        return msgspec.convert(values, kind)
    except msgspec.ValidationError as error:
        fault, _, inner = str(error).partition(" - at `$")
        inner = re.sub(r"\[.*?\]|`", "", inner)
        if unknown := re.match(r"Object contains unknown field `(.*)`", fault):
            fault, inner = "there is no such setting", f"{inner}.{unknown[1]}"
        elif "matching regex" in fault:
            fault = f"it must be {WORD_RULE}"
        elif fault.startswith("Invalid enum value"):
            fault = fault.replace("Invalid enum value", "it cannot be") + _choices(kind, inner)
        place = (where + inner).lstrip(".")
        raise BadInput(f"{place}: {fault}" if place else fault) from None


def _choices(kind: type, field: str) -> str:
    hint = getattr(kind, "__annotations__", {}).get(field.lstrip("."))
    words = re.findall(r"'([^']+)'", "".join(re.findall(r"Literal\[.*?\]", str(hint))))
    return f"; its words are {', '.join(words)}" if words else ""


def _in_seconds(key: str, value: Any, where: str, durations: tuple[str, ...]) -> tuple[str, Any]:
    if key not in durations:
        return key, value
    is_number = isinstance(value, int | float) and not isinstance(value, bool) and value < 2**53
    return f"{key}_s", parse_duration(
        value if is_number else str(value), f"{where}.{key}".lstrip(".")
    )
