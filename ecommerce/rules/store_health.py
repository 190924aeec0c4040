"""Which stores an ecommerce may use just now, as their greetings tell."""

from collections.abc import Iterable
from functools import partial
from math import inf
from typing import NamedTuple

from ecommerce.model import Explanation
from ecommerce.rules.context import StepContext
from ecommerce.rules.ring_news import RingNews
from ecommerce.rules.tenure import BEAT_S, Tenure
from tiendas.model.errors import NoAnswer, ReasonCode, Refused, TiendasError
from tiendas.protocol.messages import Greeting, Hello, Reply

LOOK_S = 3.0  # for a store that takes our datagrams, and does not answer them
READY_S = 10.0  # orders do not wait longer for a claim or a replay
HELLO_GAP_S = 0.1
AFRESH_S = 0.02
HELLO_AGAIN_S = 0.4  # with no greeting yet: well within a silent store's last chance

# The journal's memo of this name is missing until a store has accepted the journal.
PHASE, TRUSTED, REBUILDING = "phase", "trusted", "rebuilding"
HALF_REBUILT = "the journal is half rebuilt: run `ecommerce reconcile` to finish it"


class Ring(NamedTuple):
    stores: tuple[int, ...]  # in ring order, without the retired ones
    paused: frozenset[int] = frozenset()
    retired: frozenset[int] = frozenset()


def listing(stores: Iterable[int]) -> str:
    *most, last = map(str, stores)
    return f"stores {', '.join(most)} and {last}" if most else f"store {last}"


def silence(stores: Iterable[int]) -> str:
    return f"{listing(sorted(stores))} did not answer"


