"""Runs the connector's loops, and answers the plugin's calls.

Those calls only make it prompt. It asks the site what has changed, from a time that it keeps in the
journal, and now and then looks at every open order and every product.
"""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from functools import partial
from time import monotonic
from typing import Any

import msgspec
from litestar import Litestar, Request, Response, post
from litestar.connection import ASGIConnection
from litestar.exceptions import NotAuthorizedException
from litestar.handlers import BaseRouteHandler
from msgspec import Struct

from ecommerce.client.asynchronous import AsyncClient
from ecommerce.client.operations import FOLLOW_WAIT_S
from ecommerce.rules.procedures import read_memo, swap_memo
from ecommerce.woocommerce.levels import LevelKeeper
from ecommerce.woocommerce.order_keeper import OrderKeeper
from ecommerce.woocommerce.orders import woo_order_of
from ecommerce.woocommerce.shapes import HoldRequest, Mention
from ecommerce.woocommerce.signing import SignedAnswer, Signer
from ecommerce.woocommerce.site import SiteDown, WooSite
from tiendas.model.errors import Refused, TiendasError
from tiendas.serving.bodies import MAX_BODY_BYTES, JsonRequest
from tiendas.serving.failures import ErrorBody, common_failure
from tiendas.serving.log import log

POLL_S = 10.0
OVERLAP_S = 2  # a change is dated a little before it is saved
SWEEP_S = 600.0
SWEEP_AFTER_OUTAGE_S = 30.0
OUTAGE_PAUSE_S = 1.0
MEMO = "woocommerce"


class Progress(Struct):
    """Every change before `since` and `event_cursor` is done with, or `unfinished`."""

    site: str = ""
    since: int | None = None  # by the site's clock
    event_cursor: int = 0
    unfinished: dict[int, list[str]] = {}


class Connector:
    def __init__(self, client: AsyncClient, site: WooSite) -> None:
        self.orders = OrderKeeper(client, site)
        self.levels = LevelKeeper(client, site)
        self._client = client
        self._site = site
        self._progress = Progress()
        self._sweep_at = 0.0
        self._complaints: dict[str, float] = {}  # with when each was last true

    async def resume(self, *, has_moved: bool) -> None:
        """Another site would lack the channel's orders, and so have them all cancelled."""
        if saved := await self._client.run(partial(read_memo, name=MEMO)):
            self._progress = msgspec.json.decode(saved, type=Progress)
        if self._progress.site not in ("", self._site.name) and not has_moved:
            raise Refused(
                f"channel {self._client.core.channel!r} serves {self._progress.site}. Give another "
                "shop its own --channel, or add --moved if this is that shop at a new address"
            )
        self._progress.site = self._site.name
        for order, trackings in self._progress.unfinished.items():
            self.orders.look_at([order], trackings)

    @asynccontextmanager
    async def running(self, _: Litestar) -> AsyncIterator[None]:
        levels = self.levels
        loops = [self._follow_site, self._follow_events]
        loops += [self.orders.run, self.orders.follow_deletions]
        loops += [levels.follow_stores, levels.follow_catalogue, levels.write_to_site]
        async with self._site:
            tasks = [asyncio.create_task(self._keep_going(each)) for each in loops]
            yield
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)

    async def _keep_going(self, loop: Callable[[], Awaitable[None]]) -> None:
        while True:
            try:
                await loop()
            except Exception as error:  # whatever it was, orders and levels must still go through
                why = str(error) if isinstance(error, TiendasError) else repr(error)
                if why not in self._complaints:
                    log("waiting", why, level=logging.ERROR)
                self._complaints[why] = monotonic()
                if isinstance(error, SiteDown):  # it may come back from a backup
                    self._sweep_at = min(self._sweep_at, monotonic() + SWEEP_AFTER_OUTAGE_S)
            await asyncio.sleep(OUTAGE_PAUSE_S)

    async def _follow_site(self) -> None:
        progress = self._progress
        while True:
            if monotonic() >= self._sweep_at:
                everything = await self._site.changes(None)
                self.orders.look_at(everything.orders)
                self.levels.start_over(everything.products)
                progress.since = min(progress.since or everything.now, everything.now)
                await self.orders.check_journal()
                self._sweep_at = monotonic() + SWEEP_S
            changes = await self.levels.site_changes((progress.since or 0) - OVERLAP_S)
            self.orders.look_at(changes.orders)
            progress.since = changes.now
            await self._save()
            if self._complaints and monotonic() - max(self._complaints.values()) > 3 * POLL_S:
                self._complaints = {}
            await asyncio.sleep(POLL_S)

    async def _follow_events(self) -> None:
        while True:
            page = await self._client.event_page(self._progress.event_cursor, wait=FOLLOW_WAIT_S)
            for event in page.events:
                if found := woo_order_of(event.order):
                    self.orders.look_at([found[0]], [event.tracking] if event.tracking else [])
            self._progress.event_cursor = page.cursor

    async def _save(self) -> None:
        self._progress.unfinished = self.orders.unfinished
        new = msgspec.json.encode(self._progress).decode()
        old = await self._client.run(partial(read_memo, name=MEMO))
        await self._client.run(partial(swap_memo, name=MEMO, old=old, new=new))


def connector_app(connector: Connector, signer: Signer) -> Litestar:
    async def check_signature(
        call: ASGIConnection[Any, Any, Any, Any], _: BaseRouteHandler
    ) -> None:
        assert isinstance(call, JsonRequest)
        if not signer.is_call(call.scope["path"].strip("/"), call.headers, await call.body()):
            raise NotAuthorizedException("the call is not signed with woocommerce.key")

    @post("/hold", status_code=200)
    async def hold(request: JsonRequest, data: HoldRequest) -> SignedAnswer:
        return signer.answer(request.headers["webhook-id"], await connector.orders.hold(data))

    @post("/changed", status_code=200)
    async def changed(request: JsonRequest, data: Mention) -> SignedAnswer:
        connector.orders.look_at(data.orders)
        connector.levels.read_again(data.products)
        return signer.answer(request.headers["webhook-id"], {})

    def explain(request: Request[Any, Any, Any], error: Exception) -> Response[ErrorBody]:
        status, text, headers, code = common_failure(request, error)
        return Response(ErrorBody(text, code), status_code=status, headers=headers)

    return Litestar(
        [hold, changed],
        guards=[check_signature],
        lifespan=[connector.running],
        request_class=JsonRequest,
        request_max_body_size=MAX_BODY_BYTES,
        exception_handlers={Exception: explain},
        openapi_config=None,
        logging_config=None,
        debug=False,
        pdb_on_exception=False,
    )
