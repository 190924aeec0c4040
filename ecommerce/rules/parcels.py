"""Which stores should share a split order, so that it makes as few parcels as it can."""

from collections.abc import Mapping
from itertools import chain, combinations, islice

from tiendas.model.values import less, tally

MAX_TRIES = 20_000  # enough to try every choice among 14 stores, or every three among 49

Shelves = Mapping[int, dict[str, int]]  # free units by store, the best store first


def fewest_stores(lines: dict[str, int], shelves: Shelves) -> tuple[int, ...]:
    """Of choices that are as small, the one with the best stores. Empty if none can fill it."""
    useful = [store for store, free in shelves.items() if any(map(free.get, lines))]
    if not (greedy := _greedy(lines, shelves, useful)):
        return ()
    choices = chain.from_iterable(combinations(useful, size + 1) for size in range(len(greedy)))
    # The scarcest product comes first, as it rules out most choices at once.
    needs = sorted(lines.items(), key=lambda line: sum(line[0] in shelves[s] for s in useful))
    for stores in islice(choices, MAX_TRIES):
        if all(sum([shelves[s].get(key, 0) for s in stores]) >= units for key, units in needs):
            return stores
    return tuple(store for store in useful if store in greedy)


def take_from(shelves: Shelves, stores: tuple[int, ...], lines: dict[str, int]) -> None:
    """Takes away what these stores will offer when asked in turn, before the next is planned."""
    for store in stores:
        rest = less(lines, shelves[store])
        tally(shelves[store], [less(lines, rest)], -1)
        lines = rest


def _greedy(lines: dict[str, int], shelves: Shelves, stores: list[int]) -> set[int]:
    """Each time, the store that leaves least lacking."""
    chosen: set[int] = set()
    while lines:
        left = {s: less(lines, shelves[s]) for s in stores if s not in chosen}
        if not left:
            return set()
        best = min(left, key=lambda store: sum(left[store].values()))
        chosen.add(best)
        lines = left[best]
    return chosen
