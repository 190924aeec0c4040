"""Where operators' commands wait for an actor, up to a bound in number and in bytes."""

from collections import deque

from tiendas.stock.stockroom import Request

MAX_WAITING_COMMANDS = 1_000
MAX_WAITING_COMMAND_BYTES = 4 * 2**20  # as they came, before the one that is being added


class CommandQueue:
    def __init__(self) -> None:
        self._waiting: deque[tuple[Request, int]] = deque()
        self._bytes = 0

    def __len__(self) -> int:
        return len(self._waiting)

    def admit(self, request: Request, size: int) -> bool:
        """False if there is no room. An operator that gets no answer asks again."""
        if len(self) >= MAX_WAITING_COMMANDS or self._bytes > MAX_WAITING_COMMAND_BYTES:
            return False
        self._waiting.append((request, size))
        self._bytes += size
        return True

    def leave(self) -> Request:
        """The one that has waited longest."""
        request, size = self._waiting.popleft()
        self._bytes -= size
        return request
