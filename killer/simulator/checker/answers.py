"""Holds each result that a caller is told against what the stores really did."""

from collections import Counter

from ecommerce.model import Result
from killer.simulator.checker.model import WAITING, Story, StoryPart
from killer.simulator.checker.names import has_alias
from killer.simulator.shop import ShopCall
from tiendas.model.errors import ReasonCode
from tiendas.model.values import Status

UNSOLD = (Status.CANCELLED, Status.EXPIRED, Status.OUT_OF_STOCK)
FINAL = (*UNSOLD, Status.CONFIRMED, Status.PARTIAL)


def flaw_in(result: Result, call: ShopCall, story: Story, in_service: set[int]) -> str | None:
    """Why the result is untrue, if it is. `in_service` are the stores that were never paused."""
    status = result.status
    if status is Status.REJECTED:
        other_lines = any(basket != story.baskets[0] for basket in story.baskets)
        return None if other_lines else "it was only ever placed with these lines"
    if call.what == Status.CANCELLED and status in WAITING:
        return "it was to be cancelled"
    if call.what == Status.CONFIRMED and status in WAITING and not result.reason:
        return "it was to be confirmed, and no reason is given"
    return (
        _flaw_in_goods(result, call, story)
        or _flaw_in_lines(result, call, story)
        or _flaw_in_trail(result, story)
        or _flaw_in_verdict(result, call, story, in_service)
    )


def _owns_up_to_lost_part(result: Result, standing: list[StoryPart]) -> bool:
    """A split that lost a part, with that store's disk and the journal, is short of it."""
    if not (standing and standing[0].was_of_a_whole):
        return False
    kept = sum((share.lines for share in standing), Counter())
    return standing[0].whole - kept <= Counter(result.short)


def _flaw_in_goods(result: Result, call: ShopCall, story: Story) -> str | None:
    status, standing, handed = result.status, story.standing, story.handed
    if status in FINAL and any(share.is_waiting for share in standing):
        return "a store still holds units for it"
    if status in UNSOLD and handed:
        return f"{dict(handed)} was handed over"
    if status is Status.UNAVAILABLE and standing:
        return f"store {standing[0].store} has filled it"
    if status is Status.CONFIRMED and not (standing and handed == standing[0].whole):
        return f"only {dict(handed)} was handed over"
    if status is Status.CONFIRMED and sorted(result.stores) != sorted(s.store for s in standing):
        return "other stores filled it"
    if status is Status.PARTIAL and not Counter() < handed == Counter(result.handed):
        return f"{dict(handed)} was handed over"
    if status in WAITING:
        attempts = [each for each in story.whole_attempts if each[0].store in result.stores]
        if not attempts:
            return None if _owns_up_to_lost_part(result, standing) else "no store kept it"
        closed_at = max(share.closed_at for shares in attempts for share in shares)
        if closed_at < call.at and not result.reason:
            return "it was over before the call"
    return None


def _flaw_in_lines(result: Result, call: ShopCall, story: Story) -> str | None:
    if call.what != "amend" or result.status in (Status.PENDING, Status.UNKNOWN):
        return None
    is_as_asked = result.lines == call.baskets[0]
    if result.amended is None or (result.amended and not is_as_asked):
        return "it is not said whether it was amended"
    if not result.amended and (not result.reason or (is_as_asked and result.status in WAITING)):
        return "no true reason is given for not amending it"
    shares = story.shares.values()
    had = [lines for each in shares for until, lines in each.earlier_lines if until >= call.at]
    if shares and result.lines not in had + [each.whole for each in shares] and result.stores:
        return f"it did not have {result.lines} during the call"
    return None


def _flaw_in_trail(result: Result, story: Story) -> str | None:
    visited, skipped = set(result.visited), set(result.skipped)
    if unasked := visited - story.least_free.keys():
        return f"store {min(unasked)} never saw it"
    if visited & skipped or len(visited) < len(result.visited):
        return "a store is listed twice"
    if (visited | skipped) - story.allowed:
        return "it lists a store that the order ruled out"
    if visited and result.stores and not visited.issuperset(result.stores):
        return "its store is not among the visited"
    return None


def _flaw_in_verdict(
    result: Result, call: ShopCall, story: Story, in_service: set[int]
) -> str | None:
    if result.status is not Status.OUT_OF_STOCK or result.replayed or call.terms is None:
        return None
    if result.reason_code is ReasonCode.DISCONTINUED and any(map(has_alias, story.baskets)):
        return None
    stores = set(call.terms.stores) or in_service
    if result.skipped or not stores <= set(result.visited):
        return "not every store was asked"
    shelves = [story.least_free[store] for store in stores]

    def could_fill(lines: dict[str, int]) -> bool:
        if has_alias(lines):
            return False
        if call.terms and call.terms.split:
            return all(sum(max(0, free[key]) for free in shelves) >= lines[key] for key in lines)
        return any(all(free[key] >= lines[key] for key in lines) for free in shelves)

    asked = zip(call.ids, call.baskets, strict=True)
    if all(could_fill(lines) for order, lines in asked if order == result.order):
        return "the units were there whenever the stores were asked"
    return None
