"""Tells a number's first arrival from its repeats, in bounded memory."""

WINDOW = 512


class Window:
    """Numbers older than the newest WINDOW or so count as repeats."""

    def __init__(self) -> None:
        self._seen: set[int] = set()
        self._floor = -1

    def admit(self, number: int) -> bool:
        if number <= self._floor or number in self._seen:
            return False
        self._seen.add(number)
        if len(self._seen) > 2 * WINDOW:
            ordered = sorted(self._seen)
            self._floor = ordered[-WINDOW - 1]
            self._seen = set(ordered[-WINDOW:])
        return True