class StoreHealth:
    def __init__(self, context: StepContext, ring: Ring) -> None:
        self._context = context
        self.ring_news = RingNews(context)
        self.tenure = Tenure(context, self._take_greeting)
        self.greeted_at: dict[int, float] = {}
        self.changes = 0  # counts the greetings, for those who wait for one
        self._closed: dict[int, str] = {}
        self._wanted_until: dict[int, float] = {}
        self._hello_at: dict[int, float] = {}  # the earliest next one
        self._beats, self._beat_at = 0, context.now.steady + BEAT_S
        self.ring = ring
        self.start_over()

    def start_over(self) -> None:
        now = self._context.now.steady
        self._phase = self._context.journal.memo(PHASE)
        self._look_until, self._ready_at = now + LOOK_S, now + READY_S
        for store in list(self.tenure.heard):
            self.tenure.forget(store)
        self._hello_at.clear()
        self.follow(self.ring)

    def follow(self, ring: Ring) -> None:
        for resumed in self.ring.paused - ring.paused:
            self._closed.pop(resumed, None)
        self.ring = ring
        self.open_ring = tuple(store for store in ring.stores if store not in ring.paused)
        for store in self.tenure.heard.keys() - set(ring.stores):
            self.tenure.forget(store)
        self.ask_after(ring.stores)

    def prepare_to_write(self) -> None:
        if self.tenure.renew():
            self._ready_at = self._context.now.steady + READY_S

    @property
    def has_looked(self) -> bool:
        """Each store has told what it knows of the channel, or is silent."""
        return self._look_until == -inf

    @property
    def ready(self) -> bool:
        """And each of those that answered has accepted this journal, unless one objects."""
        return self._ready_at == -inf

    @property
    def is_trusted(self) -> bool:
        if self._phase != TRUSTED:  # another process may have seen to it
            self._phase = self._context.journal.memo(PHASE)
        return self._phase == TRUSTED

    @property
    def has_history(self) -> bool:
        return self._phase == TRUSTED

    @property
    def is_rebuilding(self) -> bool:
        self._phase = self._context.journal.memo(PHASE)
        return self._phase == REBUILDING

    @property
    def bar(self) -> str | None:
        """Why this journal must not place orders, if that is so."""
        if self._phase != TRUSTED and self.is_rebuilding:
            return HALF_REBUILT
        objection = self.tenure.objection
        if self.tenure.has_objectors:  # a rebuild in another process may have overruled them
            self.ask_after(self.ring.stores)
            if self.is_rebuilding:
                return HALF_REBUILT
        return objection

    @property
    def doubt(self) -> TiendasError | None:
        """Why an order that is undecided in this journal may not really be so."""
        if bar := self.bar:
            return Refused(bar, ReasonCode.NEEDS_RECONCILE)
        if self.is_trusted:
            return None
        self.ask_after(self.ring.stores)
        return NoAnswer("the journal is new, and no store has answered it yet: try again later")

    def is_reachable(self, store: int) -> bool:
        return store in self.ring.stores and store not in self._context.link.suspects

    def will_listen(self, store: int) -> bool:
        return store in self.tenure.seated and self.is_reachable(store)

    def is_usable(self, store: int) -> bool:
        usable = self._phase == TRUSTED and self.will_listen(store)
        return usable and store not in self._closed and store not in self.ring.paused

    def is_replaying_at(self, store: int) -> bool:
        return (
            store in self.tenure.to_replay and self.is_reachable(store) and not self.is_rebuilding
        )

    def awaits_others(self, store: int) -> bool:
        """It has lost data, and other channels have yet to tell it what they sold."""
        return store in self.tenure.heard and bool(self.tenure.heard[store][1].awaiting)

    def greet_afresh(self, store: int) -> None:
        """For a store whose last greeting no longer holds."""
        self.tenure.forget(store)
        soon = self._context.now.steady + AFRESH_S
        self._hello_at[store] = min(self._hello_at.get(store, -inf), soon)
        self.ask_after([store])

    def notice_boot(self, store: int, boot: int) -> None:
        """A store that has started again may have lost data."""
        if store in self.tenure.heard and self.tenure.heard[store][0].mark.boot != boot:
            self.ask_after([store])

    def excuse(self, stores: Iterable[int], unsure: Iterable[int] = ()) -> Explanation:
        """Why these stores could not be asked, and why the `unsure` ones gave no verdict."""
        closed = {store: why for store, why in self._closed.items() if self.is_reachable(store)}
        closed |= dict.fromkeys(self.ring.paused, "is paused")
        closed |= dict.fromkeys(unsure, "has lost data, and has yet to count these products")
        stores = [*stores, *unsure]
        silent = [store for store in stores if store not in closed]
        reasons = [f"store {store} {closed[store]}" for store in stores if store in closed]
        if silent:
            reasons.insert(0, silence(silent))
            wire_trouble = self._context.link.wire_trouble
            reasons += filter(None, (wire_trouble(store, f"store {store}") for store in silent))
        code = ReasonCode.NO_ANSWER if silent else ReasonCode.STORES_CLOSED
        return Explanation("; ".join(reasons), code)

    def ask_after(self, stores: Iterable[int], for_s: float = 0.0) -> None:
        """Greets these stores, again and again for that long if they stay silent."""
        for store in stores:
            if store in self.ring.stores:
                until = max(self._wanted_until.get(store, -inf), self._context.now.steady + for_s)
                self._wanted_until[store] = until

    def tick(self) -> None:
        now, tenure = self._context.now.steady, self.tenure
        if now >= self._beat_at:
            self._beat(now)
        if not self.ready or tenure.has_claims:
            self._take_up(list(filter(self.is_reachable, self.ring.stores)), now)
        for store, until in list(self._wanted_until.items()):
            if self._hello_at.get(store, -inf) <= now:
                self._hello_at[store] = now + HELLO_AGAIN_S
                journal = self._context.journal
                hello = Hello(present=journal.incarnation.file == journal.file)
                self._context.ask(store, hello, partial(self._take_greeting, store))
                if until <= now:
                    del self._wanted_until[store]

    @property
    def deadline(self) -> float:
        hellos = [self._hello_at.get(store, -inf) for store in self._wanted_until]
        waits = [at for at in (self._look_until, self._ready_at) if at > -inf]
        return min([*hellos, *waits, self._beat_at])

    def _beat(self, now: float) -> None:
        """The first store learns that this journal is in use. The rest are looked at in turn."""
        self._beats, self._beat_at = self._beats + 1, now + BEAT_S
        if stores := self.ring.stores:
            first = next(filter(self.is_reachable, stores), stores[0])
            self.ask_after([first, stores[self._beats % len(stores)]])

    def _take_up(self, stores: list[int], now: float) -> None:
        """No store is claimed before all have been heard: any of them may know better."""
        tenure = self.tenure
        unheard = [store for store in stores if store not in tenure.heard]
        if not self.ready:
            self.ask_after(unheard)
        if not unheard or now >= self._look_until:
            self._look_until = -inf
        if not self.has_looked:
            return
        if tenure.has_claims and not self.is_rebuilding:
            self.ask_after(tenure.claim(stores))
        is_late = now >= self._ready_at - READY_S + LOOK_S
        is_busy = any(map(tenure.is_busy_at, stores)) or (unheard and not is_late)
        if now >= self._ready_at or self._phase == REBUILDING or not is_busy:
            self._ready_at = -inf

    def _take_greeting(self, store: int, reply: Reply | None) -> None:
        now, journal, tenure = self._context.now.steady, self._context.journal, self.tenure
        self._hello_at[store] = now + HELLO_GAP_S
        if reply is None or not isinstance(greeting := reply.response, Greeting):
            return
        tenure.take(store, reply, greeting)
        self._phase = journal.memo(PHASE)
        if self._phase is None and store in tenure.seated:
            journal.lock()
            self._phase = journal.memo(PHASE) or TRUSTED
            journal.set_memo(PHASE, self._phase)
        self._closed.pop(store, None)
        if greeting.closed:
            self._closed[store] = greeting.closed
        if not self.is_reachable(store):  # we hear it, but it may still not hear us
            self.ask_after([store])
            return
        self._wanted_until.pop(store, None)
        if not tenure.is_busy_at(store):
            self.greeted_at[store] = now
            self.changes += 1
