"""Reading the jobs' TOML files, and saying where in one a fault is."""

import re
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from tiendas.errors import BadInput
from tiendas.files.durations import parse_duration
from tiendas.jobs.bounds import MAX_FILE_BYTES
from tiendas.jobs.model import WORD_RULE, Values

T = TypeVar("T")

_PLACE = re.compile(r"([\w.-]+): ")
# tomllib takes time and memory by the square of a dotted key's parts.
_LONG_KEY = re.compile(r"""(?:\.[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+){100}""")


def read_text(path: Path) -> str:
    """The same with or without a BOM, and with either line ending."""
    try:
        with path.open("rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
        if len(data) > MAX_FILE_BYTES:
            raise BadInput(f"{path} is larger than 1 MiB")
        return data.decode("utf-8-sig").replace("\r\n", "\n")
    except OSError as error:
        raise BadInput(f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise BadInput(f"{path} is not UTF-8 text, as TOML must be: save it as UTF-8") from None


def read_toml(path: Path) -> Values:
    text = read_text(path)
    try:
        if _LONG_KEY.search(text):
            raise RecursionError
        return tomllib.loads(text)
    except ValueError as error:
        raise BadInput(f"{path}: {error}") from None
    except RecursionError:
        raise BadInput(f"{path} is nested too deeply") from None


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
