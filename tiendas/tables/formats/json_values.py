"""JSON text as a run of values, of which only one is held at a time."""

import json
import re
from collections.abc import Callable, Generator, Iterator
from typing import TypeAlias

from tiendas.model.errors import BadInput
from tiendas.model.limits import MAX_JSON_VALUES

Pairs: TypeAlias = "tuple[tuple[str, Value], ...]"
Value: TypeAlias = "str | bool | list[Value] | Pairs | None"
_Decode = Callable[[str, int], tuple[Value, int]]

_STEP_CHARS = 2**16
_SPACE = re.compile(r"\s*")
_COMMA = re.compile(r"\s*(,?)\s*")
_EMPTY_FRACTION = re.compile(r"\.(?!000$)0+$")  # 17.0 is 17, but 1.000 stays in doubt

_decode = json.JSONDecoder(
    object_pairs_hook=tuple,
    parse_int=str,
    parse_float=lambda number: _EMPTY_FRACTION.sub("", number),
    parse_constant=lambda _: None,
    strict=False,
).raw_decode


def entries(text: str) -> Iterator[Value]:
    """The values at the top of the text, with an array standing for its items."""
    decode = _decode if _marks(text, 0, len(text)) <= MAX_JSON_VALUES else _Windows().decode
    try:
        at = _skip_space(text, 0)
        while at < len(text):
            if text[at] == "[":
                at = yield from _items(text, at, decode)
            else:
                value, at = decode(text, at)
                yield value
            at = _skip_space(text, at)
    except json.JSONDecodeError as error:
        raise BadInput(
            f"line {error.lineno}, column {error.colno}: not valid JSON ({error.msg}); "
            "correct it there"
        ) from None
    except RecursionError:
        raise BadInput("the JSON is nested too deeply; use a flat list of rows") from None


def is_array(text: str) -> bool:
    return text.startswith("[", _skip_space(text, 0))


def _items(text: str, at: int, decode: _Decode) -> Generator[Value, None, int]:
    at = _skip_space(text, at + 1)
    while not text.startswith("]", at):
        value, at = decode(text, at)
        yield value
        gap = _COMMA.match(text, at)
        assert gap
        at = gap.end()
        if not gap[1] and not text.startswith("]", at):
            raise json.JSONDecodeError("Expecting ',' or ']'", text, at)
    return at + 1


def _skip_space(text: str, at: int) -> int:
    space = _SPACE.match(text, at)
    assert space
    return space.end()


def _marks(text: str, start: int, end: int) -> int:
    """At least as many as the values in this stretch, each of which takes up to 200 bytes."""
    return sum(text.count(mark, start, end) for mark in ",[{")


class _Windows:
    """Shows the decoder only so much of a long text that no one value can fill the memory."""

    def __init__(self) -> None:
        self._start = self._end = 0
        self._window = ""

    def decode(self, text: str, at: int) -> tuple[Value, int]:
        if at >= self._end:
            self._move_to(text, at)
        try:
            value, end = _decode(self._window, at - self._start)
        except json.JSONDecodeError as error:
            if self._start + error.pos < self._end or self._end == len(text):
                raise json.JSONDecodeError(error.msg, text, self._start + error.pos) from None
        else:
            if self._start + end <= self._end:
                return value, self._start + end
        if at == self._start:
            raise BadInput(
                f"one JSON object or row holds over {MAX_JSON_VALUES} values; "
                "write the file as a flat list of rows, or split it"
            )
        self._move_to(text, at)
        return self.decode(text, at)

    def _move_to(self, text: str, at: int) -> None:
        end, marks = at, 0
        while marks <= MAX_JSON_VALUES and end < len(text):
            marks += _marks(text, end, end + _STEP_CHARS)
            end += _STEP_CHARS
        # Cut after a mark and close any open string, so a value that is cut short fails at the cut.
        if end < len(text):
            end = max(text.rfind(mark, at, end) for mark in ",[{") + 1
        self._start, self._end = at, min(end, len(text))
        self._window = text[at:end] + '"' * (end < len(text))
