"""How an asyncio loop and the engine's thread meet, a batch at a time in each direction."""

import asyncio
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial

from ecommerce.client.engine import Engine
from ecommerce.client.operations import Bulk
from ecommerce.client.stream import InFlight
from ecommerce.model import Order, Result

PARTY_ORDERS = 256  # it lingers no longer once it has this many
QUIET_TURNS = 2  # of the loop: one to read a request, and one to run its task


class Mailbox:
    """Carries news from the engine's thread to a loop, waking it once for a whole batch."""

    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self.loop = loop
        self.coalescers: dict[
            object, Coalescer
        ] = {}  # those that can still be joined, by their terms
        self._letters: deque[tuple[Callable[[object], None], object]] = deque()
        self._woken = False

    def post(self, recipient: Callable[[object], None], news: object) -> None:
        self._letters.append((recipient, news))
        if not self._woken:
            self._woken = True
            with suppress(RuntimeError):  # the loop is closed, so nobody waits
                self.loop.call_soon_threadsafe(self._deliver)

    def _deliver(self) -> None:
        self._woken = False
        while self._letters:
            recipient, news = self._letters.popleft()
            recipient(news)


class Coalescer:
    """Lone orders that come together, and so are checked and handed to the engine together.

    It leaves as soon as the loop has no more to give it. It never waits for a clock.
    """

    def __init__(
        self, mailbox: Mailbox, terms: object, engine: Engine, bulk: Bulk[Sequence[Order]]
    ) -> None:
        self._mailbox = mailbox
        self._terms = terms
        self._flow = InFlight(engine, bulk, partial(mailbox.post, self._hear))
        self.answers: dict[str, asyncio.Future[object]] = {}
        mailbox.coalescers[terms] = self
        mailbox.loop.call_soon(self._linger, 0, 0)

    def join(self, order: Order, order_id: str) -> asyncio.Future[object]:
        self._flow.pulled.append(order)
        answer = self.answers[order_id] = self._mailbox.loop.create_future()
        return answer

    def _linger(self, size: int, quiet_turns: int) -> None:
        quiet_turns = quiet_turns + 1 if len(self.answers) == size else 0
        if quiet_turns < QUIET_TURNS and len(self.answers) < PARTY_ORDERS:
            self._mailbox.loop.call_soon(self._linger, len(self.answers), quiet_turns)
            return
        del self._mailbox.coalescers[self._terms]
        try:
            self._flow.send_pulled()
        except Exception as error:
            self._hear(error)

    def _hear(self, news: object) -> None:
        if isinstance(news, Exception):
            while self.answers:
                resolve(self.answers.popitem()[1], news)
        elif self.answers:
            results: list[Result] = self._flow.take(news)
            for result in results:
                resolve(self.answers.pop(result.order), result)
        if not self.answers:
            self._flow.end()


def resolve(answer: asyncio.Future[object], news: object) -> None:
    if not answer.done():
        answer.set_result(news)
