"""Keeps the storefront's levels those of the stores."""

import asyncio
from collections.abc import Iterable
from contextlib import suppress
from itertools import islice
from time import monotonic

from ecommerce.client.asynchronous import AsyncClient
from ecommerce.woocommerce.listings import look_up
from ecommerce.woocommerce.reports import store_name
from ecommerce.woocommerce.shapes import WooChanges
from ecommerce.woocommerce.site import PRODUCTS_A_READ, SiteDown, WooSite
from ecommerce.woocommerce.storefront import Storefront
from tiendas.serving.log import log
from tiendas.system.output import counted

LEVELS_A_WRITE = 40  # a counter sale's level waits for at most one write
LOOK_S = 0.1
CATALOGUE_S = 60.0  # between looks for a product that was renamed, or is no longer tracked


async def wait_for(event: asyncio.Event, most_s: float) -> None:
    with suppress(TimeoutError):
        async with asyncio.timeout(most_s):
            await event.wait()
    event.clear()


class LevelKeeper:
    def __init__(self, client: AsyncClient, site: WooSite) -> None:
        self._client = client
        self._site = site
        self._storefront = Storefront()
        self._unread: dict[int, None] = {}  # as an ordered set
        self._wake = asyncio.Event()
        self._turn = 0
        self._is_looking_up = True
        self._offered: dict[int, str] | None = None
        self._began_at: float | None = None  # of a look at every product

    def read_again(self, ids: Iterable[int]) -> None:
        self._unread |= dict.fromkeys(ids)
        self._wake.set()

    def start_over(self, ids: list[int]) -> None:
        """With every product that the site has."""
        self._storefront.keep_only(ids)
        self._offered, self._began_at = None, monotonic()
        self.read_again(ids)

    async def site_changes(self, since: int) -> WooChanges:
        """A restore changes nothing by the site's clock, but it takes the turn back."""
        known = self._turn
        changes = await self._site.changes(since)
        if self._turn == known:  # or else a write has had a later answer
            self._take_turn(changes.turn)
        self.read_again(changes.products)
        return changes

    async def follow_stores(self) -> None:
        async for page in self._client.stock_pages(follow=True):
            self._storefront.take_levels(page, frozenset(self._selling()))
            self._wake.set()

    async def follow_catalogue(self) -> None:
        storefront, due = self._storefront, 0.0
        while True:
            if storefront.has_news_for_catalogue or monotonic() >= due:
                names, began_at = storefront.names, monotonic()
                storefront.has_news_for_catalogue = False
                self._is_looking_up = True
                storefront.take_listings(names, await look_up(self._client, names))
                self._is_looking_up, due = False, monotonic() + CATALOGUE_S
                self._wake.set()
                await asyncio.sleep(4 * (monotonic() - began_at))  # the stores have sales to make
            await asyncio.sleep(LOOK_S)

    async def write_to_site(self) -> None:
        """Reads and writes take turns, so what is read is never older than what was written."""
        storefront = self._storefront
        while True:
            if (stores := self._selling()) != self._offered:
                await self._site.offer_pickup(stores)
                self._offered = stores
            if ids := list(islice(self._unread, PRODUCTS_A_READ)):
                for each in ids:  # first, as one may change again while it is being read
                    del self._unread[each]
                try:
                    storefront.take_products(await self._site.products(ids))
                except SiteDown:
                    self.read_again(ids)
                    raise
            if not await self._write() and not self._unread:
                self._say_if_done()
                await wait_for(self._wake, CATALOGUE_S)

    async def _write(self) -> bool:
        storefront = self._storefront
        shelves = storefront.next_writes(LEVELS_A_WRITE, only_urgent=True)
        if not shelves and not self._unread:
            shelves = storefront.next_writes(LEVELS_A_WRITE, only_urgent=False)
        if not shelves:
            return False
        try:
            answer = await self._site.write_levels(self._turn, shelves)
        except SiteDown:
            storefront.not_written(shelves)
            raise
        (storefront.written if answer.written else storefront.not_written)(shelves)
        self._take_turn(answer.turn)
        return True

    def _take_turn(self, turn: int) -> None:
        known, self._turn = self._turn, turn
        if turn < known:
            raise SiteDown(
                f"{self._site.name} has gone back, as to a backup: every order and level will be "
                "checked"
            )

    def _say_if_done(self) -> None:
        storefront = self._storefront
        if self._began_at is not None and storefront.is_settled and not self._is_looking_up:
            total = len(storefront.products)
            linked = sum(bool(each.link) for each in storefront.products.values())
            text = f"{linked:,} of the site's {counted(total, 'product')} follow the stores"
            took_s = round(monotonic() - self._began_at, 1)
            log("in_step", text, linked=linked, products=total, took_s=took_s)
            self._began_at = None

    def _selling(self) -> dict[int, str]:
        network = self._client.core.config.network
        return {it.id: store_name(network, it.id) for it in network.active if not it.paused}
