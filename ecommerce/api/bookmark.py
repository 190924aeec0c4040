"""How far a webhook has been delivered, and which of the channel's servers is delivering it.

The server that holds the bookmark rewrites it every second. Another takes it once it has seen no
change for a while on its own clock, so no two clocks need agree.
"""

import secrets
import time
from functools import partial

import msgspec
from msgspec import Struct

from ecommerce.client.asynchronous import AsyncClient
from ecommerce.rules.procedures import read_memo, swap_memo

BEAT_S = 1.0
STALE_S = 5.0


class Lost(Exception):
    """Another server holds the bookmark."""


class _Mark(Struct, frozen=True):
    cursor: int
    holder: str | None = None
    beats: int = 0


class Bookmark:
    def __init__(self, client: AsyncClient, name: str, first_cursor: int) -> None:
        self._client = client
        self._name = name
        self._me = secrets.token_hex(8)
        self._first = self._mark = _Mark(first_cursor)
        self._text: str | None = None
        self._changed_at = time.monotonic()
        self._delivered = 0

    @property
    def cursor(self) -> int:
        return max(self._mark.cursor, self._delivered)

    def advance(self, cursor: int) -> None:
        """It is saved with the next beat, which spares the journal a commit for each event."""
        self._delivered = cursor

    @property
    def is_mine(self) -> bool:
        return self._mark.holder == self._me

    @property
    def is_free(self) -> bool:
        is_stale = time.monotonic() - self._changed_at > STALE_S
        return self._mark.holder is None or self.is_mine or is_stale

    async def read(self) -> None:
        text = await self._client.run(partial(read_memo, name=self._name))
        if text != self._text:
            self._text, self._changed_at = text, time.monotonic()
            self._mark = msgspec.json.decode(text, type=_Mark) if text else self._first
        if text is None:  # saved at once, so that a restart does not choose another start
            await self._write(None)

    async def hold(self) -> None:
        """Takes or renews it. Raises `Lost` if it changed meanwhile."""
        await self._write(self._me)

    async def release(self) -> None:
        await self._write(None)

    async def _write(self, holder: str | None) -> None:
        mark = _Mark(self.cursor, holder, self._mark.beats + 1)
        text = msgspec.json.encode(mark).decode()
        swap = partial(swap_memo, name=self._name, old=self._text, new=text)
        if not await self._client.run(swap):
            raise Lost
        self._mark, self._text = mark, text
