"""Which stores an ecommerce may use just now, and whether its journal may speak for its channel."""

from collections.abc import Iterable
from functools import partial
from math import inf
from typing import NamedTuple

from ecommerce.model import Explanation
from ecommerce.rules.context import StepContext
from tiendas.model.errors import NoAnswer, ReasonCode, Refused, TiendasError
from tiendas.protocol.messages import Greeting, Hello, Reply

FIRST_GREETINGS_S = 0.05  # long enough to tell the stores that are up from those that are not
NEW_JOURNAL_S = 3.0
HELLO_GAP_S = 0.1
HELLO_AGAIN_S = 0.4  # with no greeting yet: well within a silent store's last chance

# The journal's memo of this name is missing until it has asked the stores about its channel.
PHASE, TRUSTED, REBUILDING = "phase", "trusted", "rebuilding"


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
        self.greeted_at: dict[int, float] = {}
        self.changes = 0  # counts the greetings, for those who wait for one
        self._closed: dict[int, str] = {}
        self._bars: dict[int, int] = {}  # the journal's generation for the store at that time
        self._wanted_until: dict[int, float] = {}
        self._hello_at: dict[int, float] = {}  # the earliest next one
        self.ring = ring
        self.start_over(ring)

    def start_over(self, ring: Ring) -> None:
        self._phase = self._context.journal.memo(PHASE)
        self._bars.clear()
        wait_s = FIRST_GREETINGS_S if self._phase == TRUSTED else NEW_JOURNAL_S
        self._ready_at = self._context.now.steady + wait_s
        self.greeted_at.clear()
        self.follow(ring)

    def follow(self, ring: Ring) -> None:
        for resumed in self.ring.paused - ring.paused:
            self._closed.pop(resumed, None)
        self.ring = ring
        self.open_ring = tuple(store for store in ring.stores if store not in ring.paused)
        self._bars = {store: bar for store, bar in self._bars.items() if store in ring.stores}
        self.ask_after(ring.stores)

    @property
    def ready(self) -> bool:
        return self._ready_at == -inf

    @property
    def is_trusted(self) -> bool:
        if self._phase != TRUSTED:  # another process may have seen to it
            self._phase = self._context.journal.memo(PHASE)
        return self._phase == TRUSTED

    @property
    def bar(self) -> str | None:
        """Why this journal must not place orders, if that is so."""
        barred = [store for store in list(self._bars) if self.is_barred_at(store)]
        if not self.is_trusted and self._phase == REBUILDING:
            return "the journal is half rebuilt: run `ecommerce reconcile` to finish it"
        if not barred:
            return None
        self.ask_after(barred)
        return (
            f"store {barred[0]} has orders of channel {self._context.channel!r} that this journal "
            "does not know, so they could be sold twice. If the journal was lost or restored, run "
            "`ecommerce reconcile`. If this is another web shop, give it a --channel of its own"
        )

    @property
    def doubt(self) -> TiendasError | None:
        """Why an order that is undecided in this journal may not really be so."""
        if bar := self.bar:
            return Refused(bar, ReasonCode.NEEDS_RECONCILE)
        if self.is_trusted:
            return None
        self.ask_after(self.ring.stores)
        return NoAnswer("the journal is new, and no store has answered it yet: try again later")

    def set_bar(self, store: int, generation: int) -> None:
        """`generation` is that of the query whose answer showed the store to be ahead."""
        self._bars[store] = generation

    def is_barred_at(self, store: int) -> bool:
        journal = self._context.journal
        if store in self._bars and self._bars[store] != journal.standing(store).generation:
            del self._bars[store]  # some process has begun to reconcile since
            self._phase = journal.memo(PHASE)
        return store in self._bars

    def is_reachable(self, store: int) -> bool:
        return store in self.ring.stores and store not in self._context.link.suspects

    def is_usable(self, store: int) -> bool:
        usable = self._phase == TRUSTED and self.is_reachable(store)
        return usable and store not in self._closed and store not in self.ring.paused

    def excuse(self, stores: Iterable[int]) -> Explanation:
        """Why these stores could not be asked."""
        closed = {store: why for store, why in self._closed.items() if self.is_reachable(store)}
        closed |= dict.fromkeys(self.ring.paused, "is paused")
        silent = [store for store in stores if store not in closed]
        reasons = [f"store {store} {closed[store]}" for store in stores if store in closed]
        if silent:
            reasons.insert(0, silence(silent))
        code = ReasonCode.NO_ANSWER if silent else ReasonCode.STORES_CLOSED
        return Explanation("; ".join(reasons), code)

    def ask_after(self, stores: Iterable[int], for_s: float = 0.0) -> None:
        """Greets these stores, again and again for that long if they stay silent."""
        for store in stores:
            if store in self.ring.stores:
                until = max(self._wanted_until.get(store, -inf), self._context.now.steady + for_s)
                self._wanted_until[store] = until

    def tick(self) -> None:
        now = self._context.now.steady
        if not self.ready:
            unheard = [store for store in self.ring.stores if store not in self.greeted_at]
            if now >= self._ready_at or not any(map(self.is_reachable, unheard)):
                self._ready_at = -inf
            else:
                self.ask_after(unheard)
        if self.ready and self._phase is None and self.greeted_at and not self._bars:
            self._trust_journal()
        for store, until in list(self._wanted_until.items()):
            if self._hello_at.get(store, -inf) <= now:
                self._hello_at[store] = now + HELLO_AGAIN_S
                hello = Hello(bind=self._phase == TRUSTED)
                rebuilding = self._context.journal.memo(PHASE) == REBUILDING
                self._context.ask(
                    store, hello, partial(self._take_greeting, store, hello, rebuilding)
                )
                if until <= now:
                    del self._wanted_until[store]

    @property
    def deadline(self) -> float:
        hellos = [self._hello_at.get(store, -inf) for store in self._wanted_until]
        return min([*hellos, inf if self.ready else self._ready_at])

    def _trust_journal(self) -> None:
        journal = self._context.journal
        journal.lock()
        self._phase = journal.memo(PHASE) or TRUSTED
        journal.set_memo(PHASE, self._phase)
        self.changes += 1
        self.ask_after(self.ring.stores)  # this time to bind the channel, at every store
        self._hello_at.clear()

    def _take_greeting(
        self, store: int, hello: Hello, rebuilding: bool, reply: Reply | None
    ) -> None:
        """A store that was asked while the journal was `rebuilding` is expected to be ahead."""
        now, journal = self._context.now.steady, self._context.journal
        self._hello_at[store] = now + HELLO_GAP_S
        if reply is None or not isinstance(greeting := reply.response, Greeting):
            return
        self.changes += 1
        if self.is_reachable(store):  # or else we hear it, but it may still not hear us
            self.greeted_at[store] = now
            if hello.bind or self._phase != TRUSTED:
                self._wanted_until.pop(store, None)
        else:
            self.ask_after([store])
        self._closed.pop(store, None)
        self._bars.pop(store, None)
        if greeting.closed:
            self._closed[store] = greeting.closed
        self._phase = journal.memo(PHASE)
        # A restored store may well remember an earlier journal; it is closed until reconciled.
        is_excused = rebuilding or (greeting.awaited and self._phase)
        if is_ahead(greeting, store, self._context) and not is_excused:
            self.set_bar(store, reply.generation)


def is_ahead(greeting: Greeting, store: int, context: StepContext) -> bool:
    """Whether the store may know orders of this channel that the journal does not."""
    journal = context.journal
    if greeting.journal != journal.id:
        return greeting.journal is not None
    behind = greeting.decision > journal.last_decision
    return behind or greeting.generation > journal.standing(store).generation
