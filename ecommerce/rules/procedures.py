"""Conversations of several steps with the stores, each written as a generator.

A procedure yields its questions by store, and is sent the replies of those that answered. To wait,
it yields the seconds.
"""

from collections.abc import Callable, Generator, Mapping
from datetime import UTC, datetime
from functools import partial
from typing import TypeVar

from ecommerce.model import Availability, EventPage, StoreSummary
from ecommerce.rules.context import Caller, StepContext
from ecommerce.rules.store_health import StoreHealth
from tiendas.model.errors import Facts, NoAnswer, ReasonCode, Refused, StorageError, TiendasError
from tiendas.model.records import Changed
from tiendas.protocol.levels import LevelsNow, ReadLevels
from tiendas.protocol.messages import Denied, Feed, Greeting, Hello, Question, ReadFeed, Reply

T = TypeVar("T")
Procedure = Generator[Mapping[int, Question] | float, dict[int, Reply], T]

TRIES = 4
RING_POLL_S = 0.005


def run(context: StepContext, caller: Caller, procedure: Procedure[object]) -> None:
    def advance(replies: dict[int, Reply] | None) -> None:
        try:
            questions = next(procedure) if replies is None else procedure.send(replies)
            while not questions:
                questions = procedure.send({})
        except StopIteration as end:
            context.endings.append((caller, end.value))
        except StorageError:
            raise
        except TiendasError as error:
            context.fail([caller], error)
        else:
            if not isinstance(questions, Mapping):
                context.after(questions, lambda _: advance({}))
                return
            waiting, heard = set(questions), dict[int, Reply]()
            for store, question in questions.items():
                context.ask(store, question, partial(collect, store, waiting, heard))

    def collect(
        store: int, waiting: set[int], heard: dict[int, Reply], reply: Reply | None
    ) -> None:
        waiting.remove(store)
        if reply:
            heard[store] = reply
        if not waiting:
            advance(heard)

    advance(None)


def at_once(value: T) -> Procedure[T]:
    """A procedure that needs no store."""
    yield {}
    return value


def on_current_ring(health: StoreHealth, attempt: Callable[[], Procedure[T]]) -> Procedure[T]:
    """Makes the attempt again if the stores' answers to it showed that the ring had changed."""
    while True:
        ring = health.ring
        value = yield from attempt()
        while health.ring_news.is_learning:
            yield RING_POLL_S
        if health.ring == ring:
            return value


def learn_ring(_: StepContext, health: StoreHealth) -> Procedure[None]:
    """Ends when a new client has heard from the stores what has changed since its last run."""
    while not health.has_looked or health.ring_news.is_learning:
        yield RING_POLL_S


def insist(store: int, question: Question, expected: type[T]) -> Procedure[tuple[Reply, T]]:
    """Asks until the store answers. The question must be safe to repeat."""
    for _ in range(TRIES):
        if reply := (yield {store: question}).get(store):
            if isinstance(reply.response, Denied):
                raise Refused(
                    f"store {store} refused ({reply.response.why}): try again",
                    ReasonCode.NEEDS_RECONCILE,
                    Facts(stores=(store,)),
                )
            assert isinstance(reply.response, expected)
            return reply, reply.response
    raise NoAnswer(
        f"store {store} did not answer: start it, then try again", facts=Facts(stores=(store,))
    )


def _responsive(health: StoreHealth) -> list[int]:
    """The stores that are worth waiting for. The others are greeted, to be asked next time."""
    stores = health.ring.stores
    health.ask_after(store for store in stores if not health.is_reachable(store))
    return [store for store in stores if health.is_reachable(store)]


def read_news(
    context: StepContext, health: StoreHealth, only: set[int] | None = None
) -> Procedure[tuple[int, ...]]:
    """Brings in what happened at the counters. Returns the stores that could not be read."""
    journal, stores = context.journal, _responsive(health)
    unread = {store for store in health.ring.stores if only is None or store in only}
    stores = [store for store in stores if store in unread]
    if not health.is_trusted:  # a new journal has no news, unless the channel had another
        replies = yield dict.fromkeys(stores, Hello())
        answers = [(store, reply.response) for store, reply in replies.items()]
        unused = [store for store, it in answers if isinstance(it, Greeting) and not it.holder]
        return tuple(sorted(unread - set(unused)))
    while stores:
        replies = yield {store: ReadFeed(journal.standing(store).cursor) for store in stores}
        stores = []
        for store, reply in replies.items():
            # A rebuild reads from the start, and later news would hide the events before it.
            if not isinstance(feed := reply.response, Feed) or health.is_rebuilding:
                continue
            changes = [entry.record for entry in feed.entries if isinstance(entry.record, Changed)]
            reports = [report for change in changes for report in change.reservations]
            if not feed.more:
                unread.remove(store)
            elif journal.take_reports(store, reply, reports, context.now.utc):
                standing = journal.standing(store)
                standing.cursor = max(standing.cursor, feed.through)
                journal.set_standing(store, standing)
                stores.append(store)
    return tuple(sorted(unread))


def read_events(
    context: StepContext, health: StoreHealth, after: int, limit: int
) -> Procedure[EventPage]:
    """The stores are asked only if the journal cannot fill the page."""
    if (page := page_of_events(context, after, limit, ())).more:
        return page
    silent = yield from read_news(context, health)
    return page_of_events(context, after, limit, silent)


def page_of_events(
    context: StepContext, after: int, limit: int, silent: tuple[int, ...]
) -> EventPage:
    events = context.journal.events(after, limit)
    return EventPage(events, events[-1].cursor if events else after, len(events) == limit, silent)


def read_availability(
    context: StepContext, health: StoreHealth, keys: Mapping[str, str]
) -> Procedure[Availability]:
    answers = yield from on_current_ring(health, partial(read_levels, health, [*keys.values()]))
    found = {store: dict(zip(keys, each.units, strict=True)) for store, each in answers.items()}
    silent = tuple(store for store in health.open_ring if store not in found)
    return Availability(found, silent, datetime.fromtimestamp(context.now.utc, UTC))


def read_stores(
    _: StepContext, health: StoreHealth, names: Mapping[int, str]
) -> Procedure[list[StoreSummary]]:
    answers = yield from on_current_ring(health, partial(read_levels, health, []))

    def summary(store: int) -> StoreSummary:
        name = names.get(store, "")
        if store in health.ring.paused:
            return StoreSummary(store, name, "paused")
        if store not in answers:
            return StoreSummary(store, name, "silent")
        why = answers[store].closed
        return StoreSummary(store, name, "closed" if why else "open", why or None)

    return list(map(summary, health.ring.stores))


def read_levels(health: StoreHealth, keys: list[str]) -> Procedure[dict[int, LevelsNow]]:
    """In ring order, of the stores that are not paused and that answer."""
    stores = [store for store in _responsive(health) if store not in health.ring.paused]
    replies = yield dict.fromkeys(stores, ReadLevels(keys))
    answers = {store: replies[store].response for store in stores if store in replies}
    return {store: each for store, each in answers.items() if isinstance(each, LevelsNow)}


def read_memo(context: StepContext, _: StoreHealth, name: str) -> Procedure[str | None]:
    return at_once(context.journal.memo(name))


def swap_memo(
    context: StepContext, _: StoreHealth, name: str, old: str | None, new: str
) -> Procedure[bool]:
    """A compare-and-set. False if another process has changed the memo."""
    context.journal.lock()
    if unchanged := context.journal.memo(name) == old:
        context.journal.set_memo(name, new)
    return at_once(unchanged)
