"""What every part of the tracker works with: the link, the journal, the time, and the callers."""

from collections import defaultdict
from collections.abc import Callable, Hashable
from functools import reduce
from math import inf
from operator import iadd
from random import Random
from typing import NamedTuple

from ecommerce.journal.journal import Journal
from ecommerce.model import Result
from tiendas.model.baskets import Baskets, weight_of_text
from tiendas.model.values import Now, pick
from tiendas.protocol.messages import Query, Question, Reply
from tiendas.transport.link import Link

ANSWER_S = 1.5
NOBODY = -1

Caller = Hashable  # whoever is to be told; the rules only hand it back
OnReply = Callable[[Reply | None], None]  # None if no reply came


class Batch(NamedTuple):
    ids: list[str]
    baskets: Baskets
    callers: list[Caller]

    @classmethod
    def joined(cls, parts: list["Batch"]) -> "Batch":
        if len(parts) == 1:
            return parts[0]
        ids, baskets, callers = zip(*parts, strict=True)
        return cls(reduce(iadd, ids, []), Baskets.joined(baskets), reduce(iadd, callers, []))

    def pick(self, indexes: list[int] | None) -> "Batch":
        if indexes is None:
            return self
        ids, baskets, callers = self
        return Batch(pick(ids, indexes), baskets.pick(indexes), pick(callers, indexes))

    def cut(self, first: int, stop: int) -> "Batch":
        return Batch(self.ids[first:stop], self.baskets.cut(first, stop), self.callers[first:stop])

    @property
    def lines(self) -> int:
        return self.baskets.lines

    @property
    def weight(self) -> int:
        """In lines, or more where long ids and products make it heavier than that."""
        return max(self.lines, weight_of_text(self.ids, self.baskets.products))


class StepContext:
    def __init__(
        self, channel: str, link: Link, journal: Journal, random: Random, now: Now
    ) -> None:
        self.channel = channel
        self.link = link
        self.journal = journal
        self.random = random
        self.now = now
        self.results: defaultdict[Caller, list[Result]] = defaultdict(list)
        self.endings: list[tuple[Caller, object]] = []  # a procedure's value, or an exception
        self.last_query = 0
        self._asked: dict[int, tuple[int, float, OnReply]] = {}

    def tell(self, callers: list[Caller], results: list[Result]) -> None:
        if callers and callers.count(callers[0]) == len(callers):
            self.results[callers[0]] += results
        else:
            for caller, result in zip(callers, results, strict=True):
                self.results[caller].append(result)

    def fail(self, callers: list[Caller], error: Exception) -> None:
        self.endings += [(caller, error) for caller in dict.fromkeys(callers)]

    def answer_s(self, store: int) -> float:
        return ANSWER_S + 8 * (self.link.round_trip_s(store) or 0)

    def ask(self, store: int, question: Question, on_reply: OnReply, extra_s: float = 0) -> None:
        self.last_query += 1
        standing, incarnation = self.journal.credentials(store)
        query = Query(
            *(self.last_query, self.channel, self.journal.id, standing.generation, standing.mark),
            *(question, incarnation.id, standing.loss, standing.replaying),
        )
        self.link.send(store, query)
        give_up_at = self.now.steady + self.answer_s(store) + extra_s
        self._asked[self.last_query] = store, give_up_at, on_reply

    def after(self, wait_s: float, on_time: OnReply) -> None:
        """As a question that nobody answers."""
        self.last_query += 1
        self._asked[self.last_query] = NOBODY, self.now.steady + wait_s, on_time

    def settle_query(self, store: int, number: int, reply: Reply | None) -> None:
        if number in self._asked and self._asked[number][0] == store:
            self._asked.pop(number)[2](reply)

    def time_out_queries(self) -> None:
        for number, (store, give_up_at, _) in list(self._asked.items()):
            if give_up_at <= self.now.steady:
                self.settle_query(store, number, None)

    @property
    def deadline(self) -> float:
        return min([give_up_at for _, give_up_at, _ in self._asked.values()], default=inf)
