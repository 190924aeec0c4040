"""Grants. `counter` holds at every store, `counter:2` at one, and `admin` covers them all."""

from collections.abc import Container, Iterable, Sequence
from typing import NamedTuple

from tiendas.model.errors import BadInput, Forbidden

ADMIN = "admin"
COUNTER = "counter"
JOBS = "jobs"
OVERRIDE = "override"
RUNS = "runs"
SCHEDULES = "schedules"
STOCKROOM = "stockroom"
VIEW = "view"
JOB_GRANTS = JOBS, RUNS, SCHEDULES


class GrantKind(NamedTuple):
    allows: str
    by_store: bool


KINDS = {
    ADMIN: GrantKind("everything, with users, invitations and cutting stores off", by_store=False),
    COUNTER: GrantKind("sell, pick, hand over, ship, put back and return", by_store=True),
    OVERRIDE: GrantKind(
        "sell what the books say is not there; returns with no receipt", by_store=True
    ),
    STOCKROOM: GrantKind("receive, count, write off, transfer and edit products", by_store=True),
    VIEW: GrantKind("the chain page, the reports and the metrics", by_store=False),
    JOBS: GrantKind("run jobs and flows, and follow and cancel one's own runs", by_store=True),
    RUNS: GrantKind("read everyone's runs; with jobs, cancel them", by_store=False),
    SCHEDULES: GrantKind("list schedules; with jobs, add and change them", by_store=True),
}


def covers(held: Container[str], grant: str, store: int | None = None) -> bool:
    return ADMIN in held or grant in held or (store is not None and f"{grant}:{store}" in held)


def covers_somewhere(held: Iterable[str], *any_of: str) -> bool:
    return any(each.partition(":")[0] in (ADMIN, *any_of) for each in held)


class Rights:
    """What one user holds. Every check of a permission comes here."""

    def __init__(self, user: str, held: set[str]) -> None:
        self.user = user
        self.held = held  # grants, and groups as @NAME

    def has(self, any_of: Sequence[str], store: int | None = None) -> bool:
        """An empty list asks for nothing."""
        return not any_of or any(covers(self.held, each, store) for each in any_of)

    def require(self, any_of: Sequence[str], to: str = "", store: int | None = None) -> None:
        """`to` names the deed, where the grant alone would not tell what was refused."""
        if not self.has(any_of, store):
            raise self._refusal(any_of, to, store)

    def require_somewhere(self, any_of: Sequence[str]) -> None:
        if not covers_somewhere(self.held, *any_of):
            raise self._refusal(any_of, "", None)

    def _refusal(self, any_of: Sequence[str], to: str, store: int | None) -> Forbidden:
        wanted = " or ".join(any_of)
        lack = f"needs {wanted} to {to}" if to else f"lacks the grant {wanted}"
        where = "" if store is None else f" at store {store}"
        return Forbidden(f"{self.user} {lack}{where}")


def parse_grant(text: str, stores: Container[int]) -> str:
    """A grant as it is stored. One that could never allow anything is refused."""
    name, colon, store = text.strip().lower().partition(":")
    if name not in KINDS:
        raise BadInput(f"there is no grant {name!r}; the grants are {', '.join(KINDS)}")
    if not colon:
        return name
    if not KINDS[name].by_store:
        raise BadInput(f"{name} holds for the whole chain: leave out ':{store}'")
    if not (store.isdecimal() and len(store) < 9 and int(store) in stores):
        raise BadInput(f"network.toml has no store {store!r}; write, say, {name}:0 or just {name}")
    return f"{name}:{int(store)}"
