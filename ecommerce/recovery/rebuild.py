"""Rebuilds a lost or outdated journal from the stores' ledgers."""

from collections import defaultdict
from typing import Protocol

from ecommerce.journal import states
from ecommerce.journal.records import Decision, OrderState, Part
from ecommerce.rules.context import StepContext
from ecommerce.rules.procedures import Procedure, insist
from tiendas.model.baskets import Baskets
from tiendas.model.ids import file_rounds
from tiendas.model.records import Changed, Kept
from tiendas.model.values import (
    LIVE,
    Mark,
    Reservation,
    Status,
    Token,
    less,
    others,
    pick,
    total,
)
from tiendas.protocol.messages import Feed, ReadFeed, Reply

PROMOTED_HOLD_S = 48 * 3600.0  # what was wished for a half-promoted split is lost with the journal

# Every state of each part of one attempt to fill an order, by store.
Attempt = dict[int, tuple[Reply, list[Reservation]]]


class Retired(Protocol):
    """The ledgers of retired stores."""

    def has(self, store: int) -> bool:
        """It refuses instead, if the journal may not do without that one."""

    def page(self, store: int, after: int) -> tuple[Mark, Feed]: ...


def round_memo(file: str) -> str:
    """The memo of a file's latest round in the ledgers. It is blanked when the file is next run."""
    return f"round {file!a}"


class Rebuilder:
    def __init__(self, context: StepContext) -> None:
        self._context = context
        self._journal = context.journal
        self.learnt = 0
        # Splits, and tokens that the journal does not have, are weighed once all is read.
        self._attempts: defaultdict[str, dict[int | Token, Attempt]] = defaultdict(dict)

    def read(self, store: int, retired: Retired | None = None) -> Procedure[None]:
        after, more = 0, True
        while more:
            if retired:
                mark, feed = retired.page(store, after)
                generation = self._journal.standing(store).generation
                reply = Reply(0, generation, mark, self._context.now.utc, feed)
            else:
                reply, feed = yield from insist(store, ReadFeed(after, everything=True), Feed)
            self._journal.lock()
            reports: list[Reservation] = []
            for entry in feed.entries:
                if isinstance(entry.record, Kept):
                    self._note_rounds(entry.record.ids)
                    unplaced = self._add_if_new(store, reply, entry.record, entry.at)
                    reports += entry.record.reservations(entry.position, unplaced)
                elif isinstance(entry.record, Changed):
                    reports += entry.record.reservations
            self._take(store, reply, reports)
            after, more = feed.through, feed.more
        standing = self._journal.standing(store)
        standing.cursor = after
        self._journal.set_standing(store, standing)

    def finish(self) -> None:
        self._journal.lock()
        known = self._journal.states(self._attempts)
        for order, attempts in self._attempts.items():
            best = max(attempts.values(), key=_weight)
            state = known.get(order)
            if state and any(
                states.part_of(state, store, past[-1]) for store, (_, past) in best.items()
            ):
                continue  # another process that is reconciling got there first
            if state is None or (_stands_for_nothing(state) and _weight(best) > 0):
                self._give_up(state)
                self._adopt(order, best)

    def _note_rounds(self, ids: list[str]) -> None:
        """A file with no ids that fell back to an earlier round would be sold once more."""
        for file, number in file_rounds(ids).items():
            if number > int(self._journal.memo(round_memo(file)) or 0):
                self._journal.set_memo(round_memo(file), str(number))

    def _add_if_new(self, store: int, reply: Reply, kept: Kept, at: float) -> list[int]:
        """Adds the whole orders that the journal lacks. Returns the places of the others."""
        places = list(kept.all_places)
        if kept.plan or kept.sequence > 1:
            return places
        known = self._journal.find(kept.ids)
        new = others(known, len(places))
        if ids := pick(kept.ids, new):
            hold_s, at = kept.expires_at - at, at + self._context.now.utc - reply.at
            chosen = store, kept.token, pick(places, new)
            baskets, how = kept.baskets.pick(new), kept.handling
            decision = Decision(
                at, baskets, kept.status, hold_s, *chosen, handling=how, draws=kept.draws
            )
            self._journal.add_decision(ids, decision, kept=True)
            self.learnt += len(ids)
        return pick(places, list(known))

    def _take(self, store: int, reply: Reply, reports: list[Reservation]) -> None:
        self._journal.take_reports(store, reply, reports, self._context.now.utc)
        known = self._journal.states({report.order: None for report in reports})
        for report in reports:
            state = known.get(report.order)
            if state is None or states.part_of(state, store, report) is None:
                name = report.plan.id if report.plan else report.token
                attempt = self._attempts[report.order].setdefault(name, {})
                attempt.setdefault(store, (reply, []))[1].append(report)

    def _give_up(self, outdated: OrderState | None) -> None:
        """The stores are fenced, so an old copy's decision that none has kept never will be."""
        if outdated:
            for part in outdated.parts:
                states.impose(outdated, part, Status.GONE)
            self._journal.save([outdated])

    def _adopt(self, order: str, attempt: Attempt) -> None:
        reports = [past[-1] for _, past in attempt.values()]
        plan, utc = reports[0].plan, self._context.now.utc
        lines = plan.lines if plan else reports[0].lines
        parts = [
            Part(store, *it.key, it.lines, draws=it.draws)
            for store, it in zip(attempt, reports, strict=True)
        ]
        missing = less(lines, total(*[part.lines for part in parts]))
        if missing:
            parts.append(Part(parts[0].store, (0, 0), 0, missing, Status.GONE))
        statuses = {report.status for report in reports}
        # Only a promoted split has a part past `held`, and an unknown part may have been.
        promoted = bool(statuses - {Status.HELD, Status.CANCELLED, Status.EXPIRED})
        wish = Status.RESERVED if promoted else Status.HELD
        hold_s = PROMOTED_HOLD_S if promoted and Status.HELD in statuses else 0.0
        number = self._journal.add_decision(
            [order], Decision(utc, Baskets.of([lines]), wish, hold_s)
        )
        sequence = 1 + max(report.sequence for report in reports)
        state = OrderState(order, lines, number, 0, wish, hold_s, parts, sequence=sequence)
        state.plan, state.formed, state.promoted = plan.id if plan else 0, not missing, promoted
        state.handling = max(reports, key=lambda each: each.sequence).handling
        self._journal.save([state])
        for store, (reply, past) in attempt.items():
            self._journal.take_reports(store, reply, past, utc)
        self.learnt += 1


def _weight(attempt: Attempt) -> int:
    """An order has at most one attempt that took units; the rest are splits that fell apart."""
    reports = [past[-1] for _, past in attempt.values()]
    if any(each.handed or each.status in (*LIVE, Status.UNKNOWN) for each in reports):
        return 2
    plan = reports[0].plan
    return int(not plan or not less(plan.lines, total(*[each.lines for each in reports])))


def _stands_for_nothing(state: OrderState) -> bool:
    """Whether no store holds, or has handed over, anything under the journal's own decision."""
    return not any(part.handed or part.status in LIVE for part in state.parts)
