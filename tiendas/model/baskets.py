"""The lines of many orders as columns, which are cheaper than a dictionary for each order."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, chain, pairwise, repeat
from operator import getitem

from tiendas.model.limits import MAX_ORDER_LINES
from tiendas.model.values import Draws, Number, Product, Units, Value, drawn, pick

BYTES_A_LINE = 64  # queues and windows count long ids and products as more lines


class Baskets(Value, frozen=True):
    """It reads as a list of baskets, each a dictionary of units by product."""

    products: list[Product]
    units: list[Units]
    ends: list[Number] | None = None  # where each basket's lines end; None if each has one

    @classmethod
    def of(cls, baskets: Sequence[dict[str, int]]) -> "Baskets":
        products = list(chain.from_iterable(baskets))
        if len(products) == len(baskets) and all(baskets):
            return cls(products, list(map(getitem, baskets, products)))
        units = list(chain.from_iterable(map(dict.values, baskets)))
        return cls(products, units, list(accumulate(map(len, baskets))))

    @classmethod
    def joined(cls, parts: Sequence["Baskets"]) -> "Baskets":
        products: list[str] = []
        units: list[int] = []
        for part in parts:
            products += part.products
            units += part.units
        if all(part.ends is None for part in parts):
            return cls(products, units)
        sizes = chain.from_iterable(part.sizes() for part in parts)
        return cls(products, units, list(accumulate(sizes)))

    def __len__(self) -> int:
        return len(self.products if self.ends is None else self.ends)

    def __getitem__(self, index: int) -> dict[str, int]:
        start, end = self.start(index), self.start(index + 1)
        return dict(zip(self.products[start:end], self.units[start:end], strict=True))

    def __iter__(self) -> Iterator[dict[str, int]]:
        if self.ends is None:
            return ({product: units} for product, units in self.items())
        return map(self.__getitem__, range(len(self)))

    @property
    def lines(self) -> int:
        return len(self.products)

    def items(self) -> Iterator[tuple[str, int]]:
        """Every line of every basket."""
        return zip(self.products, self.units, strict=True)

    def sizes(self) -> Iterable[int]:
        if self.ends is None:
            return repeat(1, len(self))
        return [end - start for start, end in self._spans()]

    def start(self, index: int) -> int:
        """How many lines come before this basket."""
        return self.ends[index - 1] if self.ends and index else index

    def holding(self, line: int) -> int:
        """The basket that this line is in, which is how many end before it."""
        return line if self.ends is None else bisect_right(self.ends, line)

    def first_products(self) -> list[str]:
        return pick(self.products, None if self.ends is None else [0, *self.ends][:-1])

    def cut(self, first: int, stop: int) -> "Baskets":
        start, end = self.start(first), self.start(stop)
        ends = self.ends and [each - start for each in self.ends[first:stop]]
        return Baskets(self.products[start:end], self.units[start:end], ends)

    def pick(self, indexes: Sequence[int] | None) -> "Baskets":
        if indexes is None:
            return self
        if self.ends is None:
            return Baskets(pick(self.products, indexes), pick(self.units, indexes))
        return Baskets.joined([self.cut(index, index + 1) for index in indexes])

    def drawn(self, draws: Draws) -> "Baskets":
        """The stock that each takes. A basket of untracked products becomes empty."""
        return Baskets.of([drawn(lines, draws) for lines in self]) if draws else self

    def is_sound(self) -> bool:
        """Whether the columns agree, and each basket has a few lines, of different products."""
        if len(self.products) != len(self.units) or self.start(len(self)) != self.lines:
            return False
        return self.ends is None or all(
            0 < end - start == len(set(self.products[start:end])) <= MAX_ORDER_LINES
            for start, end in self._spans()
        )

    def _spans(self) -> Iterator[tuple[int, int]]:
        return pairwise([0, *(self.ends or ())])


def weight_of_text(*columns: Iterable[str]) -> int:
    """How many ordinary lines take as much room as these ids and products."""
    return sum(len("".join(column).encode()) for column in columns) // BYTES_A_LINE
