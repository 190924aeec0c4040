"""A batch of undecided orders, and how far the search for their stock has come."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from msgspec import Struct
from msgspec.structs import replace

from ecommerce.journal.records import Part
from ecommerce.model import Terms
from ecommerce.rules.context import Batch
from ecommerce.rules.results import Trail
from tiendas.model.baskets import Baskets
from tiendas.model.values import less, total


@dataclass(slots=True)
class Gathering:
    """The parts that have been offered for one order on its split lap."""

    usual_route: tuple[int, ...]  # the search's own has the best stores for this split first
    parts: list[Part] = field(default_factory=list)
    busy: bool = False


class Search(Struct, eq=False):
    batch: Batch
    terms: Terms
    route: tuple[int, ...]  # every store that may fill them, in the order of asking
    give_up_at: float
    since: int  # the journal had none of these orders up to this decision
    said_no: tuple[int, ...] = ()
    unsure: tuple[int, ...] = ()  # of those, the ones that cannot vouch for their stock
    setbacks: int = 0
    one_by_one: bool = False  # no delegation, as the answers of other stores may not reach us
    gathering: Gathering | None = None
    has_strangers: bool = False  # a store did not know some product of the batch
    networks: Mapping[int, int] = {}  # of the stores that said no

    @property
    def unasked(self) -> tuple[int, ...]:
        if not self.said_no:
            return self.route
        return tuple(store for store in self.route if store not in self.said_no)

    @property
    def wanted(self) -> Baskets:
        if self.gathering is None:
            return self.batch.baskets
        offered = total(*[part.lines for part in self.gathering.parts])
        return Baskets.of([less(self.batch.baskets[0], offered)])

    def narrowed(self, indexes: list[int] | None) -> "Search":
        return replace(self, batch=self.batch.pick(indexes))

    def trail(self, visited: tuple[int, ...] = ()) -> Trail:
        """With `visited` ending in the store that filled them; without it, to the route's end."""
        seen = tuple(dict.fromkeys((*self.said_no, *visited)))
        passed = self.route
        if visited and visited[-1] in passed:
            passed = passed[: passed.index(visited[-1])]
        return seen, tuple(store for store in passed if store not in seen)


class Lap:
    """One sending of a search. It ends when every order has had an answer, or time is up."""

    def __init__(self, search: Search, entry: int, wait_s: float, now: float) -> None:
        self.search = search
        self.entry = entry
        self.wait_s = wait_s
        self.due = min(now + wait_s, max(search.give_up_at, now))
        self.lines = search.batch.weight
        self._open: set[int] | None = None  # None while no order has had an answer

    @property
    def is_over(self) -> bool:
        return self._open is not None and not self._open

    def close(self, slots: list[int] | None) -> list[int] | None:
        """Marks these slots (None: all) as answered, and returns those that were still open."""
        if self._open is None:
            self._open = set() if slots is None else set(range(len(self.search.batch.ids)))
            if slots is None:
                return None
        before = len(self._open)
        fresh = self._open.copy() if slots is None else self._open.intersection(slots)
        self._open -= fresh
        return slots if slots and before - len(self._open) == len(slots) else sorted(fresh)
