"""Posts a channel's events to a destination: signed, in order, and each until it is accepted."""

import asyncio
import logging
import random
import time
from collections import deque
from contextlib import suppress
from datetime import datetime
from hashlib import sha256
from typing import NamedTuple

import httpx
import msgspec

from ecommerce.api.bookmark import BEAT_S, Bookmark, Lost
from ecommerce.api.metrics import Metrics
from ecommerce.client.asynchronous import AsyncClient
from ecommerce.client.operations import EVENT_POLL_S
from ecommerce.model import Event
from tiendas.model.backoff import backoff_s
from tiendas.model.errors import TiendasError
from tiendas.serving.log import log
from tiendas.system.webhooks import NotDelivered, WebhookPoster, signed_headers

RETRY_S = (0.5, 300.0)  # the first pause and the longest
OUTAGE_PAUSE_S = 2.0
RELEASE_S = 2.0


class Notice(msgspec.Struct, frozen=True, gc=False):
    """`type` is `order.` and the event's kind, as in `order.picked_up`."""

    type: str
    timestamp: datetime
    data: Event


class Webhook(NamedTuple):
    url: str
    key: bytes
    first_cursor: int = 0  # for a destination that the journal has not met

    @property
    def name(self) -> str:
        """For logs and metrics: a URL's path, query or password may be a secret."""
        return f"{httpx.URL(self.url).netloc.decode()}/{_digest(self.url)[:6]}"


async def deliver(client: AsyncClient, webhook: Webhook, metrics: Metrics) -> None:
    """Runs until it is cancelled."""
    async with WebhookPoster() as poster:
        await _Courier(client, webhook, metrics, poster).run()


class _Courier:
    def __init__(
        self, client: AsyncClient, webhook: Webhook, metrics: Metrics, poster: WebhookPoster
    ) -> None:
        self._client = client
        self._webhook = webhook
        self._name = webhook.name
        self._metrics = metrics
        self._poster = poster
        self._bookmark = Bookmark(client, f"webhook {_digest(webhook.url)}", webhook.first_cursor)

    async def run(self) -> None:
        complaint = None
        try:
            while True:
                try:
                    await self._catch_up()
                    complaint = None
                except Lost:
                    pass
                except Exception as error:  # whatever it was, the events must still go out
                    if complaint != str(error):
                        complaint = str(error)
                        log("webhook", f"webhook {self._name} waits: {error}", level=logging.ERROR)
                await asyncio.sleep(EVENT_POLL_S if complaint is None else OUTAGE_PAUSE_S)
        finally:
            with suppress(Lost, TiendasError, TimeoutError):
                async with asyncio.timeout(RELEASE_S):
                    await self._bookmark.read()
                    if self._bookmark.is_mine:
                        await self._bookmark.release()

    async def _catch_up(self) -> None:
        bookmark = self._bookmark
        await bookmark.read()
        self._metrics.webhook_delays_s[self._name] = 0
        while bookmark.is_free and (page := await self._client.event_page(bookmark.cursor)).events:
            await bookmark.hold()
            await self._send_while_holding(page.events)
            await bookmark.release()

    async def _send_while_holding(self, events: list[Event]) -> None:
        waiting = deque(events)

        async def send_all() -> None:
            while waiting:
                await self._insist(waiting[0])
                self._bookmark.advance(waiting.popleft().cursor)

        sending = asyncio.create_task(send_all())
        try:
            while not (await asyncio.wait([sending], timeout=BEAT_S))[0] and waiting:
                delay_s = time.time() - waiting[0].at.timestamp()
                self._metrics.webhook_delays_s[self._name] = delay_s
                await self._bookmark.hold()
            await sending
        finally:
            sending.cancel()

    async def _insist(self, event: Event) -> None:
        retries = 0
        while failure := await self._post(event):
            self._metrics.webhooks[self._name, "failed"] += 1
            pause_s = backoff_s(retries, *RETRY_S) * random.uniform(0.8, 1.2)
            pause_s = max(pause_s, failure.retry_after_s)
            text = f"webhook {self._name}: {failure}; trying again in about {pause_s:.1f} s"
            log("webhook", text, level=logging.WARNING, cursor=event.cursor)
            await asyncio.sleep(pause_s)
            retries += 1
        self._metrics.webhooks[self._name, "delivered"] += 1

    async def _post(self, event: Event) -> NotDelivered | None:
        body = msgspec.json.encode(Notice(f"order.{event.kind}", event.at, event))
        message_id = f"evt_{_digest(self._client.core.channel)[:8]}_{event.cursor}"
        headers = signed_headers(self._webhook.key, message_id, int(time.time()), body)
        return await self._poster.post(self._webhook.url, body, headers)


def _digest(text: str) -> str:
    return sha256(text.encode()).hexdigest()
