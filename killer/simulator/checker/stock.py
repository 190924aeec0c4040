"""Follows one store's commits: every unit must be where the work so far has put it."""

from collections import Counter, defaultdict
from math import inf

from killer.simulator.checker.changes import flaw_in_change, happenings
from killer.simulator.checker.counter import CounterCheck
from killer.simulator.checker.model import OPEN, WAITING, Hold, Shelves, Story, StoryPart
from killer.simulator.checker.names import stock_of
from killer.simulator.store import SimulatedStore
from killer.simulator.world import Promise, Violation
from tiendas.model.records import (
    Caveat,
    Changed,
    Entry,
    Frozen,
    Kept,
    Moved,
    PartBooked,
    Shipped,
    Vouched,
    Why,
)
from tiendas.model.values import Reservation, Status
from tiendas.protocol.commands import Command
from tiendas.protocol.messages import OrderBatch
from tiendas.stock.stockroom import Request, Step

SLACK_S = 0.0001  # for rounding
PLENTY = 10**6  # what a store may have of a product that awaits a count


class StockCheck:
    def __init__(
        self,
        store: SimulatedStore,
        products: list[str],
        stories: defaultdict[tuple[str, str], Story],
        credits: dict[str, tuple[int, Counter[str]]],
    ) -> None:
        self._store = store
        self._world = store.world
        self._products = products
        self._stories = stories
        self.counter = CounterCheck(store, credits)
        self.go_back_to(None)
        store.observers.append(self._observe)

    def go_back_to(self, shelves: Shelves | None) -> None:
        """The store's disk is now a backup, or with None a new one."""
        opening = self._store.opening
        self.shelves = shelves or Shelves(Counter(opening.lines), dict(opening.describe.safety))
        self.counter.shelves = self.shelves
        for story in self._stories.values():
            for share in story.shares.values():
                if share.store == self._store.id:
                    share.is_waiting, share.lost_its_disk = False, True

    def _observe(self, _: SimulatedStore, requests: list[Request], step: Step) -> None:
        if not requests and not step.writes.entries:
            return self._check_expiry()
        shelves, messages = self.shelves, [message for _, message in requests]
        orders = [each for each in messages if isinstance(each, OrderBatch)]
        least = {product: shelves.free_online(product) for product in self._products}
        uncounted = list(filter(shelves.is_uncounted, self._products))
        commands = [each for each in messages if isinstance(each, Command)]
        self.counter.begin(commands, [answer for _, answer in step.answers], orders)
        for entry in step.writes.entries:
            self._take(entry)
            least = {key: min(units, shelves.free_online(key)) for key, units in least.items()}
        self.counter.end(least)
        least |= {key: PLENTY for key in uncounted if shelves.is_uncounted(key)}
        for order in orders:
            for name in order.ids:
                seen = self._stories[order.channel, name].least_free
                before = seen.get(self._store.id, least)
                seen[self._store.id] = {key: min(least[key], before[key]) for key in least}
        if step.writes.entries:
            self._compare_books()
        return self._check_expiry()

    def _take(self, entry: Entry) -> None:
        record, ref, before = entry.record, entry.stamp.ref, self._moment_of(entry)
        if ref and before is None:
            self.counter.act(ref)
        match record:
            case Moved(why=Why.RETURN) if record.caveat is not Caveat.OVERRIDE:
                self.counter.credit(ref, before)
            case Frozen(loss=loss) if loss:
                self.shelves.came_back_at.append(self._world.now)
                if not loss.complete:
                    self.shelves.doubted_at = self._world.now
            case Vouched():
                if any(map(self.shelves.is_uncounted, +self.shelves.on_hand)):
                    what = f"{self._store.name} vouches by itself for what nobody has counted"
                    raise Violation(Promise.VOUCHED, what, self._store.name)
                self.shelves.doubted_at = None
            case PartBooked():
                self.counter.book_part(record.upload)
            case Shipped():
                self._ship(record, before)
            case Kept() if before is None:
                for reservation in record.reservations(entry.position):
                    self._keep(reservation, entry.at)
            case Kept():
                for reservation in record.reservations(entry.position):
                    self._change(reservation, entry.at, before)
            case Changed():
                for reservation in record.reservations:
                    self._change(reservation, entry.at, before)

    def _moment_of(self, entry: Entry) -> float | None:
        """For what is learnt after a loss: the time at which the store came back."""
        if not entry.stamp.age_s:
            return None
        at = self._world.now - entry.stamp.age_s
        return min(self.shelves.came_back_at, key=lambda each: abs(each - at))

    def _ship(self, shipped: Shipped, before: float | None) -> None:
        it, shelves = shipped.transfer, self.shelves
        is_sender = it.source == self._store.id
        moved = Counter(it.received)
        if is_sender:
            moved = Counter(it.missing if it.cancelled else {})
            moved.subtract(it.lines)
        change = moved.copy()
        change.subtract(shelves.transfers.get(it.id, {}))
        shelves.transfers[it.id] = moved
        if before is not None:
            shelves.move_late({product: n for product, n in change.items() if n}, before)
        elif is_sender:
            shelves.move(+Counter(shipped.changes), 1)  # called back: `BackRoom` checks these

    def _keep(self, new: Reservation, utc: float) -> None:
        shelves, story = self.shelves, self._stories[new.channel, new.order]
        stock = stock_of(new.lines)
        if lacking := [key for key, units in stock.items() if shelves.free(key) < units]:
            raise self._broken(Promise.ONE_OWNER, f"had no free {lacking[0]} for", new)
        if any(map(shelves.is_uncounted, stock)):
            raise self._broken(Promise.VOUCHED, "sold what nobody has counted to", new)
        whole = Counter(new.plan.lines if new.plan else new.lines)
        if new.key in story.shares:
            raise self._broken(Promise.ONE_FILL, "kept one token twice for", new)
        if whole not in story.baskets or self._store.id not in story.allowed:
            raise self._broken(Promise.HONEST, "kept what nobody asked of it for", new)
        if new.plan and not story.may_split:
            raise self._broken(Promise.HONEST, "kept only a part of", new)
        attempt = new.plan.id if new.plan else new.key
        story.shares[new.key] = StoryPart(self._store.id, attempt, whole, Counter(new.lines))
        self._world.counts["stores.kept_part_of_a_split" if new.plan else "stores.kept"] += 1
        self._change(new, utc, None)

    def _change(self, new: Reservation, utc: float, before: float | None) -> None:
        """Hearsay is what a journal or a person says took place `before`. It moves no goods."""
        is_hearsay = before is not None
        shelves, story = self.shelves, self._stories[new.channel, new.order]
        old = shelves.holds.get(new.key)
        expires_at = new.expires_at - utc + self._world.now
        hold = Hold(
            *(new.channel, new.order, Counter(new.lines), Counter(new.handed), Counter(new.short)),
            *(new.status, expires_at, new.handling.ship, new.ready, new.sequence),
        )
        if old and (old.status not in OPEN or old.handed - hold.handed):
            raise self._broken(Promise.DURABLE, "went back on the outcome of", new)
        if old and old.status in WAITING and hold.status is old.status and not is_hearsay:
            wished = new.sequence != old.sequence and hold.expires_at > old.expires_at
            hold.expires_at = hold.expires_at if wished else old.expires_at
        early = old and self._world.now < old.expires_at - SLACK_S
        if old and old.status in WAITING and new.status is Status.EXPIRED and early:
            raise self._broken(Promise.HONEST, "ended before its time the hold of", new)
        if flaw := flaw_in_change(old, hold, story, shelves, is_hearsay):
            raise self._broken(*flaw, new)
        leaving = hold.handed - old.handed if old else hold.handed
        gone = stock_of(leaving)
        if before is not None:
            shelves.move_late({key: -units for key, units in gone.items()}, before, whole=True)
        elif gone - shelves.on_hand:
            raise self._broken(Promise.ONE_OWNER, "handed over units that it lacks for", new)
        else:
            shelves.move(gone, -1)
        if old:
            shelves.owed.subtract(stock_of(old.lines - old.handed))
        if hold.status in OPEN:
            shelves.owed.update(stock_of(hold.lines - hold.handed))
        shelves.holds[new.key] = hold
        if hold.short and not (old and old.short):
            self._world.counts["stores.flagged_short"] += 1
        if new.key not in story.shares:  # a pending keep that never took place, replayed
            whole = Counter(new.plan.lines if new.plan else new.lines)
            attempt = new.plan.id if new.plan else new.key
            story.shares[new.key] = StoryPart(self._store.id, attempt, whole, hold.lines)
        share = story.shares[new.key]
        if hold.lines != share.lines and hold.status is not Status.UNKNOWN:
            self._world.counts["stores.amended"] += 1
            share.earlier_lines.append((self._world.now, share.lines))
            share.whole = share.lines = hold.lines
        if old and not is_hearsay:
            share.happenings += happenings(old, hold, new.tracking)
        if share.awaits_replay and story.final is None:  # a sale that nobody was told of is undone
            share.handed = share.handed & (hold.handed if is_hearsay or not old else old.handed)
        # Until the replay, the store may still mark an order that its shop has closed.
        is_a_mark = old and (old.sequence, old.status) == (hold.sequence, hold.status)
        share.awaits_replay &= bool(is_a_mark) and not is_hearsay and not leaving
        share.is_waiting = hold.status in WAITING and (share.is_waiting or not share.awaits_replay)
        share.closed_at = inf if hold.status in OPEN else self._world.now
        if not is_hearsay:
            share.handed = share.handed + leaving
        self._check_filled_once(story, share, new, moved=bool(leaving) and not is_hearsay)

    def _check_filled_once(
        self, story: Story, share: StoryPart, new: Reservation, moved: bool
    ) -> None:
        standing = story.standing
        taken = sum((each.lines for each in standing), Counter[str]())
        if share.handed - share.lines:
            raise self._broken(Promise.ONE_FILL, "handed over for a second time", new)
        if len({each.attempt for each in standing}) > 1 or (standing and taken - standing[0].whole):
            stores = [each.store for each in standing]
            raise self._broken(Promise.ONE_FILL, f"is one of stores {stores} that all fill", new)
        if story.final and (moved or share.is_waiting):
            raise self._broken(Promise.HONEST, f"fills the {story.final} order", new)
        if moved and not (share.was_of_a_whole or any(share in it for it in story.whole_attempts)):
            raise self._broken(Promise.HONEST, "handed over a part before all were held of", new)

    def _compare_books(self) -> None:
        shelves, books, name = self.shelves, self._store.room.books, self._store.name
        waiting = {key: hold for key, hold in shelves.holds.items() if hold.status in OPEN}
        for product in self._products:
            told = books.on_hand.get(product, 0), books.reserved.get(product, 0)
            true = shelves.on_hand[product], shelves.owed[product]
            if told != true or told[0] < 0:
                what = (
                    f"{name} has {told} of {product} on hand and reserved, and should have {true}"
                )
                raise Violation(Promise.DURABLE, what, name)
            flagged = sum(stock_of(hold.short)[product] for hold in waiting.values())
            if flagged != max(0, -shelves.free(product)):
                what = f"{name} has {shelves.free(product)} of {product} free, and flags {flagged}"
                raise Violation(Promise.ONE_OWNER, f"{what} as short", name)
        if waiting.keys() != books.open.keys():
            raise Violation(Promise.DURABLE, f"{name} has lost track of a reservation", name)

    def _check_expiry(self) -> None:
        now, name = self._world.now, self._store.name
        for hold in self.shelves.holds.values():
            is_late = hold.is_timed and hold.expires_at < now - SLACK_S
            if is_late and hold.channel not in self._store.room.books.awaiting:
                what = f"{name} still holds {hold.order} after its time"
                raise Violation(Promise.TRADING, what, hold.order)

    def _broken(self, promise: Promise, what: str, reservation: Reservation) -> Violation:
        order = reservation.order
        return Violation(promise, f"{self._store.name} {what} {order}", order)
