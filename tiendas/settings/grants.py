"""Grants. `counter` holds at every store, `counter:2` at one, and `admin` covers them all."""

from collections.abc import Container, Iterable
from typing import NamedTuple

from tiendas.model.errors import BadInput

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
    ADMIN: GrantKind("everything, with cutting and restoring stores", by_store=False),
    COUNTER: GrantKind("sell, pick, hand over, put back and return", by_store=True),
    OVERRIDE: GrantKind("sell what the books say is not there", by_store=True),
    STOCKROOM: GrantKind("receive and count", by_store=True),
    VIEW: GrantKind("the chain page and the metrics", by_store=False),
    JOBS: GrantKind("run jobs and flows, and follow and cancel one's own runs", by_store=True),
    RUNS: GrantKind("read everyone's runs; with jobs, cancel them", by_store=False),
    SCHEDULES: GrantKind("list schedules; with jobs, add and change them", by_store=True),
}


def covers(held: Container[str], grant: str, store: int | None = None) -> bool:
    return ADMIN in held or grant in held or (store is not None and f"{grant}:{store}" in held)


def covers_somewhere(held: Iterable[str], *any_of: str) -> bool:
    return any(each.partition(":")[0] in (ADMIN, *any_of) for each in held)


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
