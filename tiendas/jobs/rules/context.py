"""What the engine's parts share in a step: the time, tables, the event log, timers and mail."""

import heapq
from collections import deque
from collections.abc import Callable, Hashable, Iterable
from itertools import count
from math import inf
from typing import Any, Generic, NamedTuple, Protocol, TypeVar

from msgspec.msgpack import Decoder

from tiendas.jobs.model.peer_messages import Message
from tiendas.jobs.model.records import JobEvent
from tiendas.jobs.model.specs import JobCatalogue
from tiendas.model.packing import unpack
from tiendas.model.values import Now

T = TypeVar("T")

LAST = "\U0010ffff"  # sorts after any key


class JobsArchive(Protocol):
    """What earlier steps committed."""

    def get(self, table: str, key: str) -> bytes | None: ...

    def scan(
        self, table: str, start: str, end: str, limit: int, *, backwards: bool
    ) -> list[tuple[str, bytes]]: ...

    def events(self, after: int, run: str | None, limit: int) -> Iterable[JobEvent]: ...

    def last_position(self) -> int: ...


class JobsWrites(NamedTuple):
    rows: dict[str, dict[str, Any]]  # by table and key; None deletes
    expiries: list[tuple[str, str, str, float]]  # a table, a range of keys, and when they go
    events: list[JobEvent]


class Timers:
    """One timer a key. Times are steady ones, and none outlives the process."""

    def __init__(self) -> None:
        self._heap: list[tuple[float, int, Hashable]] = []
        self._live: dict[Hashable, tuple[int, Callable[[], None]]] = {}
        self._numbers = count()

    def set(self, key: Hashable, at: float, ring: Callable[[], None]) -> None:
        number = next(self._numbers)
        self._live[key] = number, ring
        heapq.heappush(self._heap, (at, number, key))
        if len(self._heap) > 2 * len(self._live) + 64:
            self._heap = sorted(filter(self._is_live, self._heap))

    def cancel(self, key: Hashable) -> None:
        self._live.pop(key, None)

    def ring_next(self, now: float) -> bool:
        if self.deadline > now:
            return False
        self._live.pop(heapq.heappop(self._heap)[2])[1]()
        return True

    @property
    def deadline(self) -> float:
        while self._heap and not self._is_live(self._heap[0]):
            heapq.heappop(self._heap)
        return self._heap[0][0] if self._heap else inf

    def _is_live(self, entry: tuple[float, int, Hashable]) -> bool:
        return entry[2] in self._live and self._live[entry[2]][0] == entry[1]


class EngineContext:
    def __init__(self, store: int, archive: JobsArchive, seed: bytes, now: Now) -> None:
        self.store = store
        self.archive = archive
        self.seed = seed  # random, and new at each start
        self.now = now
        self.stores = [store]
        self.catalogue = JobCatalogue()
        self.timers = Timers()
        self.position = archive.last_position()
        self.writes = JobsWrites({}, [], [])
        self.chores: deque[Callable[[], None]] = deque()  # done later in this same step
        self.letters: deque[tuple[int, Message]] = deque()
        self.actions: list[Message] = []

    def post(self, store: int, letter: Message) -> None:
        """A letter to this very store is read in the same step, and so is never lost."""
        self.letters.append((store, letter))

    def emit(self, event: JobEvent) -> None:
        self.position += 1
        event.position, event.at = self.position, self.now.utc
        self.writes.events.append(event)

    def after(self, seconds: float, key: Hashable, ring: Callable[[], None]) -> None:
        self.timers.set(key, self.now.steady + seconds, ring)


class RowTable(Generic[T]):
    """Typed values by key. A value is stored as it stands when the step ends."""

    def __init__(self, context: EngineContext, name: str, kind: type[T]) -> None:
        self._context = context
        self._name = name
        self._decoder = Decoder(kind)

    def put(self, key: str, value: T) -> None:
        self._context.writes.rows.setdefault(self._name, {})[key] = value

    def delete(self, key: str) -> None:
        self._context.writes.rows.setdefault(self._name, {})[key] = None

    def expire(self, key: str, in_s: float, *, as_prefix: bool = False) -> None:
        """Lets the row go after that long, unless it is put again."""
        end = key + (LAST if as_prefix else "")
        self._context.writes.expiries.append((self._name, key, end, self._context.now.utc + in_s))

    def get(self, key: str) -> T | None:
        if key in (unwritten := self._unwritten):
            return unwritten[key]
        packed = self._context.archive.get(self._name, key)
        return None if packed is None else unpack(self._decoder, packed)

    def scan(
        self, start: str = "", end: str = LAST, limit: int = 2**31, *, backwards: bool = False
    ) -> list[tuple[str, T]]:
        """The rows with `start <= key < end`, in order of key."""
        unwritten = {key: each for key, each in self._unwritten.items() if start <= key < end}
        stored = self._context.archive.scan(
            self._name, start, end, limit + len(unwritten), backwards=backwards
        )
        rows = {key: unpack(self._decoder, packed) for key, packed in stored} | unwritten
        keys = sorted(rows, reverse=backwards)
        return [(key, value) for key in keys if (value := rows[key]) is not None][:limit]

    @property
    def _unwritten(self) -> dict[str, T | None]:
        return self._context.writes.rows.get(self._name, {})


class NotYet(Exception):
    """Raised by a read that would rather wait. It is asked again after each later event."""


class EnginePart:
    """A share of the engine's rules. All that its parts do in one step is one transaction.

    A request's handler returns the answer, or raises a TiendasError before it changes anything.
    """

    def __init__(self, context: EngineContext) -> None:
        self.context = context
        self.requests: dict[type[Message], Callable[[Any], object]] = {}  # from operators
        self.letters: dict[type[Message], Callable[[int, Any], None]] = {}  # from stores
        self.signals: dict[type[Message], Callable[[Any], None]] = {}  # from this process

    def resume(self) -> None:
        """Takes up what was stored. It is called once, when the catalogue is known."""

    def notice(self, event: JobEvent) -> None:
        """Sees each event, in the step that logs it."""

    @property
    def busy(self) -> bool:
        """Whether the store must start the jobs process again by itself."""
        return False
