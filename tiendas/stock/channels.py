"""A store's dealings with ecommerce journals: who may speak, what is kept, and reconciling."""

from collections import defaultdict
from operator import sub

from msgspec.structs import replace

from tiendas.model.records import Bound, Frozen, Kept, Stamp, Thawed
from tiendas.model.values import LIVE, Handling, Reservation, Split, Status, Token, is_as_late, pick
from tiendas.protocol import messages
from tiendas.protocol.cards import ReadCards
from tiendas.protocol.levels import LevelsNow, ReadLevels
from tiendas.protocol.messages import Denial, Denied, DesiredState, Query, Reports, Response
from tiendas.stock.amendments import amended, can_amend, restated
from tiendas.stock.books import ANY_CHANNEL
from tiendas.stock.ledger import Ledger
from tiendas.stock.locks import Lock, Locks
from tiendas.stock.reads import Reader
from tiendas.stock.reservations import Reservations, granted

MAX_CHANNELS = 1_000
MAX_OPEN_RESERVATIONS = 500_000  # they are all in memory, at about 1 KB each
MAX_OPEN_LINES = 1_000_000  # and 100 bytes for each line
_FORGOT = Stamp("store", "the store has lost part of its ledger")


class Channels:
    def __init__(
        self, ledger: Ledger, locks: Locks, reservations: Reservations, reader: Reader
    ) -> None:
        self._ledger = ledger
        self._books = ledger.books
        self._locks = locks
        self._reservations = reservations
        self._reader = reader
        self.paused = False

    @property
    def closed(self) -> str:
        """Why the store takes no ecommerce orders, or nothing if it does."""
        if self._books.awaiting:
            return "waits for `ecommerce reconcile` after losing data"
        if len(self._books.open) >= MAX_OPEN_RESERVATIONS:
            return f"is full, with {MAX_OPEN_RESERVATIONS:,} open reservations"
        if self._reservations.open_lines >= MAX_OPEN_LINES:
            return f"is full, with {MAX_OPEN_LINES:,} lines in open reservations"
        return "is paused" if self.paused else ""

    def for_web(self, products: list[str]) -> list[int]:
        """The units of each that the web may take. Locks are over too soon to count."""
        if self.closed:
            return [0] * len(products)
        return [units if units > 0 else 0 for units in map(self._books.unpromised, products)]

    def admits(self, channel: str, journal: int, generation: int = 0) -> bool:
        """Whether this journal speaks for the channel. The first one to ask does."""
        bindings = self._books.bindings
        if channel not in bindings and len(bindings) < MAX_CHANNELS:
            self._ledger.write(Stamp(channel), Bound(channel, journal, generation))
        return channel in bindings and bindings[channel].journal == journal

    def freeze(self, channel: str | None = None) -> None:
        """Stops trusting the ledger on ecommerce orders, until their journals have spoken."""
        books = self._books
        # A channel that the ledger never knew adds nothing to a loss that is already known.
        alone = channel and books.ever_frozen and channel not in books.bindings
        channels = {*(() if alone else books.bindings), *([channel] if channel else ())}
        self._locks.free_channel(None)
        self._ledger.write(_FORGOT, Frozen(sorted(channels) or [ANY_CHANNEL]))
        live = [each for each in books.open.values() if each.status in LIVE]
        unknown = [replace(each, status=Status.UNKNOWN) for each in live]
        self._reservations.change(_FORGOT, [each for each in unknown if each.channel in channels])

    def answer(self, query: Query) -> Response:
        books, channel, question = self._books, query.channel, query.question
        binding = books.bindings.get(channel)
        stranger = binding is not None and binding.journal != query.journal
        outdated = binding is not None and query.generation < binding.generation
        forgotten = query.mark is not None and not books.remembers(query.mark)
        if forgotten and not (outdated or channel in books.awaiting) and not stranger:
            if binding is None and len(books.awaiting) >= MAX_CHANNELS:
                return Denied(Denial.FROZEN)
            self.freeze(channel)
        match question:
            case messages.Hello():
                if question.unlock:
                    self._locks.free_channel(channel)
                if question.bind:
                    self.admits(channel, query.journal, query.generation)
                return self._greeting(channel)
            case ReadCards():
                return self._ledger.cards.page(question)
            case ReadLevels(products):
                units = self.for_web(products)
                locked = map(self._locks.locked, products)
                return LevelsNow([max(0, free) for free in map(sub, units, locked)], self.closed)
            case messages.Fence() if not forgotten:
                return self._fence(query, question)
        if not self.admits(channel, query.journal, query.generation):
            return Denied(Denial.OTHER_JOURNAL)
        if outdated:
            return Denied(Denial.OTHER_GENERATION)
        reconciling = isinstance(question, messages.ReadFeed | messages.Settle | messages.Thaw)
        fenced = query.generation == books.bindings[channel].generation and not forgotten
        if self._awaits(channel) and not (reconciling and fenced):
            return Denied(Denial.FROZEN)
        match question:
            case messages.Keep():
                return messages.KeepResult(self._keep_batch(channel, question))
            case messages.Want():
                return Reports(self._grant(channel, question.wishes))
            case messages.ReadFeed():
                return self._reader.feed(channel, question)
            case messages.Settle():
                return Reports(self._settle(question))
            case messages.Thaw() if self._awaits(channel):
                self._ledger.write(Stamp(channel, "reconciled"), Thawed(channel))
        return self._greeting(channel)

    def _awaits(self, channel: str) -> bool:
        return not self._books.awaiting.isdisjoint((channel, ANY_CHANNEL))

    def _greeting(self, channel: str) -> messages.Greeting:
        bound = self._books.bindings.get(channel)
        awaited = self._awaits(channel)
        if bound is None:
            return messages.Greeting(None, 0, 0, awaited, self.closed)
        known = bound.journal, bound.generation, bound.decision
        return messages.Greeting(*known, awaited, self.closed)

    def _fence(self, query: Query, fence: messages.Fence) -> Response:
        channel = query.channel
        self.admits(channel, query.journal, query.generation)
        binding = self._books.bindings.get(channel)
        if binding is None or binding.journal not in (query.journal, fence.replaces):
            return Denied(Denial.OTHER_JOURNAL)
        if query.generation < binding.generation:
            return Denied(Denial.OTHER_GENERATION)
        if (binding.journal, binding.generation) != (query.journal, query.generation):
            self._locks.free_channel(channel)
            bound = Bound(channel, query.journal, query.generation)
            self._ledger.write(Stamp(channel, "reconciling"), bound)
        return self._greeting(channel)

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
        self._locks.take(lock, places)
        kept = Kept(
            lock.channel,
            lock.token,
            places,
            pick(lock.ids, places),
            lock.baskets.pick(places),
            status,
            self._ledger.now.utc + hold_s,
            sequence,
            decision,
            plan,
            lock.visited,
            lock.skipped,
            handling,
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
        is_new = old.status in LIVE and wish.sequence > old.sequence
        free = {} if self.closed else self._ledger.lockable
        if not (wish.lines and is_new and can_amend(old, wish.lines, free)):
            return old
        new = amended(old, wish.lines, wish.sequence)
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
        """GONE lets the ecommerce decide anew, so it takes a boot of which nothing is forgotten."""
        status = Status.GONE if wish.token[0] in self._books.whole_boots else Status.UNKNOWN
        position = self._books.position
        return Reservation(wish.token, wish.place, channel, wish.order, {}, status, 0, 0, position)

    def _settle(self, settle: messages.Settle) -> list[Reservation]:
        by_token: defaultdict[Token, list[Reservation]] = defaultdict(list)
        for told in settle.reservations:
            by_token[told.token].append(told)
        reports, changes = [], []
        expires_at = self._ledger.now.utc + settle.hold_s
        for token, group in by_token.items():
            found = self._ledger.reservations(token, [told.place for told in group])
            ours = {at: it for at, it in found.items() if it.channel == group[0].channel}
            reports += self._ledger.unheard(token, ours, {it.place: it.position for it in group})
            for told in group:
                old = found.get(told.place)
                if old is None and token[0] in self._books.whole_boots:
                    continue  # nothing was forgotten: it is a lock or gone, and a wish will tell
                if old and (old.status is not Status.UNKNOWN or old.channel != told.channel):
                    reports += [old] if old.channel == told.channel else []
                    continue
                new = old or replace(told, kept_at=self._books.position + 1, short={})
                new = replace(new, handling=told.handling, tracking=told.tracking or new.tracking)
                if told.amendment and is_as_late(told.amendment, new.amendment):
                    new = restated(new, told.lines, told.amendment)
                handed = {
                    product: min(
                        units, max(new.handed.get(product, 0), told.handed.get(product, 0))
                    )
                    for product, units in new.lines.items()
                    if product in new.handed or product in told.handed
                }
                unsold = told.status in (Status.CANCELLED, Status.EXPIRED)
                status = Status.PARTIAL if handed and unsold else told.status
                short = new.short if status in (*LIVE, Status.UNKNOWN) else {}
                changes.append(
                    replace(new, status=status, handed=handed, short=short, expires_at=expires_at)
                )
        reports += self._reservations.change(Stamp(settle.author, settle.reason), changes)
        products = {product for each in changes for product in each.lines}
        self._locks.free_uncovered(products)
        self._reservations.flag_shortages(products)
        return reports
