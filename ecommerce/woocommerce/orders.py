"""Makes the stores agree with one order of WooCommerce's.

An id is filled at most once, so an order that lapsed or was refused is tried again under the next:
1042-3fa9, then 1042-3fa9-2. Only the last attempt can be open. Nothing else is remembered, so this
can stop anywhere and be run again.
"""

import re
from collections import Counter
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from itertools import count

from msgspec.structs import replace

from ecommerce.client.asynchronous import AsyncClient
from ecommerce.model import UNFINISHED, Order, Result, UnknownOrder
from ecommerce.woocommerce.reports import Reporter, picking_note, store_name
from ecommerce.woocommerce.shapes import HoldAnswer, Intent, OrderReport, WooOrder
from tiendas.model.errors import BadInput, ReasonCode
from tiendas.model.ids import product_key
from tiendas.model.values import LIVE, Status, less

STORES_S = 5.0  # for an answer
ON_HOLD_FOR = timedelta(days=7)  # renewed for as long as the order is on hold

_ATTEMPT = re.compile(r"(([0-9]{1,18})-[0-9a-f]{4})(-[0-9]+)?")
_HANDED = (Status.CONFIRMED, Status.PARTIAL)
_OPEN = LIVE | UNFINISHED


def woo_order_of(attempt: str) -> tuple[int, str] | None:
    """Its id and its name. None for an order that something else placed on the channel."""
    found = _ATTEMPT.fullmatch(attempt)
    return (int(found[2]), found[1]) if found else None


