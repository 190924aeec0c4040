"""The entries of a JSON array or of JSON Lines, one at a time, so a long file stays small.

Numbers keep their spelling, as text. An object is a tuple of pairs, so a repeated key is seen.
"""

import json
import re
from collections.abc import Generator, Iterator
from typing import TypeAlias

from tiendas.errors import BadInput

Pairs: TypeAlias = "tuple[tuple[str, Value], ...]"
Value: TypeAlias = "str | bool | list[Value] | Pairs | None"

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
    try:
        at = _skip_space(text, 0)
        while at < len(text):
            if text[at] == "[":
                at = yield from _items(text, at)
            else:
                value, at = _decode(text, at)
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


def _items(text: str, at: int) -> Generator[Value, None, int]:
    at = _skip_space(text, at + 1)
    while not text.startswith("]", at):
        value, at = _decode(text, at)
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
