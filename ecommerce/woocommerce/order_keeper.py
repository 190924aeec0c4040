"""Finds the orders that have changed, on either side, and sees each through."""

import asyncio
import logging
from collections.abc import Iterable
from dataclasses import dataclass, field
from time import monotonic
from weakref import WeakValueDictionary

from ecommerce.client.asynchronous import AsyncClient
from ecommerce.woocommerce.levels import wait_for
from ecommerce.woocommerce.orders import STORES_S, OrderSync, woo_order_of
from ecommerce.woocommerce.shapes import HoldAnswer, HoldRequest, WooOrder
from ecommerce.woocommerce.site import ORDERS_A_READ, WooSite
from tiendas.model.backoff import backoff_s
from tiendas.model.errors import TiendasError
from tiendas.model.values import LIVE
from tiendas.serving.log import log

HOLD_S = 12.0  # the plugin waits for 15
RETRY_S = (1.0, 15.0)  # the first pause and the longest
LOOK_S = 0.5
AT_ONCE = 100
REPORTS_AT_ONCE = 2  # each takes one of the site's workers from its shoppers


@dataclass
class _Chore:
    """An order that is not known to be in step."""

    trackings: list[str] = field(default_factory=list)  # a result has only the latest
    due_at: float = 0.0
    tries: int = 0
    is_stale: bool = False  # it has changed since it was read
    is_running: bool = False


class OrderKeeper:
    def __init__(self, client: AsyncClient, site: WooSite) -> None:
        self._missed = asyncio.Event()  # an order has been deleted
        self._client = client
        self._site = site
        self._chores: dict[int, _Chore] = {}
        self._locks = WeakValueDictionary[int, asyncio.Lock]()
        self._reporting = asyncio.Semaphore(REPORTS_AT_ONCE)
        self._wake = asyncio.Event()

    @property
    def unfinished(self) -> dict[int, list[str]]:
        return {order: [*chore.trackings] for order, chore in self._chores.items()}

    def look_at(self, ids: Iterable[int], trackings: Iterable[str] = ()) -> None:
        for order in ids:
            chore = self._chores.setdefault(order, _Chore())
            chore.trackings += trackings
            chore.due_at, chore.is_stale = 0.0, True
            self._wake.set()

    async def hold(self, request: HoldRequest) -> HoldAnswer:
        try:
            async with asyncio.timeout(HOLD_S):
                for earlier in request.replaces:
                    async with self._lock(earlier.id):
                        await OrderSync(self._client, earlier).release()
                async with self._lock(request.order.id):
                    if chore := self._chores.get(request.order.id):
                        chore.is_stale = True
                    return await OrderSync(self._client, request.order).hold()
        except (TiendasError, TimeoutError) as error:
            why = str(error) or "the stores took too long"
            log("refused", f"order {request.order.id}: {why}", level=logging.ERROR)
            return HoldAnswer("unsure")

    async def run(self) -> None:
        running: set[asyncio.Task[None]] = set()
        try:
            while True:
                await wait_for(self._wake, LOOK_S)
                now, room = monotonic(), min(ORDERS_A_READ, AT_ONCE - len(running))
                due = [
                    (order, chore)
                    for order, chore in self._chores.items()
                    if chore.due_at <= now and not chore.is_running
                ]
                if not (chores := dict(sorted(due, key=lambda each: each[1].tries)[:room])):
                    continue
                for chore in chores.values():
                    chore.is_stale = False
                found = await self._site.orders(list(chores))
                for order, chore in chores.items():
                    chore.is_running = True
                    task = asyncio.create_task(self._see_through(order, found.get(order), chore))
                    running.add(task)
                    task.add_done_callback(running.discard)
        finally:
            for task in running:
                task.cancel()

    async def follow_deletions(self) -> None:
        while await self._missed.wait():
            await self.check_journal()

    async def check_journal(self) -> None:
        """Looks at every order that has units, and frees those of one that the site has lost."""
        self._missed.clear()
        for status in LIVE:
            after, more = 0, True
            while more:
                page = await self._client.order_page(after, ORDERS_A_READ, status=status)
                ours = {it.order: woo for it in page.orders if (woo := woo_order_of(it.order))}
                found = (
                    await self._site.orders([order for order, _ in ours.values()]) if ours else {}
                )
                for attempt, (order, name) in ours.items():
                    if order in found and found[order].name == name:
                        self.look_at([order])
                    else:
                        await self._client.cancel(attempt, timeout=STORES_S)
                        text = f"{attempt} is cancelled, as the site no longer has that order"
                        log("deleted", text, level=logging.WARNING, order=attempt)
                after, more = page.cursor, page.more

    async def _see_through(self, order_id: int, order: WooOrder | None, chore: _Chore) -> None:
        must_retry = True
        try:
            if order is None:
                self._missed.set()
                must_retry = False
            else:
                must_retry = await self._sync(order, chore)
        except Exception as error:  # whatever it was, the order must not be forgotten
            if not chore.tries:
                why = error if isinstance(error, TiendasError) else repr(error)
                log("waiting", f"order {order_id} waits: {why}", level=logging.WARNING)
        finally:
            chore.is_running = False
            if must_retry and not chore.is_stale:
                chore.due_at = monotonic() + backoff_s(chore.tries, *RETRY_S)
                chore.tries += 1
            elif not chore.is_stale:
                del self._chores[order_id]
            self._wake.set()

    async def _sync(self, order: WooOrder, chore: _Chore) -> bool:
        """The site is never asked under the lock: its workers may all be waiting for holds."""
        async with self._lock(order.id):
            if chore.is_stale:
                return True
            report, must_retry = await OrderSync(self._client, order).sync(chore.trackings)
        if report:
            async with self._reporting:
                if not await self._site.report(report):
                    return True
            for note in report.notes:
                if note.text and not note.for_customer:  # a pickup code stays out of the log
                    log("order", f"order {order.id}: {note.text}", order=order.id)
        return must_retry

    def _lock(self, order: int) -> asyncio.Lock:
        return self._locks.setdefault(order, asyncio.Lock())
