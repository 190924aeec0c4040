"""Conversations of several steps with the stores, each written as a generator.

An errand yields its questions by store, and is sent the replies of those that answered.
"""

from collections.abc import Generator, Mapping
from datetime import UTC, datetime
from functools import partial
from typing import TypeVar

from ecommerce.model import Availability
from ecommerce.rules.desk import Caller, Desk
from ecommerce.rules.roster import Roster
from tiendas.errors import NoAnswer, Refused, StorageError, TiendasError
from tiendas.protocol.commands import ReadStock, StockPage
from tiendas.protocol.messages import Denied, Feed, Question, ReadFeed, Reply
from tiendas.protocol.records import Changed

T = TypeVar("T")
Errand = Generator[Mapping[int, Question], dict[int, Reply], T]

TRIES = 4


def run(desk: Desk, caller: Caller, errand: Errand[object]) -> None:
    def advance(replies: dict[int, Reply] | None) -> None:
        try:
            questions = next(errand) if replies is None else errand.send(replies)
            while not questions:
                questions = errand.send({})
        except StopIteration as end:
            desk.endings.append((caller, end.value))
        except StorageError:
            raise
        except TiendasError as error:
            desk.fail([caller], error)
        else:
            waiting, heard = set(questions), dict[int, Reply]()
            for store, question in questions.items():
                desk.ask(store, question, partial(collect, store, waiting, heard))

    def collect(
        store: int, waiting: set[int], heard: dict[int, Reply], reply: Reply | None
    ) -> None:
        waiting.remove(store)
        if reply:
            heard[store] = reply
        if not waiting:
            advance(heard)

    advance(None)


def at_once(value: T) -> Errand[T]:
    """An errand that needs no store."""
    yield {}
    return value


def insist(store: int, question: Question, expected: type[T]) -> Errand[tuple[Reply, T]]:
    """Asks until the store answers. The question must be safe to repeat."""
    for _ in range(TRIES):
        if reply := (yield {store: question}).get(store):
            if isinstance(reply.response, Denied):
                why = reply.response.why
                raise Refused(f"store {store} refused ({why}): run `ecommerce reconcile`")
            assert isinstance(reply.response, expected)
            return reply, reply.response
    raise NoAnswer(f"store {store} did not answer: start it, then try again")


def _responsive(roster: Roster) -> list[int]:
    """The stores that are worth waiting for. The others are greeted, to be asked next time."""
    stores = roster.ring.stores
    roster.ask_after(store for store in stores if not roster.is_reachable(store))
    return [store for store in stores if roster.is_reachable(store)]


def read_news(desk: Desk, roster: Roster) -> Errand[tuple[int, ...]]:
    """Brings in what happened at the counters. Returns the stores that could not be read."""
    journal, stores = desk.journal, _responsive(roster) if roster.is_trusted else []
    unread = set(roster.ring.stores)
    while stores:
        replies = yield {store: ReadFeed(journal.standing(store).cursor) for store in stores}
        stores = []
        for store, reply in replies.items():
            if not isinstance(feed := reply.response, Feed):
                continue
            changes = [entry.record for entry in feed.entries if isinstance(entry.record, Changed)]
            reports = [report for change in changes for report in change.reservations]
            if not feed.more:
                unread.remove(store)
            elif journal.take_reports(store, reply, reports, desk.now.utc):
                standing = journal.standing(store)
                standing.cursor = max(standing.cursor, feed.through)
                journal.set_standing(store, standing)
                stores.append(store)
    return tuple(sorted(unread))


def read_availability(desk: Desk, roster: Roster, products: list[str]) -> Errand[Availability]:
    stores = [store for store in _responsive(roster) if store not in roster.ring.paused]
    replies = yield dict.fromkeys(stores, ReadStock(products))
    found = {
        store: dict.fromkeys(products, 0) | {row.key: row.available_online for row in page.rows}
        for store in stores
        if store in replies and isinstance(page := replies[store].response, StockPage)
    }
    silent = tuple(store for store in roster.open_ring if store not in found)
    return Availability(found, silent, datetime.fromtimestamp(desk.now.utc, UTC))
