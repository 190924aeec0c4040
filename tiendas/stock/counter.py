"""Work at the counter: sales, pickups and returns. A refusal comes before any write."""

from msgspec.structs import replace

from tiendas.model import records
from tiendas.model.errors import Facts, ReasonCode, Refused
from tiendas.model.lines import check_shown, in_words
from tiendas.model.products import unknown_products
from tiendas.model.records import Caveat, Moved, Stamp, Why
from tiendas.model.values import (
    Reservation,
    Status,
    as_products,
    drawn,
    draws_for,
    less,
    product_for,
    regrouped,
    shelf_for,
    total,
)
from tiendas.protocol import commands
from tiendas.protocol.commands import Sale, SaleStatus, Shown
from tiendas.stock.ledger import Ledger
from tiendas.stock.notes import Notes
from tiendas.stock.reads import Reader
from tiendas.stock.reservations import Reservations, handed_over
from tiendas.stock.shelf import Shelf

_NOT_COLLECTABLE = {
    Status.HELD: ("is only held: the web shop has not marked it as paid", ReasonCode.NOT_PAID),
    Status.UNKNOWN: (
        "is frozen since the store lost data: see `ecommerce settle`",
        ReasonCode.DATA_LOST,
    ),
    Status.EXPIRED: ("has expired", ReasonCode.EXPIRED),
    Status.PARTIAL: ("has expired", ReasonCode.EXPIRED),
}
_NOT_TO_SHIP = "waits for its customer: use `tiendas pickup`", ReasonCode.TO_BE_COLLECTED
_NOT_TO_COLLECT = "is to be shipped: use `tiendas ship`", ReasonCode.TO_BE_SHIPPED