class OrderSync:
    """Only one may work on an order at a time."""

    def __init__(self, client: AsyncClient, order: WooOrder) -> None:
        self._client = client
        self._order = order
        self._network = client.core.config.network
        self._reporter = Reporter(order, self._network)
        self._next_id = order.name

    async def hold(self) -> HoldAnswer:
        """For a checkout, which may be a second try with another cart or store."""
        client = self._client
        last = await self._last_attempt()
        if last and last.status in (Status.RESERVED, *_HANDED):
            return HoldAnswer("held")
        if last and last.status is Status.HELD and self._is_where_wanted(last):
            last = await self._amend(last)
            if last.amended:
                last = await client.extend(last.order, timeout=STORES_S)
                if last.status is Status.HELD and not last.short:
                    return HoldAnswer("held")
        if last and last.status in _OPEN:
            await client.cancel(last.order, timeout=STORES_S)
        result = await self._place(self._next_id)
        match result.status:
            case Status.HELD:
                return HoldAnswer("held")
            case Status.REJECTED:
                return HoldAnswer("not_sold")
            case Status.OUT_OF_STOCK:
                return HoldAnswer("not_sold") if result.reason_code else await self._lacking()
        await client.cancel(result.order, timeout=0.1)  # the journal sees it through
        return HoldAnswer("unsure")

    async def release(self) -> None:
        """For an unpaid order that its shopper has replaced."""
        if (last := await self._last_attempt()) and last.status is Status.HELD:
            await self._client.cancel(last.order, timeout=STORES_S)

    async def sync(self, trackings: Iterable[str]) -> tuple[OrderReport | None, bool]:
        """What to tell the order, and whether it must be tried again."""
        reporter, intent = self._reporter, self._order.intent
        result = await self._last_attempt()
        if intent is Intent.VOID:
            if result and result.status in _OPEN:
                result = await self._client.cancel(result.order, timeout=STORES_S)
        else:
            if result and result.status in LIVE:
                result = await self._update(result)
            elif result and result.status is Status.CONFIRMED and self._order.lines:
                await self._check_handed(result)
            if self._needs_placing(result):
                result = await self._place_again(result)
        if result is None or (result.status, intent) == (Status.UNAVAILABLE, Intent.UNPAID):
            return reporter.report, False
        if is_unfinished := result.status in UNFINISHED:
            reporter.waiting(result)
        elif intent is Intent.VOID:
            reporter.voided(result)
        elif result.status in (*LIVE, *_HANDED):
            reporter.standing(result, trackings)
        is_unheard = result.reason_code is ReasonCode.NO_ANSWER
        return reporter.report, is_unfinished or is_unheard

    async def _last_attempt(self) -> Result | None:
        last = None
        for number in count(2):
            try:
                last = await self._client.status(self._next_id)
            except UnknownOrder:
                break
            self._next_id = f"{self._order.name}-{number}"
        return last

    def _needs_placing(self, last: Result | None) -> bool:
        order, has_told = self._order, self._reporter.has_told
        if order.intent is Intent.UNPAID or not order.lines or has_told("done"):
            return False
        if order.intent is Intent.ON_HOLD and has_told("stuck", self._next_id):
            return False  # that attempt was rejected, and so is not in the journal
        if last is None or last.status is Status.UNAVAILABLE:
            return True
        if last.status in (*_OPEN, *_HANDED):
            return False
        if has_told("stuck", last.order):
            return order.intent is not Intent.ON_HOLD  # a person has dealt with it
        was_promised = has_told("reserved", last.order) and not has_told("released", last.order)
        if was_promised and order.intent is not Intent.COMPLETED:
            self._reporter.lapsed(last)
            return False
        return True

    async def _place_again(self, last: Result | None) -> Result:
        result = None
        if last and last.status is Status.UNAVAILABLE:
            result = await self._place(last.order)
            if result.status is Status.REJECTED:  # it has been edited since
                await self._client.cancel(last.order, timeout=STORES_S)
                result = None
        result = result or await self._place(self._next_id)
        if result.status in LIVE:
            return await self._update(result)
        if result.status not in UNFINISHED:
            self._reporter.unfilled(result)
        return result

    async def _place(self, attempt: str) -> Result:
        """Always as a hold, which `_update` takes further."""
        order = self._order
        try:
            return await self._client.hold(
                Order(attempt, order.lines),
                stores=None if order.store is None else [order.store],
                split=order.ship,
                timeout=STORES_S,
            )
        except BadInput as error:  # its store has been retired
            return Result(attempt, Status.REJECTED, (), (), (), reason=str(error))

    async def _update(self, result: Result) -> Result:
        """Gives an open attempt the order's lines, and takes it as far as the order has got."""
        client, order, attempt = self._client, self._order, result.order
        if not order.lines:
            return result
        result = await self._amend(result)
        if result.status not in LIVE:
            return result
        if (amended := result.amended) is False:
            self._reporter.not_amended(result)
        is_due = order.paid if result.status is Status.HELD else not self._has_terms(result)
        if is_due:
            note, url = picking_note(order), order.url
            result = await client.reserve(
                attempt, ship=order.ship, note=note, link=url, timeout=STORES_S
            )
        if order.intent is Intent.COMPLETED and result.status in LIVE:
            result = await client.confirm(attempt, timeout=STORES_S)
        elif order.intent is Intent.ON_HOLD and result.status is Status.HELD:
            renew_at = (result.expires_at or datetime.now(UTC)) - ON_HOLD_FOR / 2
            if datetime.now(UTC) >= renew_at:
                result = await client.extend(attempt, ON_HOLD_FOR, timeout=STORES_S)
        return replace(result, amended=amended)

    async def _check_handed(self, result: Result) -> None:
        """It is too late to amend, but the refusal says what the order had."""
        result, lines = await self._amend(result), self._order.lines
        if result.amended or not result.lines:
            return
        # The shop may spell a product otherwise, or know it by a barcode or a former id.
        found = await self._client.products({*lines, *result.lines})
        ids = {name: listing.product for name, listing in found.items()}

        def by_id(named: dict[str, int]) -> dict[str, int]:
            units = Counter[str]()
            for name, quantity in named.items():
                units[ids.get(name) or product_key(name)] += quantity
            return units

        if added := less(by_id(lines), by_id(result.lines)):
            self._reporter.added_late(added)

    def _has_terms(self, result: Result) -> bool:
        """Reserving again would give the customer more time, so it is done only for a change."""
        is_new_to_shop = not self._reporter.has_told("reserved", result.order)
        is_unchanged = self._reporter.has_terms(result.order) or result.amended is False
        return result.ship == self._order.ship and is_unchanged and not is_new_to_shop

    async def _amend(self, result: Result) -> Result:
        try:
            return await self._client.amend(result.order, self._order.lines, timeout=STORES_S)
        except BadInput as error:  # as for a line over its limit
            return replace(result, amended=False, reason=f"not amended: {error}")

    def _is_where_wanted(self, result: Result) -> bool:
        order = self._order
        return order.ship or (len(result.stores) == 1 and order.store in (None, *result.stores))

    async def _lacking(self) -> HoldAnswer:
        order, lines = self._order, self._order.lines
        stores = (await self._client.availability(lines, max_age=STORES_S)).stores
        asked = [units for store, units in stores.items() if order.store in (None, store)]
        lacking = {it for it in lines if sum(units[it] for units in asked) < lines[it]} or {*lines}
        elsewhere = [
            store_name(self._network, store)
            for store, units in stores.items()
            if order.store not in (None, store) and all(units[it] >= lines[it] for it in lines)
        ]
        names = list(dict.fromkeys(item.name for item in order.items if item.link in lacking))
        is_in_chain = all(sum(units[it] for units in stores.values()) >= lines[it] for it in lines)
        return HoldAnswer("lacking", names, order.store is not None and is_in_chain, elsewhere)
