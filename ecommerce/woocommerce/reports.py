"""What an order in WooCommerce is told of its goods, as notes and a status. No I/O.

Each note has a key, which the order keeps. So the report follows from how things stand, and is the
same however often, or however late, it is made.
"""

from collections.abc import Iterable
from hashlib import sha256

from ecommerce.model import Result
from ecommerce.woocommerce.shapes import READY, Intent, OrderNote, OrderReport, WooOrder
from tiendas.model.days import Days
from tiendas.model.ids import printable
from tiendas.model.lines import in_full
from tiendas.model.values import LIVE, Status
from tiendas.settings.network import Network

MAX_NOTE_CHARS = 500
TRY_AGAIN = "Set the order to Processing to try again, or refund it."


def store_name(network: Network, store: int) -> str:
    return network.store(store, retired_too=True).name or f"Store {store}"


def picking_note(order: WooOrder) -> str:
    """Cash to take, and items that the lines do not show exactly, such as a size with no SKU."""
    items = [
        f"{item.quantity:g} x {item.name}{'' if item.link else ' (not in the lines)'}"
        for item in order.items
        if item.quantity > 0 and not item.virtual and (not item.link or item.link != item.sku)
    ]
    cash = [f"Cash on delivery: {' '.join(order.to_pay.split())}"] if order.to_pay else []
    text = printable("; ".join(cash + items))
    if len(text) > MAX_NOTE_CHARS:
        return printable("; ".join([*cash, "See the order's page for its items"]))
    return text