class Counter:
    def __init__(
        self,
        ledger: Ledger,
        reservations: Reservations,
        shelf: Shelf,
        reader: Reader,
        notes: Notes,
    ) -> None:
        self._ledger = ledger
        self._products = ledger.products
        self._reservations = reservations
        self._shelf = shelf
        self._reader = reader
        self._notes = notes

    def do(self, action: commands.CounterAction, stamp: Stamp, shown: Shown) -> commands.Outcome:
        shown = shown and self._products.by_key(shown)
        match action:
            case commands.Sell():
                return self._sell(action, stamp)
            case commands.Pickup():
                return self._hand_over(action, stamp, shown)
            case commands.Return():
                return self._take_back(action, stamp, shown)
            case commands.ReturnUnreceipted():
                return self._take_unreceipted(action, stamp)
            case commands.MarkReady():
                picked = self._collectable(action.order, action.channel)
                check_shown(
                    shown, {} if picked.ready else as_products(picked.remaining, picked.draws)
                )
                ready = replace(picked, ready=True, repack=False)
                return commands.ReservationPage(self._reservations.change(stamp, [ready]))
            case commands.MarkPutBack():
                return self._put_back(action, stamp)

    def _sell(self, sale: commands.Sell, stamp: Stamp) -> Sale:
        self._check_limits(sale.lines)
        draws = self._products.draws(sale.lines)
        stock = drawn(sale.lines, draws)
        too_few = self._shelf.too_few(stock)
        unknown = sorted(self._products.unknown(sale.lines)) if too_few else []
        if unknown or (too_few and not sale.override):
            status = (
                SaleStatus.INSUFFICIENT_STOCK if all(too_few.values()) else SaleStatus.NO_PRODUCT
            )
            shelves = {name: shelf_for(name, draws) for name in sale.lines}
            available = {name: too_few[it] for name, it in shelves.items() if it and it in too_few}
            return Sale(status, available, unknown=unknown)
        if too_few:
            stamp = replace(stamp, reason=f"override: {stamp.reason}"[:500].removesuffix(": "))
            if found := less(stock, self._ledger.books.on_hand):
                self._ledger.write(stamp, Moved(Why.FOUND, found))
        changes = {product: -units for product, units in stock.items()}
        moved = Moved(Why.SALE, changes, caveat=Caveat.OVERRIDE if too_few else Caveat.NONE)
        self._ledger.write(stamp, self._with_goods(moved, sale.lines))
        return Sale(SaleStatus.SOLD, short=self._shelf.mind_losses(too_few))

    def _take_unreceipted(
        self, action: commands.ReturnUnreceipted, stamp: Stamp
    ) -> commands.ReturnTaken:
        lines, products = action.lines, self._products
        self._check_limits(lines)
        if unknown := products.unknown(lines):
            raise unknown_products({name: lines[name] for name in sorted(unknown)})
        stock = drawn(lines, products.draws(lines))
        fit, damaged = ({}, stock) if action.damaged else (stock, {})
        moved = Moved(Why.RETURN, fit, damaged, caveat=Caveat.OVERRIDE)
        self._ledger.write(stamp, self._with_goods(moved, lines))
        return commands.ReturnTaken(products.by_key(lines), None)

    def _check_limits(self, lines: dict[str, int]) -> None:
        if objection := self._products.over_limit(lines):
            raise Refused(objection.text, objection.code)

    def _with_goods(self, moved: Moved, lines: dict[str, int]) -> Moved:
        draws = self._products.draws(goods := self._products.by_key(lines))
        return replace(moved, goods=goods, draws=draws) if draws else moved

    def _lines_named(self, wanted: dict[str, int], order: Reservation) -> dict[str, int]:
        """Under the names that the order has for them. What it does not have keeps its key."""

        def key_of(name: str) -> str:
            is_its_own = name in order.lines
            return product_for(name, order.draws) if is_its_own else self._products.key_of(name)

        left, lines = regrouped(wanted, key_of), {}
        for name, units in order.remaining.items():
            if taken := min(units, left.get(key := product_for(name, order.draws), 0)):
                lines[name], left[key] = taken, left[key] - taken
        return total(lines, less(left, {}))

    def _hand_over(
        self, pickup: commands.Pickup, stamp: Stamp, shown: Shown
    ) -> commands.ReservationPage:
        reservation = self._collectable(pickup.order, pickup.channel)
        is_parcel = isinstance(pickup, commands.Ship)
        if is_parcel != reservation.handling.ship:
            why, code = _NOT_TO_SHIP if is_parcel else _NOT_TO_COLLECT
            raise Refused(f"order {reservation.order} {why}", code, Facts(order=reservation.order))
        waiting = as_products(reservation.remaining, reservation.draws)
        check_shown(shown, waiting)
        lines = (
            self._lines_named(pickup.only, reservation) if pickup.only else reservation.remaining
        )
        if less(lines, reservation.remaining):
            raise Refused(
                f"order {reservation.order} has only this waiting: {in_words(waiting)}",
                ReasonCode.MORE_THAN_WAITING,
                Facts(order=reservation.order, lines=waiting),
            )
        if less(lines, less(reservation.remaining, reservation.short)):
            short = as_products(reservation.short, reservation.draws)
            raise Refused(
                f"order {reservation.order} is short of {in_words(short)}: "
                "hand over what there is with --only, or receive more first",
                ReasonCode.SHORT,
                Facts(order=reservation.order, lines=short),
            )
        if isinstance(pickup, commands.Ship):
            reservation = replace(reservation, tracking=pickup.tracking)
        changed = self._reservations.change(stamp, [handed_over(reservation, lines)])
        return commands.ReservationPage(changed)

    def _collectable(self, name: str, channel: str | None) -> Reservation:
        found = [each for each in self._reservations.named(name) if channel in (None, each.channel)]
        if not found:
            raise Refused(
                f"no order {name} is waiting here; `tiendas history --order` tells its story",
                ReasonCode.NOT_WAITING,
                Facts(order=name),
            )
        if len(found) > 1:
            channels = tuple(sorted(each.channel for each in found))
            raise Refused(
                f"{name} names several orders: add --channel (one of {', '.join(channels)})",
                ReasonCode.SEVERAL_ORDERS,
                Facts(order=name, channels=channels),
            )
        (reservation,) = self._reservations.expire(found) or found
        status = reservation.status
        if reservation.can_expire and reservation.expires_at <= self._ledger.now.utc:
            status = Status.UNKNOWN  # its web shop has yet to say whether it was given more time
        if status is not Status.RESERVED:
            why, code = _NOT_COLLECTABLE[status]
            raise Refused(f"order {reservation.order} {why}", code, Facts(order=reservation.order))
        return reservation

    def _put_back(self, action: commands.MarkPutBack, stamp: Stamp) -> commands.ReservationPage:
        listed = self._reader.to_put_back(action.order)
        listed = [each for each in listed if action.channel in (None, each.channel)]
        if listed:
            self._ledger.write(stamp, records.PutBack([each.key for each in listed]))
        elif action.order:
            raise Refused(
                f"order {action.order} is not on the put-back list",
                ReasonCode.NOT_TO_PUT_BACK,
                Facts(order=action.order),
            )
        return commands.ReservationPage(listed)

    def _take_back(
        self, action: commands.Return, stamp: Stamp, shown: Shown
    ) -> commands.ReturnTaken:
        if isinstance(action.sale, str):
            subject = records.sale_subject(action.sale)
            sale = self._reader.sales.at_the_counter(action.sale)
        else:
            token, place = action.sale
            subject = records.order_subject(token, place)
            order = self._ledger.reservations(token, [place]).get(place)
            sale = self._reader.sales.of_order(order) if order else None
        if not sale or not sale.sold:
            raise Refused("this store handed over nothing under that sale", ReasonCode.NOT_SOLD)
        left = sale.returnable()
        lines = self._products.by_key(action.lines) if action.lines else left
        if not left:
            raise Refused("all of that sale has been returned already", ReasonCode.ALREADY_RETURNED)
        check_shown(shown, left)
        if less(lines, left):
            raise Refused(
                f"only this can still be returned: {in_words(left)}",
                ReasonCode.MORE_THAN_SOLD,
                Facts(lines=left),
            )
        draws = draws_for(lines, sale.draws)  # they go back to the stock that they came from
        self._ledger.write(stamp, records.Returned(subject, lines, action.store, draws))
        credit = records.Credit(lines, action.damaged, stamp, subject, self._notes.store, draws)
        note = self._notes.tell(action.store, credit, stamp)
        return commands.ReturnTaken(lines, note)
