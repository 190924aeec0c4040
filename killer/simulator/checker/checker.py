"""Watches every commit and every answer, and at the end demands that all has settled."""

from collections import Counter, defaultdict
from itertools import chain
from math import inf

from ecommerce.model import Event, Result, Terms
from killer.simulator.checker.answers import FINAL, flaw_in
from killer.simulator.checker.changes import LEAVING, first_untold
from killer.simulator.checker.model import OPEN, WAITING, Goods, Shelves, Story
from killer.simulator.checker.stock import StockCheck
from killer.simulator.shop import ShopCall
from killer.simulator.store import SimulatedStore
from killer.simulator.topology import Topology
from killer.simulator.world import Promise, Violation
from tiendas.model.values import Status


class Checker:
    def __init__(self, topology: Topology) -> None:
        self._topology = topology
        self._world = topology.world
        self.stories: defaultdict[tuple[str, str], Story] = defaultdict(Story)
        self.credits: dict[str, tuple[int, Goods]] = {}
        self.stocks = [
            StockCheck(store, topology.products, self.stories, self.credits)
            for store in topology.stores
        ]
        self._forgotten_credits: set[str] = set()
        self.in_service = {store.id for store in topology.stores}
        self.lost_journals: set[str] = set()  # the channels that have yet to be reconciled
        self.contested: set[str] = set()  # and those of them that a clone has taken at some store
        for shop in topology.shops:
            shop.observers.append(self._hear)

    def expect(self, channel: str, order: str, lines: dict[str, int], terms: Terms) -> None:
        """Call it before an order is placed."""
        story = self.stories[channel, order]
        story.baskets.append(Counter(lines))
        story.allowed.update(terms.stores or range(len(self.stocks)))
        story.may_split |= terms.split
        story.may_be_collected |= not terms.handling.ship

    def lose_store(self, store: int, backup: Shelves | None) -> None:
        """Journals replay orders only. Counter work since the backup is lost with the disk."""
        before = self.stocks[store].shelves
        self.stocks[store].go_back_to(backup)
        after = self.stocks[store].shelves
        self._forgotten_credits |= before.credited - after.credited
        self._forgotten_credits |= before.outcomes.keys() - after.outcomes.keys()
        for story in self.stories.values():  # a later backup has what `lose_both` forgot
            for key, share in story.shares.items():
                if share.store == store and (hold := after.holds.get(key)):
                    share.handed = share.handed | hold.handed

    def lose_journal(self, channel: str) -> None:
        """An order that no store kept whole was known to the journal alone."""
        self.lost_journals.add(channel)
        for (its_channel, _), story in self.stories.items():
            if its_channel == channel and not story.whole_attempts:
                story.final, story.final_at = None, inf

    def contest(self, channel: str) -> None:
        """Each of two journals now tells only what it knows, and only the stores are checked."""
        self.contested.add(channel)
        self.lose_journal(channel)

    def lose_both(self, channel: str, store: int) -> None:
        """What that store did for the channel after its backup is now known to nobody."""
        holds = self.stocks[store].shelves.holds
        for (its_channel, _), story in self.stories.items():
            here = [key for key, share in story.shares.items() if share.store == store]
            for share in chain.from_iterable(story.whole_attempts):
                share.was_of_a_whole = True
            for key in here if its_channel == channel else ():
                story.final, story.final_at, story.promised_at = None, inf, inf
                if hold := holds.get(key):
                    share = story.shares[key]
                    share.handed, share.lines = hold.handed.copy(), hold.lines
                    share.whole = share.lines if share.attempt == key else share.whole
                else:
                    del story.shares[key]
        self.lose_journal(channel)

    def lose_journal_tail(self, channel: str, since: float) -> None:
        """The one unsynced write, that a store kept a decision, is news that it can repeat."""
        for (its_channel, _), story in self.stories.items():
            is_recent = story.final is Status.CONFIRMED and since <= story.final_at
            story.rests_on_its_store |= its_channel == channel and is_recent

    def verify_events(self, channel: str, events: list[Event]) -> None:
        """A shop refunds on `expired` and ships on `picked_up`, so each must be true, and come."""
        picked_up: defaultdict[str, Goods] = defaultdict(Counter)
        expired = {event.order for event in events if event.kind == "expired"}
        for event in events:
            self._world.counts[f"events.{event.kind}"] += 1
            picked_up[event.order].update(event.lines if event.kind in LEAVING else {})
        for (its_channel, order), story in self.stories.items():
            if its_channel != channel:
                continue
            if picked_up[order] - story.handed:
                raise Violation(
                    Promise.HONEST, f"an event has too much of {order} picked up", order
                )
            if order in expired and story.final in (Status.CONFIRMED, Status.OUT_OF_STOCK):
                what = f"an event says that the {story.final} order {order} expired"
                raise Violation(Promise.HONEST, what, order)
            if story.final is Status.EXPIRED and order not in expired:
                raise Violation(Promise.DURABLE, f"no event says that {order} expired", order)
            if lost := first_untold(story, [each for each in events if each.order == order]):
                what = f"no event tells in its turn of {order} being {lost[0]}: {lost[1:]}"
                raise Violation(Promise.DURABLE, what, order)

    def verify(self) -> None:
        for store, stock in zip(self._topology.stores, self.stocks, strict=True):
            if stuck := _left_over(store):
                raise Violation(Promise.SETTLES, f"{store.name} is left with {stuck}", store.name)
            for hold in stock.shelves.holds.values():
                if hold.status in OPEN:
                    what = f"{hold.order} is still {hold.status} at {store.name}"
                    raise Violation(Promise.SETTLES, what, hold.order)
        for ref, (home, _) in self.credits.items():
            if ref not in self.stocks[home].shelves.credited | self._forgotten_credits:
                raise Violation(Promise.DURABLE, f"the goods of {ref} never reached store {home}")
        for (_, order), story in self.stories.items():
            self._verify_order(order, story)

    def _verify_order(self, order: str, story: Story) -> None:
        if story.final is None:
            raise Violation(Promise.SETTLES, f"{order} never came to an end", order)
        self._world.counts[f"orders.{story.final}"] += 1
        self._world.counts["orders.filled_by_several_stores"] += len(story.standing) > 1
        for key, share in story.shares.items():
            hold = self.stocks[share.store].shelves.holds.get(key)
            if (hold.handed if hold else Counter()) != share.handed:
                what = f"store {share.store}'s ledger does not show what it handed over of {order}"
                raise Violation(Promise.DURABLE, what, order)

    def _hear(self, call: ShopCall, result: Result) -> None:
        story, status, order = self.stories[call.channel, result.order], result.status, result.order
        self._world.counts[f"told.{status}"] += 1
        if call.channel in self.contested:
            return
        if status is Status.UNAVAILABLE and call.channel in self.lost_journals:
            return  # it says that the stores could not be asked, which is so
        if flaw := flaw_in(result, call, story, self.in_service):
            raise Violation(Promise.HONEST, f"{order} was told as {status}, but {flaw}", order)
        if result.amended is not None:
            self._world.counts[f"told.{'amended' if result.amended else result.reason_code}"] += 1
            story.amendments.remove(call.baskets[0])
        if status in WAITING:
            story.promised_at = min(story.promised_at, self._world.now)
        elif status in (Status.UNAVAILABLE, Status.OUT_OF_STOCK) and call.at > story.promised_at:
            what = f"{order} was told as set aside, and later as {status}"
            raise Violation(Promise.DURABLE, what, order)
        is_later = status in FINAL or call.at > story.final_at
        if story.final and is_later and not self._agrees(story, status):
            what = f"{order} was told as {story.final}, and later as {status}"
            raise Violation(Promise.DURABLE, what, order)
        if status in FINAL and story.final is None:
            story.final, story.final_at = status, self._world.now

    def _agrees(self, story: Story, status: Status) -> bool:
        """Whether a caller may be told this, after one was told how the order ended."""
        if status in (story.final, Status.REJECTED):
            return True
        if story.rests_on_its_store and status in (Status.PENDING, Status.UNKNOWN):
            return status is Status.PENDING or any(each.lost_its_disk for each in story.standing)
        return False


def _left_over(store: SimulatedStore) -> str | None:
    room = store.room
    leftovers = {
        "a lock": len(room.locks),
        "units that nothing has locked": any(map(room.locks.locked, room.books.on_hand)),
        "a wait for a channel's orders": room.books.awaiting,
        "products that await a count": room.books.doubted,
        "an undelivered note": room.books.notes,
        "a long delivery or count half booked": room.books.accepted,
        "an open transfer": room.books.transfers,
    }
    return next((what for what, found in leftovers.items() if found), None)
