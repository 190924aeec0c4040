"""A store's dealings with ecommerce journals: who may speak, and what is kept."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from math import inf
from operator import sub

from msgspec.structs import replace

from tiendas.model.records import Bound, Kept, Stamp
from tiendas.model.values import (
    LIVE,
    Handling,
    Reservation,
    Split,
    Status,
    Token,
    as_products,
    drawn,
    draws_for,
    less,
    pick,
    shelf_for,
)
from tiendas.protocol import messages
from tiendas.protocol.cards import ReadCards
from tiendas.protocol.commands import ReadReservations
from tiendas.protocol.levels import LevelsNow, ReadLevels
from tiendas.protocol.messages import Denial, Denied, DesiredState, Query, Reports, Response
from tiendas.protocol.products import CatalogueQuestion
from tiendas.stock.amendments import amended, can_amend, redrawn
from tiendas.stock.books import Binding
from tiendas.stock.hearsay import Hearsay
from tiendas.stock.ledger import Ledger
from tiendas.stock.locks import Lock, Locks
from tiendas.stock.losses import IDLE_S, Losses
from tiendas.stock.reads import Reader
from tiendas.stock.reservations import Reservations, granted

MAX_CHANNELS = 1_000
MAX_OPEN_RESERVATIONS = 500_000  # they are all in memory, at about 1 KB each
MAX_OPEN_LINES = 1_000_000  # and 100 bytes for each line


class Channels:
    def __init__(
        self,
        ledger: Ledger,
        locks: Locks,
        reservations: Reservations,
        reader: Reader,
        losses: Losses,
        copied: Callable[[], Iterable[Mapping[str, Binding]]],
    ) -> None:
        """`copied` gives the bindings of each other store whose ledger is copied here."""
        self._ledger = ledger
        self._books = ledger.books
        self._locks = locks
        self._reservations = reservations
        self._reader = reader
        self._losses = losses
        self._copied = copied
        self._hearsay = Hearsay(ledger, reservations, losses)
        self._heard_at: dict[str, float] = {}  # from each channel's present incarnation
        self.paused = False

    @property
    def closed(self) -> str:
        """Why the store takes no ecommerce orders, or nothing if it does."""
        if awaited := self._books.awaiting:
            more = f" and {len(awaited) - 1} more" if len(awaited) > 1 else ""
            return f"has lost data, and waits for the orders of channel {min(awaited)}{more}"
        return self.full or ("is paused" if self.paused else "")

    @property
    def full(self) -> str:
        if len(self._books.open) >= MAX_OPEN_RESERVATIONS:
            return f"is full, with {MAX_OPEN_RESERVATIONS:,} open reservations"
        if self._reservations.open_lines >= MAX_OPEN_LINES:
            return f"is full, with {MAX_OPEN_LINES:,} lines in open reservations"
        return ""

    def for_web(self, names: list[str]) -> list[int]:
        """The units of each that the web may take. Locks are over too soon to count."""
        books, products = self._books, self._ledger.products
        if self.closed:
            return [0] * len(names)
        if books.awaits_counts or not products.are_plain(names):
            return list(map(self._for_web, names))
        return [units if units > 0 else 0 for units in map(books.unpromised, names)]

    def free_for_web(self, names: list[str]) -> list[int]:
        """The same just now, without what offers have locked."""
        draws = self._ledger.products.draws(names)
        locked = (self._locks.locked(shelf_for(name, draws) or "") for name in names)
        return [max(0, units) for units in map(sub, self.for_web(names), locked)]

    def _for_web(self, name: str) -> int:
        """Of an untracked product, it is as many as one order may have."""
        books, products = self._books, self._ledger.products
        it = products.draw(name)
        if products.is_discontinued(it.product) or (it.shelf and books.is_uncounted(it.shelf)):
            return 0
        return max(0, books.unpromised(it.shelf)) if it.shelf else products.limit_of(it.product)

    def admits(self, channel: str, journal: int) -> bool:
        """Whether this journal may be offered stock."""
        binding = self._books.bindings.get(channel)
        if binding is None or binding.journal != journal:
            return False
        if self._ledger.now.utc - self._books.timeline.read(*binding.used) > IDLE_S / 2:
            # So the copy knows that it is selling again, and a restored store waits for it.
            bound = Bound(channel, journal, incarnation=binding.incarnation)
            self._ledger.write(Stamp(channel, "selling again"), bound)
        return True

    def answer(self, query: Query) -> Response:
        books, channel, question = self._books, query.channel, query.question
        if isinstance(question, messages.Claim) and not self._take_claim(query, question):
            return Denied(Denial.TOO_MANY_CHANNELS)
        binding = books.bindings.get(channel)
        is_its_journal = binding is not None and binding.journal == query.journal
        is_holder = bool(binding and is_its_journal and binding.incarnation.id == query.incarnation)
        if is_holder:
            self._check_memory(query)
        match question:
            case messages.Hello() | messages.Claim():
                if is_holder and question != messages.Hello(present=False):
                    self._heard_at[channel] = self._ledger.now.steady
                return self._greeting(query)
            case ReadCards():
                return self._ledger.cards.page(question)
            case _ if isinstance(question, CatalogueQuestion):
                return self._reader.catalogue.answer(question)
            case ReadLevels(products):
                return LevelsNow(self.free_for_web(products), self.closed)
            case messages.ReadFeed() if binding is None:
                return messages.Feed([], question.after, more=False)
            case messages.Settle(displaced=True) if binding:
                return self._hear_the_displaced(channel, binding, question)
        if not is_its_journal:
            return Denied(Denial.OTHER_JOURNAL)
        told_of = question if isinstance(question, messages.Settle | messages.Thaw) else query
        if told_of.loss != books.loss_id:
            return Denied(Denial.LOST_DATA)
        match question:
            case messages.Settle():
                return Reports(self._hearsay.take(channel, question))
            case messages.ReadOpen():
                page = self._reader.reservation_page(ReadReservations("open", question.start))
                ids = [each.order for each in page.reservations if each.channel == channel]
                return messages.OpenOrders(ids, page.next)
            case messages.Thaw():
                self._losses.thaw(channel, Stamp(channel, "replayed"), query.generation)
                return self._greeting(query)
            case messages.ReadFeed(everything=True):
                return self._reader.feed(channel, question)
        if query.replaying or channel in books.awaiting:
            return Denied(Denial.LOST_DATA)
        if isinstance(question, messages.ReadFeed):
            return self._reader.feed(channel, question)
        if not is_holder:
            return Denied(Denial.OTHER_INCARNATION)
        if isinstance(question, messages.Keep):
            return messages.KeepResult(self._keep_batch(channel, question))
        assert isinstance(question, messages.Want)
        return Reports(self._grant(channel, question.wishes))

    def _take_claim(self, query: Query, claim: messages.Claim) -> bool:
        """The compare-and-set. The greeting that follows shows who has the channel."""
        books, channel = self._books, query.channel
        old = books.bindings.get(channel)
        if old is None and len(books.bindings) >= MAX_CHANNELS:
            return False
        outranks = old is None or old.incarnation.rank < claim.incarnation.rank
        if not outranks and not (old and _may_follow(old, claim)):
            return True
        if outranks:
            self._locks.free_channel(channel)
        bound = Bound(channel, query.journal, incarnation=claim.incarnation)
        self._ledger.write(Stamp(channel), bound)
        if claim.rebuilding and channel in books.awaiting and not books.doubted:
            self._losses.record(complete=False, forked=False)  # nobody knows its last orders
        return True

    def _check_memory(self, query: Query) -> None:
        """A journal that has seen more of this ledger than there is shows a loss."""
        books, channel = self._books, query.channel
        forgotten = query.mark is not None and not books.remembers(query.mark)
        if query.loss == books.loss_id:
            is_news = forgotten
        elif query.loss == 0 or any(each.id == query.loss for each in books.losses):
            is_news = False
        else:  # a loss that was itself lost
            is_news = not books.losses or books.replayed.get(channel, inf) < query.generation
        if is_news:
            self._losses.record(complete=False, forked=True, also=[channel])
        elif forgotten:
            self._losses.wait_for([channel])

    def _greeting(self, query: Query) -> messages.Greeting:
        books, channel = self._books, query.channel
        binding = books.bindings.get(channel)
        heard_of = [each.id for each in books.losses]
        return messages.Greeting(
            holder=binding.holder if binding else None,
            silent_s=self._ledger.now.steady - self._heard_at.get(channel, -inf),
            copied=[each[channel].holder for each in self._copied() if channel in each],
            losses=books.losses[heard_of.index(query.loss) + 1 if query.loss in heard_of else 0 :],
            floor=binding.floor if binding else 0,
            awaiting=sorted(books.awaiting),
            closed=self.closed,
        )

    def _hear_the_displaced(
        self, channel: str, binding: Binding, settle: messages.Settle
    ) -> Response:
        """What it adds is news to the channel's journal too, which is stopped until it learns."""
        if channel in self._books.awaiting or settle.loss != self._books.loss_id:
            return Denied(Denial.LOST_DATA)
        before = self._books.position
        self._hearsay.take(channel, settle)
        if self._books.position > before:
            unknown = replace(binding.incarnation, id=binding.incarnation.id + 1)
            stamp = Stamp(channel, "a displaced journal has replayed its orders")
            self._ledger.write(stamp, Bound(channel, binding.journal, incarnation=unknown))
        return Reports([])

    def _keep_batch(self, channel: str, keep: messages.Keep) -> bool:
        lock = self._locks.get(keep.token, channel)
        if lock is None or not lock.holds(keep.places):
            return False
        self._keep(lock, keep.places, keep.wish, keep.hold_s, 1, keep.decision, keep.handling, None)
        return True

    def _keep(
        self,
        lock: Lock,
        places: list[int] | None,
        status: Status,
        hold_s: float,
        sequence: int,
        decision: int,
        handling: Handling,
        plan: Split | None,
    ) -> None:
        floor = self._locks.floor(lock)
        self._locks.take(lock, places)
        baskets = lock.baskets.pick(places)
        kept = Kept(
            lock.channel,
            lock.token,
            places,
            pick(lock.ids, places),
            baskets,
            status,
            self._ledger.now.utc + hold_s,
            sequence,
            decision,
            plan,
            lock.visited,
            lock.skipped,
            handling,
            floor,
            draws_for(baskets.products, lock.draws),
        )
        self._reservations.keep(Stamp(lock.channel), kept)

    def _grant(self, channel: str, wishes: list[DesiredState]) -> list[Reservation]:
        by_token: defaultdict[Token, dict[int, DesiredState]] = defaultdict(dict)
        for wish in wishes:
            by_token[wish.token][wish.place] = wish
        reports = []
        for token, by_place in by_token.items():
            if lock := self._locks.get(token, channel):
                self._keep_wished(lock, [*by_place.values()])
            found = self._ledger.reservations(token, by_place)
            found = {place: each for place, each in found.items() if each.channel == channel}
            reports += self._ledger.unheard(token, found, {at: by_place[at].heard for at in found})
            found.update({each.place: each for each in self._reservations.expire(found.values())})
            found = {place: self._amend(old, by_place[place]) for place, old in found.items()}
            changes = [
                granted(old, wish, self._ledger.now.utc)
                for place, old in found.items()
                if old.status in LIVE and (wish := by_place[place]).sequence > old.sequence
            ]
            changed = self._reservations.change(Stamp(channel), changes)
            found.update({each.place: each for each in changed})
            reports += [
                found.get(place) or self._never_kept(channel, wish)
                for place, wish in by_place.items()
            ]
        return reports

    def _amend(self, old: Reservation, wish: DesiredState) -> Reservation:
        """It is written at once, so that the next amendment finds its units taken."""
        lines, products = wish.lines, self._ledger.products
        if not (lines and old.status in LIVE and wish.sequence > old.sequence):
            return old
        new = redrawn(old, lines, products.draws(lines))
        added = less(as_products(lines, new.draws), as_products(old.lines, new.draws))
        if added and (products.over_limit(lines) or products.discontinued_in(added)):
            return old
        is_unsure = self.closed or any(map(self._books.is_uncounted, drawn(lines, new.draws)))
        if not can_amend(new, lines, {} if is_unsure else self._ledger.lockable):
            return old
        new = amended(new, lines, wish.sequence)
        return self._reservations.change(Stamp(old.channel), [new])[0]

    def _keep_wished(self, lock: Lock, wishes: list[DesiredState]) -> None:
        alike: dict[tuple[Status, float, int, int, Handling], list[DesiredState]] = {}
        for wish in wishes:
            if lock.holds([wish.place]):
                terms = wish.wish, wish.hold_s, wish.sequence, wish.decision, wish.handling
                alike.setdefault(terms, []).append(wish)
        for terms, group in alike.items():
            places = [wish.place for wish in group]
            if terms[0] is Status.CANCELLED:
                self._locks.free(lock, places)
            else:
                self._keep(lock, places, *terms, group[0].plan)

    def _never_kept(self, channel: str, wish: DesiredState) -> Reservation:
        """GONE lets the ecommerce decide anew, so no keep of that boot may have been forgotten."""
        books = self._books
        # A keep follows its decision, so a replay has brought back each one that was lost.
        has_replayed = books.replayed.get(channel, 0) > 0  # 0 if a person gave up waiting for it
        is_whole = wish.token[0] in books.whole_boots or has_replayed
        status = Status.GONE if is_whole else Status.UNKNOWN
        position = self._books.position
        return Reservation(wish.token, wish.place, channel, wish.order, {}, status, 0, 0, position)


def _may_follow(old: Binding, claim: messages.Claim) -> bool:
    seen = claim.replaces
    is_as_seen = seen and (seen.journal, seen.incarnation) == (old.journal, old.incarnation)
    return bool(is_as_seen) and old.decision <= claim.through
