"""The decision: one token for each order goes into the journal, and other offers are released."""

from collections.abc import Collection
from itertools import repeat

from msgspec.structs import replace

from ecommerce.journal.records import Decision, OrderState, Part
from ecommerce.model import Explanation, Result
from ecommerce.rules.context import StepContext
from ecommerce.rules.reservation_sync import ReservationSync, Waiter
from ecommerce.rules.searches import Search
from tiendas.model.values import Status, Token, others, pick
from tiendas.protocol.messages import Offer, Release

REMEMBERED_TOKENS = 2_000


class Decider:
    def __init__(self, context: StepContext, sync: ReservationSync) -> None:
        self._context = context
        self._journal = context.journal
        self._sync = sync
        self._chosen: dict[Token, list[Collection[int]]] = {}

    def accept(self, search: Search, store: int, offer: Offer, places: list[int] | None) -> None:
        """Decides for an offer. `places` are those of the search's orders under its token."""
        taken = self._claim(search)
        if taken:
            places = places or list(range(len(search.batch.ids)))
            # Another process may have chosen this very lock, since it is offered to both.
            lost = [
                places[index]
                for index, state in taken.items()
                if not _uses(state, offer.token, places[index])
            ]
            self.release(store, offer.token, lost)
            free = others(taken, len(places))
            search, places = search.narrowed(free), pick(places, free)
        batch, terms = search.batch, search.terms
        if batch.ids:
            utc = self._context.now.utc
            chosen = terms.wish, terms.hold_s, store, offer.token, places
            decision = Decision(
                utc, batch.baskets, *chosen, handling=terms.handling, draws=offer.draws
            )
            number = self._journal.add_decision(batch.ids, decision)
            self._remember(offer.token, places or range(len(batch.ids)))
            trail = search.trail(offer.visited)
            self._sync.keep(number, decision, batch, terms, trail, search.give_up_at)

    def accept_plan(self, search: Search, parts: list[Part]) -> None:
        """Decides for parts that add up to the search's one order."""
        if self._claim(search):
            self.release_parts(parts)
            return
        ((order,), (lines,), (caller,)), terms = search.batch, search.terms
        wanted = terms.wish, terms.hold_s
        decision = Decision(self._context.now.utc, search.batch.baskets, *wanted)
        number = self._journal.add_decision([order], decision)
        plan = self._context.random.getrandbits(61) + 1 if len(parts) > 1 else 0
        state = OrderState(order, lines, number, 0, *wanted, parts, plan=plan)
        state.handling = terms.handling
        self._journal.save([state])
        for part in parts:
            self._remember(part.token, [part.place])
        trail = search.trail((parts[-1].store,))
        self._sync.watch(order, Waiter(caller, search.give_up_at, terms, lines, trail))

    def conclude(self, search: Search, verdict: Status, why: Explanation | None = None) -> None:
        """Records that no store was found, unless the order has been decided meanwhile."""
        batch = search.batch.pick(others(self._claim(search), len(search.batch.ids)))
        if batch.ids:
            wanted = search.terms.wish, search.terms.hold_s
            decision = Decision(self._context.now.utc, batch.baskets, *wanted, verdict=verdict)
            if why:
                decision = replace(decision, reason=why.text, reason_code=why.code)
            if verdict is not Status.REJECTED:  # that leaves the id free
                self._journal.add_decision(batch.ids, decision)
            same = map(repeat, (verdict, (), *search.trail(), False, *(why or ())))
            self._context.tell(batch.callers, list(map(Result, batch.ids, *same)))

    def release(self, store: int, token: Token, places: list[int] | None) -> None:
        """Frees an offer, sparing what we chose: an offer can arrive twice."""
        if chosen := self._chosen.get(token):
            spared = {place for each in chosen for place in each}
            places = [place for place in places or () if place not in spared]
        if places is None or places:
            self._context.link.send(store, Release(token, places))

    def release_parts(self, parts: list[Part]) -> None:
        for part in parts:
            self.release(part.store, part.token, [part.place])

    def _claim(self, search: Search) -> dict[int, OrderState]:
        """The compare of compare-and-set. Orders that are not ours to decide are handed on."""
        self._journal.lock()
        known = self._journal.find(search.batch.ids, search.since)
        return self._sync.take_decided(search.batch, known, search.terms, search.give_up_at)

    def _remember(self, token: Token, places: Collection[int]) -> None:
        self._chosen.setdefault(token, []).append(places)
        if len(self._chosen) > REMEMBERED_TOKENS:
            del self._chosen[next(iter(self._chosen))]


def _uses(state: OrderState, token: Token, place: int) -> bool:
    return any((part.token, part.place) == (token, place) for part in state.parts)
