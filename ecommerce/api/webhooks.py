"""Posts a channel's events, or stock levels: signed, in order, and each until it is accepted."""

import asyncio
import logging
import random
import secrets
import time
from abc import ABC, abstractmethod
from collections.abc import Coroutine
from contextlib import suppress
from datetime import UTC, datetime
from hashlib import sha256
from typing import NamedTuple

import httpx
import msgspec

from ecommerce.api.bookmark import BEAT_S, Bookmark, Lost
from ecommerce.api.metrics import Metrics
from ecommerce.client.asynchronous import AsyncClient
from ecommerce.client.operations import FOLLOW_WAIT_S
from ecommerce.model import Event, LevelPage
from tiendas.model.backoff import backoff_s
from tiendas.model.errors import TiendasError
from tiendas.serving.log import log
from tiendas.system.webhooks import WebhookPoster, signed_headers

RETRY_S = (0.5, 300.0)  # the first pause and the longest
LOOK_S = 0.25  # at a bookmark that another server holds
OUTAGE_PAUSE_S = 2.0
RELEASE_S = 2.0
LEVELS_A_POST = 1_000


class Notice(msgspec.Struct, frozen=True, gc=False):
    """`type` is `order.` and the event's kind, as in `order.picked_up`."""

    type: str
    timestamp: datetime
    data: Event


class StockNotice(msgspec.Struct, frozen=True, gc=False):
    """`type` is `stock.changed`."""

    type: str
    timestamp: datetime
    data: LevelPage


class Webhook(NamedTuple):
    url: str
    key: bytes
    first_cursor: int = 0  # for a destination that the journal has not met
    is_for_stock: bool = False

    @property
    def digest(self) -> str:
        return _digest(f"stock {self.url}" if self.is_for_stock else self.url)

    @property
    def name(self) -> str:
        """For logs and metrics: a URL's path, query or password may be a secret."""
        return f"{httpx.URL(self.url).netloc.decode()}/{self.digest[:6]}"


async def deliver(client: AsyncClient, webhook: Webhook, metrics: Metrics) -> None:
    """Runs until it is cancelled."""
    courier = _StockCourier if webhook.is_for_stock else _EventCourier
    async with WebhookPoster() as poster:
        await courier(client, webhook, metrics, poster).run()


class _Courier(ABC):
    def __init__(
        self, client: AsyncClient, webhook: Webhook, metrics: Metrics, poster: WebhookPoster
    ) -> None:
        self._client = client
        self._webhook = webhook
        self._name = webhook.name
        self._metrics = metrics
        self._poster = poster
        self._bookmark = Bookmark(client, f"webhook {webhook.digest}", webhook.first_cursor)
        self._retries = 0
        self._undelivered_since: float | None = None

    async def run(self) -> None:
        complaint = None
        try:
            while True:
                try:
                    await self._bookmark.read()
                    self._metrics.webhook_delays_s[self._name] = 0
                    self._retries, self._undelivered_since = 0, None
                    await self._catch_up()
                    complaint = None
                except Lost:
                    pass
                except Exception as error:  # whatever it was, the events must still go out
                    if complaint != str(error):
                        complaint = str(error)
                        log("webhook", f"webhook {self._name} waits: {error}", level=logging.ERROR)
                await asyncio.sleep(LOOK_S if complaint is None else OUTAGE_PAUSE_S)
        finally:
            with suppress(Lost, TiendasError, TimeoutError):
                async with asyncio.timeout(RELEASE_S):
                    await self._bookmark.read()
                    if self._bookmark.is_mine:
                        await self._bookmark.release()

    @abstractmethod
    async def _catch_up(self) -> None: ...

    async def _while_holding(self, work: Coroutine[None, None, None]) -> None:
        sending = asyncio.create_task(work)
        try:
            while not (await asyncio.wait([sending], timeout=BEAT_S))[0]:
                since = self._undelivered_since
                self._metrics.webhook_delays_s[self._name] = time.time() - since if since else 0
                await self._bookmark.hold()
            await sending
        finally:
            sending.cancel()

    async def _post(self, message_id: str, notice: Notice | StockNotice) -> bool:
        """If it is not delivered, this also waits until the next try is due."""
        body = msgspec.json.encode(notice)
        headers = signed_headers(self._webhook.key, message_id, int(time.time()), body)
        self._undelivered_since = self._undelivered_since or notice.timestamp.timestamp()
        if failure := await self._poster.post(self._webhook.url, body, headers):
            self._metrics.webhooks[self._name, "failed"] += 1
            pause_s = backoff_s(self._retries, *RETRY_S) * random.uniform(0.8, 1.2)
            pause_s = max(pause_s, failure.retry_after_s)
            text = f"webhook {self._name}: {failure}; trying again in about {pause_s:.1f} s"
            log("webhook", text, level=logging.WARNING, cursor=notice.data.cursor)
            await asyncio.sleep(pause_s)
            self._retries += 1
            return False
        self._metrics.webhooks[self._name, "delivered"] += 1
        self._retries, self._undelivered_since = 0, None
        return True


class _EventCourier(_Courier):
    async def _catch_up(self) -> None:
        bookmark = self._bookmark
        while bookmark.is_free:
            page = await self._client.event_page(bookmark.cursor, wait=FOLLOW_WAIT_S)
            if not page.events:
                return
            await bookmark.hold()
            await self._while_holding(self._send(page.events))
            await bookmark.release()

    async def _send(self, events: list[Event]) -> None:
        channel = _digest(self._client.core.channel)[:8]
        for event in events:
            notice = Notice(f"order.{event.kind}", event.at, event)
            while not await self._post(f"evt_{channel}_{event.cursor}", notice):
                pass
            self._bookmark.advance(event.cursor)


class _StockCourier(_Courier):
    """It keeps the bookmark for good, as the feed's cursor means nothing to another server."""

    _cursor = 0

    async def _catch_up(self) -> None:
        if not self._bookmark.is_mine:
            self._cursor = 0
        if self._bookmark.is_free:
            await self._bookmark.hold()
            await self._while_holding(self._follow())

    async def _follow(self) -> None:
        """Each try reads the feed afresh, so a receiver that was down gets no outdated level."""
        told_silent: tuple[int, ...] = ()
        while True:
            page = await self._client.stock_page(self._cursor, LEVELS_A_POST, wait=BEAT_S)
            notice = StockNotice("stock.changed", datetime.now(UTC), page)
            is_news = page.levels or (page.silent != told_silent and not page.more)
            if is_news and await self._post(f"stock_{secrets.token_hex(12)}", notice):
                self._cursor, told_silent = page.cursor, page.silent
            elif not is_news:
                self._cursor = page.cursor


def _digest(text: str) -> str:
    return sha256(text.encode()).hexdigest()
