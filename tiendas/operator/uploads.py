"""Sends a delivery or a count to its store. A long one goes in parts, and is booked whole."""

import secrets
import time
from collections.abc import Iterable, Iterator
from typing import TypeVar

from msgspec.structs import replace

from tiendas.model.errors import Facts, NoAnswer
from tiendas.model.records import Stamp
from tiendas.operator.chain import Chain
from tiendas.operator.side_doors import SLOW_ANSWER_S, stamp
from tiendas.protocol import commands
from tiendas.protocol.commands import Adjusted, Count, Receive
from tiendas.stock.bookings import part_ref
from tiendas.stock.ledger import in_parts
from tiendas.stock.refs import digest_of

T = TypeVar("T")

PART_LINES = 2_500  # a sale waits for one part
POLL_S = 0.01


def send(
    chain: Chain, store: int, action: Receive | Count, by: Stamp, by_shelf: Count | None = None
) -> tuple[Adjusted, bool]:
    """The outcome, and whether the ref had been used for this before.

    A count is split as it is `by_shelf`, so that no product is counted in two parts.
    """
    whole = by_shelf or action
    if action.dry_run:
        if is_used(chain, store, by.ref):
            return Adjusted({}), True
        trials = (chain.write(store, each, stamp(), Adjusted)[0] for each in _parts(whole))
        return _joined(trials), False
    parts = -(-len(_lines(whole)) // PART_LINES)
    upload, used = secrets.token_hex(8), is_used(chain, store, by.ref)
    if len(_lines(action)) <= PART_LINES and not used:
        return chain.write(store, action, by, Adjusted)
    try:
        for part in () if used else _parts(whole):
            chain.write(store, commands.Stage(upload, part), stamp(by.author), commands.Done)
        book = commands.Book(upload, max(1, parts), digest_of(action))
        outcome, replayed = chain.write(store, book, by, object)
        if isinstance(outcome, commands.Booking):
            outcome = _joined(_booked_parts(chain, store, outcome))
    except NoAnswer:
        raise NoAnswer(
            f"{chain.title(store)} stopped answering. It books all of this or none: to make sure "
            f"without doing it twice, run it again with --ref {by.ref}",
            facts=Facts(stores=(store,), ref=by.ref),
        ) from None
    assert isinstance(outcome, Adjusted)
    return outcome, replayed


def is_used(chain: Chain, store: int, ref: str) -> bool:
    return chain.read(store, commands.ReadRef(ref), commands.RefUse).used


def _lines(action: Receive | Count) -> dict[str, int]:
    return action.counted if isinstance(action, Count) else action.lines


def _parts(action: Receive | Count) -> Iterator[Receive | Count]:
    whole, began = action.describe, time.monotonic()
    for lines in in_parts(_lines(action), PART_LINES):
        labels, names = _only(lines, whole.labels), _only(lines, whole.names)
        describe = commands.Describe(labels, names, _only(lines, whole.safety))
        if isinstance(action, Receive):
            age_s = None if action.age_s is None else action.age_s + time.monotonic() - began
            yield replace(action, lines=lines, describe=describe, age_s=age_s)
        else:
            since = action.since and replace(action.since, moves=_only(lines, action.since.moves))
            earlier_s = _only(lines, action.earlier_s)
            yield replace(
                action, counted=lines, describe=describe, since=since, earlier_s=earlier_s
            )


def _only(lines: dict[str, int], table: dict[str, T]) -> dict[str, T]:
    return {key: table[key] for key in lines if key in table} if table else {}


def _booked_parts(chain: Chain, store: int, booking: commands.Booking) -> Iterator[Adjusted]:
    for number in range(booking.parts):
        question = commands.ReadRef(part_ref(booking.upload, number))
        give_up_at = time.monotonic() + SLOW_ANSWER_S
        while not (adjusted := chain.read(store, question, commands.RefUse).adjusted):
            if time.monotonic() > give_up_at:
                raise NoAnswer
            time.sleep(POLL_S)
        yield adjusted


def _joined(parts: Iterable[Adjusted]) -> Adjusted:
    whole = Adjusted({}, [], [], [])
    for part in parts:
        whole.levels.update(part.levels)
        whole.superseded.extend(part.superseded)
        whole.short.extend(part.short)
        whole.new.extend(part.new)
    return replace(whole, short=list(dict.fromkeys(whole.short)))
