"""The decision: one token for each order goes into the journal, and other offers are released."""

from collections.abc import Collection
from itertools import repeat

from ecommerce.journal.records import Fate, Lot, Part
from ecommerce.model import Result
from ecommerce.rules.desk import Desk
from ecommerce.rules.follower import Follower, Waiter
from ecommerce.rules.searches import Search
from tiendas.protocol.messages import Offer, Release
from tiendas.protocol.values import Status, Token, others, pick

REMEMBERED_TOKENS = 2_000


class Decider:
    def __init__(self, desk: Desk, follower: Follower) -> None:
        self._desk = desk
        self._journal = desk.journal
        self._follower = follower
        self._chosen: dict[Token, list[Collection[int]]] = {}

    def accept(self, search: Search, store: int, offer: Offer, places: list[int] | None) -> None:
        """Decides for an offer. `places` are those of the search's orders under its token."""
        taken = self._claim(search)
        if taken:
            places = places or list(range(len(search.batch.ids)))
            # Another process may have chosen this very lock, since it is offered to both.
            lost = [
                places[index]
                for index, fate in taken.items()
                if not _uses(fate, offer.token, places[index])
            ]
            self.release(store, offer.token, lost)
            free = others(taken, len(places))
            search, places = search.narrowed(free), pick(places, free)
        batch, terms = search.batch, search.terms
        if batch.ids:
            utc = self._desk.now.utc
            lot = Lot(utc, batch.baskets, terms.wish, terms.hold_s, store, offer.token, places)
            number = self._journal.add_lot(batch.ids, lot)
            self._remember(offer.token, places or range(len(batch.ids)))
            trail = search.trail(offer.visited)
            self._follower.keep(number, lot, batch, terms, trail, search.give_up_at)

    def accept_plan(self, search: Search, parts: list[Part]) -> None:
        """Decides for parts that add up to the search's one order."""
        if self._claim(search):
            self.release_parts(parts)
            return
        ((order,), (lines,), (caller,)), terms = search.batch, search.terms
        wanted = terms.wish, terms.hold_s
        lot = Lot(self._desk.now.utc, search.batch.baskets, *wanted)
        number = self._journal.add_lot([order], lot)
        plan = self._desk.random.getrandbits(61) + 1 if len(parts) > 1 else 0
        self._journal.save([Fate(order, lines, number, 0, *wanted, parts, plan=plan)])
        for part in parts:
            self._remember(part.token, [part.place])
        trail = search.trail((parts[-1].store,))
        self._follower.watch(order, Waiter(caller, search.give_up_at, terms, lines, trail))

    def conclude(self, search: Search, verdict: Status, reason: str | None = None) -> None:
        """Records that no store was found, unless the order has been decided meanwhile."""
        batch = search.batch.pick(others(self._claim(search), len(search.batch.ids)))
        if batch.ids:
            wanted = search.terms.wish, search.terms.hold_s
            lot = Lot(
                self._desk.now.utc, batch.baskets, *wanted, verdict=verdict, reason=reason or ""
            )
            self._journal.add_lot(batch.ids, lot)
            same = map(repeat, (verdict, (), *search.trail(), False, reason))
            self._desk.tell(batch.callers, list(map(Result, batch.ids, *same)))

    def release(self, store: int, token: Token, places: list[int] | None) -> None:
        """Frees an offer, sparing what we chose: an offer can arrive twice."""
        if chosen := self._chosen.get(token):
            spared = {place for each in chosen for place in each}
            places = [place for place in places or () if place not in spared]
        if places is None or places:
            self._desk.link.send(store, Release(token, places))

    def release_parts(self, parts: list[Part]) -> None:
        for part in parts:
            self.release(part.store, part.token, [part.place])

    def _claim(self, search: Search) -> dict[int, Fate]:
        """The compare of compare-and-set. Orders that are not ours to decide go to the follower."""
        self._journal.lock()
        known = self._journal.find(search.batch.ids, search.since)
        return self._follower.take_decided(search.batch, known, search.terms, search.give_up_at)

    def _remember(self, token: Token, places: Collection[int]) -> None:
        self._chosen.setdefault(token, []).append(places)
        if len(self._chosen) > REMEMBERED_TOKENS:
            del self._chosen[next(iter(self._chosen))]


def _uses(fate: Fate, token: Token, place: int) -> bool:
    return any((part.token, part.place) == (token, place) for part in fate.parts)
