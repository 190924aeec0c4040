"""One reservation from each state to the next: what may change, and what its shop must hear."""

from ecommerce.model import Event
from killer.simulator.checker.model import Happening, Hold, Shelves, Story
from killer.simulator.checker.names import stock_of
from killer.simulator.world import Promise
from tiendas.model.values import Status

LEAVING = ("picked_up", "shipped")


def flaw_in_change(
    old: Hold | None, new: Hold, story: Story, shelves: Shelves, is_hearsay: bool
) -> tuple[Promise, str] | None:
    if new.status is Status.RESERVED and not (new.ship or story.may_be_collected):
        return Promise.DURABLE, "forgot that it is to ship"
    if old is None or is_hearsay:
        return None
    if _has_lapsed(old, new) and not old.is_timed:
        return Promise.HONEST, "let expire the parcel of"
    if new.lines == old.lines:
        return None
    if new.lines not in story.amendments:
        return Promise.HONEST, "made an amendment that nobody was waiting for to"
    added = stock_of(new.lines) - stock_of(old.lines)
    if any(shelves.free_online(key) < units for key, units in added.items()):
        return Promise.ONE_OWNER, "added units that are not free to"
    return None


def happenings(old: Hold, new: Hold, tracking: str) -> list[Happening]:
    found: list[Happening] = []
    remaining = dict(new.lines - new.handed)
    if (left := dict(new.handed - old.handed)) and new.sequence == old.sequence:
        found.append(("shipped", left, tracking) if new.ship else ("picked_up", left, None))
    if new.short and new.short != old.short:
        found.append(("short", dict(new.short), None))
    if new.ready and not old.ready:
        found.append(("ready", remaining, None))
    if _has_lapsed(old, new):
        found.append(("expired", remaining, None))
    return found


def first_untold(story: Story, events: list[Event]) -> Happening | None:
    """What a store did before it lost its disk may be lost with that."""
    for share in (each for shares in story.whole_attempts for each in shares):
        there: list[Happening] = [
            (it.kind, it.lines, it.tracking) for it in events if it.store == share.store
        ]
        told = iter(there)
        for happening in () if share.lost_its_disk else share.happenings:
            if happening not in told:  # which uses up the events as far as this one
                return happening
    return None


def _has_lapsed(old: Hold, new: Hold) -> bool:
    return new.status in (Status.EXPIRED, Status.PARTIAL) and new.sequence == old.sequence
