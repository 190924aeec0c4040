"""Tells a number's first arrival from its repeats, in bounded memory."""

WINDOW = 2048
_MASK = (1 << WINDOW) - 1


class Window:
    """A number that is WINDOW or more behind the newest counts as a repeat."""

    __slots__ = ("_newest", "_seen")

    def __init__(self) -> None:
        self._newest = -1
        self._seen = 0  # bit n stands for the number that is n behind the newest

    def admit(self, number: int) -> bool:
        age = self._newest - number
        if age < 0:
            self._seen = (self._seen << min(-age, WINDOW) | 1) & _MASK
            self._newest = number
            return True
        if age >= WINDOW or self._seen >> age & 1:
            return False
        self._seen |= 1 << age
        return True
