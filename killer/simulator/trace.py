"""Puts a run's record into lines that a person can follow."""

import re
from enum import Enum
from functools import cache

import msgspec
from msgspec import Struct

from killer.simulator.world import World

LAST_LINES = 15
STORY_LINES = 120

_LANDMARK = re.compile(r"FAULT|crashes|is killed|starts|backed up|faults stop|reconcile")
_BOOKKEEPING = ("journal", "mark", "origin", "author", "at", "kept_at", "expires_at")
_fields = cache(msgspec.structs.fields)


def whole(world: World) -> list[str]:
    return [f"{at:9.4f}  {who:<8} {' '.join(map(_text, words))}" for at, who, words in world.trace]


def about(world: World, subject: str) -> list[str]:
    """The lines that name the subject, among the faults, and then the last few of all."""
    lines = whole(world)
    naming = re.compile(rf"\b{re.escape(subject)}\b" if subject else ".")
    story = [line for line in lines[:-LAST_LINES] if naming.search(line) or _LANDMARK.search(line)]
    return story[-STORY_LINES:] + lines[-LAST_LINES:]


def _text(value: object) -> str:
    match value:
        case Enum():
            return str(value.value)
        case Struct():
            shown = [
                f"{field.name}={_text(each)}"
                for field in _fields(type(value))
                if (each := getattr(value, field.name)) not in (None, "", (), [], {})
                and (each != field.default or isinstance(each, Enum))
                and field.name not in _BOOKKEEPING
            ]
            return f"{type(value).__name__}({' '.join(shown)})"
        case dict():
            return "{" + " ".join(f"{key}:{_text(each)}" for key, each in value.items()) + "}"
        case list() | tuple():
            return f"[{' '.join(map(_text, value))}]"
        case int() if value > 2**40:  # a random id: its end tells it from the others
            return f"#{value % 0x10000:04x}"
        case float():
            return f"{value:g}"
    return str(value)