class Reporter:
    """Gathers one report."""

    def __init__(self, order: WooOrder, network: Network) -> None:
        self._order = order
        self._network = network
        self._notes: list[OrderNote] = []
        self._status: str | None = None

    @property
    def report(self) -> OrderReport | None:
        order = self._order
        status = None if self._status == order.status else self._status
        if not (status or self._notes):
            return None
        return OrderReport(order.id, order.status, len(order.told), status, self._notes)

    def has_told(self, kind: str, subject: str = "") -> bool:
        return f"{kind}:{subject}" in self._order.told

    def has_terms(self, attempt: str) -> bool:
        """Whether the order is as it was when the store was last given its terms."""
        given = [key for key in self._order.told if key.startswith("terms:")]
        return given[-1:] == [self._terms_key(attempt)]

    def waiting(self, result: Result) -> None:
        if result.status is Status.UNKNOWN:
            self._flag("unknown", result.order, f"{result.order}: {result.reason}.")
        elif self._order.intent in (Intent.PAID, Intent.COMPLETED):
            why = result.reason or "its store has not answered"
            self._tell("waiting", result.order, f"Tiendas is still trying: {why}.")

    def unfilled(self, result: Result) -> None:
        """It is said each time, since each try was a person's or a payment's doing."""
        why = result.reason or "there is not enough stock"
        if self._order.intent is Intent.COMPLETED:
            self._flag("done", "", f"the sale is in no store's books: {why}. Count these products.")
        else:
            text = f"Needs a person: nothing is reserved, as {why}. {TRY_AGAIN}"
            self._notes.append(OrderNote(f"stuck:{result.order}", text))
            self._status = "on-hold"

    def lapsed(self, result: Result) -> None:
        why = "was not collected in time" if result.status is Status.EXPIRED else "was cancelled"
        self._flag("stuck", result.order, f"{result.order} {why}, and is on sale. {TRY_AGAIN}")

    def not_amended(self, result: Result) -> None:
        self._flag(
            "refused",
            self._terms_key(result.order),
            f"{result.reason}. The store keeps what it had. Undo the change, or set the order to "
            "Cancelled and then to Processing to place it afresh.",
        )

    def added_late(self, lines: dict[str, int]) -> None:
        text = f"{in_full(lines)} was added after the hand-over. Put it in an order of its own."
        self._flag("late", _digest(lines), text)

    def voided(self, result: Result) -> None:
        if result.status in (Status.CONFIRMED, Status.PARTIAL):
            text = "Goods have left the store. If they come back, book them with "
            self._tell("gone", result.order, f"{text}`tiendas return --id STORE {result.order}`.")
        elif self.has_told("reserved", result.order):
            self._tell("released", result.order, "The goods are on sale again.")

    def standing(self, result: Result, trackings: Iterable[str]) -> None:
        """For an order whose goods wait at a store, or have left it."""
        attempt = result.order
        if result.status is Status.RESERVED:
            self._reserved(result)
        for number in (*trackings, result.tracking, *(part.tracking for part in result.parts)):
            if number:
                text = f"A parcel is on its way. Its tracking number is {number}."
                self._tell("tracking", _digest(number), text, for_customer=True)
        if result.short:
            text = f"{self._where(result)} is short of {in_full(result.short)}."
            self._flag("short", _digest(attempt, result.short), text)
        if result.status is Status.PARTIAL:
            text = f"only {in_full(result.handed or {})} was handed over. The rest is on sale."
            self._flag("partial", attempt, text)
        elif result.handed and result.status in LIVE:
            text = f"Handed over so far: {in_full(result.handed)}."
            self._tell("handed", _digest(attempt, result.handed), text)
        elif result.status is Status.CONFIRMED:
            how = "Shipped from" if result.ship else "Collected at"
            self._tell("handed", attempt, f"{how} {self._where(result)}.")
            if self._order.intent in (Intent.PAID, Intent.COMPLETED) and self._tell("done", "", ""):
                self._status = "completed"

    def _reserved(self, result: Result) -> None:
        order, attempt, where = self._order, result.order, self._where(result)
        is_news = self._tell("reserved", attempt, f"Reserved at {where}, as {attempt}.")
        if not self.has_terms(attempt) and result.amended is not False:
            how = "to ship" if result.ship else "to be collected"
            text = "" if is_news else f"{where} now has {in_full(order.lines)}, {how}."
            self._notes.append(OrderNote(self._terms_key(attempt), text))
        if order.store is not None and result.stores != (order.store,):
            text = f"the goods wait at {where}, which is not the pickup store of the order."
            self._flag("elsewhere", _digest(attempt, order.store), text)
        this_time = _digest(attempt, order.lines)
        if result.ship:
            if result.ready:
                self._tell("packed", this_time, f"Packed at {where}.")
        elif result.code:
            code = f"Your pickup code is {result.code}."
            if result.expires_at:
                until = result.expires_at.astimezone(Days(self._network.timezone).zone)
                code += f" We keep it until {until:%Y-%m-%d %H:%M %Z}."
            text = f"Your order is reserved at {where}. {code} We will say when it is ready."
            self._tell("code", attempt, "" if result.ready else text, for_customer=True)
            if result.ready:
                text = f"Your order is ready to collect at {where}. {code}"
                self._tell("ready", this_time, text, for_customer=True)
        if order.status in ("processing", READY) and self._status is None:
            self._status = READY if result.ready and not result.ship else "processing"

    def _flag(self, kind: str, subject: str, text: str) -> None:
        if (
            self._tell(kind, subject, f"Needs a person: {text}")
            and self._order.intent is Intent.PAID
        ):
            self._status = "on-hold"

    def _tell(self, kind: str, subject: str, text: str, *, for_customer: bool = False) -> bool:
        """False if it has been told."""
        key = f"{kind}:{subject}"
        if is_news := key not in (*self._order.told, *(note.key for note in self._notes)):
            self._notes.append(OrderNote(key, text, for_customer))
        return is_news

    def _terms_key(self, attempt: str) -> str:
        order = self._order
        return f"terms:{_digest(attempt, order.lines, order.ship, picking_note(order))}"

    def _where(self, result: Result) -> str:
        return " and ".join(store_name(self._network, store) for store in result.stores)


def _digest(*facts: object) -> str:
    return sha256(repr(facts).encode()).hexdigest()[:12]
