"""Which products the latest ledger entries touched. It is in memory, and shared by followers."""

from collections import deque
from collections.abc import Collection

MAX_LINES = 50_000


class ChangeLog:
    """It takes an entry's products as they are, so a batch of orders costs it no more than one."""

    def __init__(self) -> None:
        self.end = 0  # counts the lines, since the store started
        self.web_lines = 0  # those of them that came from orders
        self._start = 0
        self._changes: deque[Collection[str]] = deque()

    def add(self, products: Collection[str], *, from_the_web: bool = False) -> None:
        if products:
            self._changes.append(products)
            self.end += len(products)
            self.web_lines += len(products) if from_the_web else 0
        while self.end - self._start > MAX_LINES:
            self._start += len(self._changes.popleft())

    def add_everything(self) -> None:
        self._changes.clear()
        self._start = self.end = self.end + 1

    def since(self, place: int, most: int) -> list[str] | None:
        """The products touched after an earlier `end`. None if they are too many, or forgotten."""
        if not self._start <= place <= self.end:
            return None
        touched, lines = set[str](), self.end - place
        for products in reversed(self._changes):
            if lines <= 0:
                break
            touched.update(products)
            lines -= len(products)
            if len(touched) > most:
                return None
        return sorted(touched)
