"""The WordPress site, as the plugin's routes show it."""

from collections.abc import Mapping, Sequence
from typing import Self, TypeVar

import httpx
import msgspec

from ecommerce.woocommerce.shapes import (
    OrderReport,
    Turn,
    WooChanges,
    WooOrder,
    WooProduct,
    WooShelf,
)
from ecommerce.woocommerce.signing import SignedAnswer, Signer
from tiendas.model.errors import BadInput, NoAnswer
from tiendas.system.webhooks import checked_url, tls

T = TypeVar("T")

ANSWER_S = 60.0
ORDERS_A_READ = 50
PRODUCTS_A_READ = 200

_ADVICE = {
    401: "refuses the key: paste woocommerce.key under WooCommerce > Settings > Integration > "
    "Tiendas, and check that the two clocks agree within 5 minutes",
    404: "has no Tiendas plugin: check the address, and that the plugin is active",
}


class SiteDown(NoAnswer):
    """Its words give no secret away. A write may have been carried out."""


class WooSite:
    def __init__(self, url: str, signer: Signer) -> None:
        try:
            parts = httpx.URL(checked_url(url))
        except BadInput:
            raise BadInput("the site must be an address such as https://shop.example") from None
        self._url = parts.copy_with(path=parts.path.rstrip("/") + "/", query=None, fragment=None)
        self.name = parts.netloc.decode() + parts.path.rstrip("/")
        self._signer = signer
        self._http = httpx.AsyncClient(verify=tls(), trust_env=False, timeout=ANSWER_S)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._http.aclose()

    async def changes(self, since: int | None) -> WooChanges:
        """With no time: the open orders, and every product."""
        return await self._call("changes", {"since": since}, WooChanges)

    async def orders(self, ids: Sequence[int]) -> dict[int, WooOrder]:
        """Those that have been deleted are missing."""
        return {each.id: each for each in await self._call("orders", {"ids": ids}, list[WooOrder])}

    async def report(self, report: OrderReport) -> bool:
        """False, with nothing done, if the order has changed since it was read."""
        return await self._call("report", report, bool)

    async def products(self, ids: Sequence[int]) -> list[WooProduct]:
        return await self._call("products", {"ids": ids}, list[WooProduct])

    async def all_products(self) -> list[WooProduct]:
        ids, found = (await self.changes(None)).products, list[WooProduct]()
        for start in range(0, len(ids), PRODUCTS_A_READ):
            found += await self.products(ids[start : start + PRODUCTS_A_READ])
        return found

    async def write_levels(self, turn: int, shelves: Sequence[WooShelf]) -> Turn:
        return await self._call("levels", {"turn": turn, "shelves": shelves}, Turn)

    async def offer_pickup(self, stores: Mapping[int, str]) -> None:
        listed = [{"id": store, "name": name} for store, name in stores.items()]
        await self._call("stores", {"stores": listed}, bool)

    async def _call(self, action: str, question: object, shape: type[T]) -> T:
        body = msgspec.json.encode(question)
        headers = self._signer.call_headers(action, body) | {"content-type": "application/json"}
        query = {"rest_route": f"/tiendas/v1/{action}"}  # it works with any permalinks
        try:
            got = await self._http.post(self._url, params=query, content=body, headers=headers)
        except httpx.HTTPError as error:
            said = str(error) if isinstance(error, httpx.NetworkError) else ""
            raise SiteDown(f"{self.name} does not answer: {said or type(error).__name__}") from None
        if got.next_request:
            moved = got.next_request.url.copy_with(query=None, userinfo=b"")
            raise SiteDown(f"{self.name} redirects to {moved}: give the site's own address")
        if not got.is_success:
            why = _ADVICE.get(got.status_code, f"answered {got.status_code}")
            raise SiteDown(f"{self.name} {why}")
        try:
            answer = msgspec.json.decode(got.content, type=SignedAnswer)
            if not self._signer.is_answer(headers["webhook-id"], answer):
                raise SiteDown(f"{self.name} gave an answer that is not signed with the key")
            return msgspec.json.decode(answer.body, type=shape)
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            raise SiteDown(
                f"{self.name} did not answer as this version's plugin does ({error}): check the "
                "address, and install the plugin again"
            ) from None
