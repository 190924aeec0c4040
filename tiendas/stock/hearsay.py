"""What a journal or a person says became of orders that the store has forgotten."""

from collections import defaultdict

from msgspec.structs import replace

from tiendas.model.records import Kept, Stamp
from tiendas.model.values import (
    CLOSED,
    LIVE,
    Reservation,
    Status,
    Token,
    drawn,
    is_as_late,
    less,
    pick,
    tally,
    total,
)
from tiendas.protocol.messages import Settle
from tiendas.stock.amendments import redrawn, restated
from tiendas.stock.ledger import Ledger
from tiendas.stock.losses import Losses
from tiendas.stock.reservations import Reservations


class Hearsay:
    def __init__(self, ledger: Ledger, reservations: Reservations, losses: Losses) -> None:
        self._ledger = ledger
        self._books = ledger.books
        self._reservations = reservations
        self._losses = losses

    def take(self, channel: str, settle: Settle) -> list[Reservation]:
        """Returns how the reservations stand. A repeat changes nothing."""
        stamp, products = Stamp(settle.author, settle.reason), set[str]()
        for sale in settle.sales:
            products.update(self._take_sale(sale, self._losses.dated(stamp)))
        by_token: defaultdict[Token, list[Reservation]] = defaultdict(list)
        for told in settle.reservations:
            by_token[told.token].append(told)
        reports = []
        for token, group in by_token.items():
            found = self._ledger.reservations(token, [told.place for told in group])
            ours = {at: it for at, it in found.items() if it.channel == channel}
            reports += self._ledger.unheard(token, ours, {it.place: it.position for it in group})
            changes, leaving, was_unknown = [], dict[str, int](), False
            for told in group:
                old = found.get(told.place)
                if old is None and token[0] in self._books.whole_boots:
                    continue  # nothing was forgotten: it is a lock or gone, and a wish will tell
                if old and (told.place not in ours or settle.displaced or not _yields(old, told)):
                    reports += [old] if told.place in ours else []
                    continue
                changes.append(new := self._merged(old, told))
                handed = less(new.handed, old.handed) if old else new.handed
                tally(leaving, [drawn(handed, new.draws)])
                was_unknown |= old is not None and old.status is Status.UNKNOWN
                products.update(drawn(new.lines, new.draws), old.set_aside if old else ())
            dated = self._losses.dated(stamp, was_unknown=was_unknown)
            self._losses.make_up_for(leaving, dated)
            reports += self._reservations.change(dated, changes)
        self._losses.mind(products)
        return reports

    def _take_sale(self, sale: Kept, stamp: Stamp) -> dict[str, int]:
        """A batch that was sold at once goes back as the one entry that it was."""
        if sale.token[0] in self._books.whole_boots:
            return {}
        places = list(sale.all_places)
        if known := self._ledger.places_kept(sale.token):
            new = [index for index, place in enumerate(places) if place not in known]
            ids, baskets = pick(sale.ids, new), sale.baskets.pick(new)
            sale = replace(sale, places=pick(places, new), ids=ids, baskets=baskets)
        if leaving := total(sale.baskets.drawn(sale.draws)):
            self._losses.make_up_for(leaving, stamp)
        if sale.ids:
            self._ledger.write(stamp, replace(sale, expires_at=self._ledger.now.utc))
            tally(self._ledger.lockable, [leaving], -1)  # no lock had set them aside
        return leaving

    def _merged(self, old: Reservation | None, told: Reservation) -> Reservation:
        new = old or replace(told, kept_at=self._books.position + 1, short={})
        if told.amendment and is_as_late(told.amendment, new.amendment):
            new = restated(redrawn(new, told.lines, told.draws), told.lines, told.amendment)
        most = total(new.handed, less(told.handed, new.handed))
        handed = less(most, less(most, new.lines))
        status = told.status
        if handed and status in (Status.CANCELLED, Status.EXPIRED):
            status = Status.PARTIAL
        elif status is Status.PENDING:  # nothing was promised, so it takes only what is free
            is_free = not less(drawn(new.lines, new.draws), self._ledger.lockable)
            status = Status.HELD if is_free else Status.UNKNOWN
        return replace(
            new,
            status=status,
            handed=handed,
            short={} if status in CLOSED else new.short,
            expires_at=self._ledger.now.utc + told.expires_at,
            sequence=max(new.sequence, told.sequence),
            handling=told.handling,
            tracking=told.tracking or new.tracking,
        )


def _yields(old: Reservation, told: Reservation) -> bool:
    """Whether the store's own record gives way."""
    if old.status is Status.UNKNOWN:
        return told.status is not Status.PENDING
    return old.status in LIVE and (told.status in CLOSED or told.sequence > old.sequence)
