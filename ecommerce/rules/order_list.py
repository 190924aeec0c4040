"""Pages through a journal's orders. No store is asked."""

from itertools import islice

from ecommerce.journal.states import status_of
from ecommerce.model import OrderPage, Result
from ecommerce.rules.context import StepContext
from ecommerce.rules.procedures import Procedure, at_once
from ecommerce.rules.results import NO_TRAIL, result_of
from ecommerce.rules.store_health import StoreHealth
from tiendas.model.values import Status

SLOTS = 2**20  # a cursor is a decision's number times this, plus the orders of it that are done
LOOKED_AT = 2_000  # for one page, as new orders wait meanwhile
DECISION_WEIGHT = 5  # reading a decision costs as much as this many orders


def read_orders(
    context: StepContext, _: StoreHealth, after: int, limit: int, status: Status | None
) -> Procedure[OrderPage]:
    journal, found, room = context.journal, list[Result](), LOOKED_AT
    number, done = divmod(max(after, SLOTS), SLOTS)
    while number <= journal.last_decision and len(found) < limit and room > 0:
        ids = journal.orders_in(number)
        part = list(islice(ids, done, done + (room if status else limit - len(found))))
        states = journal.states(part)
        for order in part:
            if len(found) == limit:
                break
            done += 1
            state = states[order]  # one that was `unavailable` may have a later decision
            if state.decision == number and status in (None, status_of(state)):
                found.append(result_of(state, NO_TRAIL, replayed=False))
        room -= len(part) + DECISION_WEIGHT
        if done >= len(ids):
            number, done = number + 1, 0
    return at_once(OrderPage(found, number * SLOTS + done, number <= journal.last_decision))
