"""Errands on the journal's memos, by which the processes of a channel agree on small things."""

from ecommerce.rules.desk import Desk
from ecommerce.rules.errands import Errand, at_once
from ecommerce.rules.roster import Roster


def read_memo(desk: Desk, _: Roster, name: str) -> Errand[str | None]:
    return at_once(desk.journal.memo(name))


def swap_memo(desk: Desk, _: Roster, name: str, old: str | None, new: str) -> Errand[bool]:
    """A compare-and-set. False if another process has changed the memo."""
    desk.journal.lock()
    if unchanged := desk.journal.memo(name) == old:
        desk.journal.set_memo(name, new)
    return at_once(unchanged)
