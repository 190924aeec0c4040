"""Waiting for something to read."""

import selectors
from collections.abc import Iterable
from typing import Protocol, TypeVar


class HasDescriptor(Protocol):
    def fileno(self) -> int: ...


T = TypeVar("T", bound=HasDescriptor)

# `select.select` refuses a descriptor above 1023, which a process with many connections has.
_Selector = getattr(selectors, "PollSelector", selectors.SelectSelector)


def readable(sources: Iterable[T], wait_s: float) -> list[T]:
    """Those that can be read, once there is one or the time is up."""
    with _Selector() as selector:
        for source in sources:
            selector.register(source, selectors.EVENT_READ, source)
        return [key.data for key, _ in selector.select(wait_s)]
