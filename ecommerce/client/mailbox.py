"""How an asyncio loop and the engine's thread meet, a batch at a time in each direction."""

import asyncio
from collections import deque
from collections.abc import Callable, Sequence, Sized
from contextlib import suppress
from functools import partial

from ecommerce.client.engine import Engine
from ecommerce.client.operations import Bulk
from ecommerce.client.stream import Coalescer
from ecommerce.model import Order, Terms

ENOUGH_GATHERED = 256  # to be sent though the loop has more
QUIET_TURNS = 2  # of the loop: one to read a request, and one to run its task


class Mailbox:
    """Carries news from the engine's thread to a loop, waking it once for a whole batch."""

    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self.loop = loop
        self.open_groups: dict[Terms, LoneOrders] = {}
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


class LoneOrders:
    """Calls of `place` that come together on the same terms, and so share one request."""

    def __init__(
        self, mailbox: Mailbox, terms: Terms, engine: Engine, bulk: Bulk[Sequence[Order]]
    ) -> None:
        self.answers: dict[str, asyncio.Future[object]] = {}
        self._mailbox = mailbox
        self._terms = terms
        self._coalescer = Coalescer(engine, bulk, partial(mailbox.post, self._hear))
        mailbox.open_groups[terms] = self
        when_quiet(self.answers, self._send)

    def join(self, order: Order, order_id: str) -> asyncio.Future[object]:
        self._coalescer.gathered.append(order)
        answer = self.answers[order_id] = self._mailbox.loop.create_future()
        return answer

    def _send(self) -> None:
        del self._mailbox.open_groups[self._terms]
        self._coalescer.flush()
        if self._coalescer.failure:
            self._hear(self._coalescer.failure)

    def _hear(self, news: object) -> None:
        if isinstance(news, Exception):
            while self.answers:
                resolve(self.answers.popitem()[1], news)
        elif self.answers:
            for result in self._coalescer.take(news):
                resolve(self.answers.pop(result.order), result)
        if not self.answers:
            self._coalescer.end()


def when_quiet(gathered: Sized, send: Callable[[], None]) -> None:
    """Calls `send` once the loop has no more to add to what is gathered. It waits for no clock."""
    loop = asyncio.get_running_loop()

    def look(size: int, quiet_turns: int) -> None:
        quiet_turns = quiet_turns + 1 if len(gathered) == size else 0
        if quiet_turns < QUIET_TURNS and len(gathered) < ENOUGH_GATHERED:
            loop.call_soon(look, len(gathered), quiet_turns)
        else:
            send()

    loop.call_soon(look, 0, 0)


def resolve(answer: asyncio.Future[object], news: object) -> None:
    if not answer.done():
        answer.set_result(news)
