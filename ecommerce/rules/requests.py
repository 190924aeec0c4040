"""What a tracker can be asked. A client, or the simulator, hands these to `Tracker.step`."""

from collections.abc import Callable, Mapping
from typing import Any, Generic, NamedTuple, TypeVar

from msgspec import Struct

from ecommerce.model import Availability, Change, EventPage, LevelPage, Result, Terms
from ecommerce.rules.context import Caller, StepContext
from ecommerce.rules.procedures import Procedure
from ecommerce.rules.store_health import Ring, StoreHealth
from tiendas.model.baskets import Baskets
from tiendas.protocol.peers import Address
from tiendas.transport.sealing import Keyring

T = TypeVar("T")
StartProcedure = Callable[[StepContext, StoreHealth], Procedure[T]]


class ChainSettings(NamedTuple):
    ring: Ring
    addresses: Mapping[int, Address]
    keyring: Keyring
    networks: frozenset[int] = frozenset()  # the stores' digests that all this has taken in


class TrackerRequest(Struct, Generic[T], frozen=True):
    """`T` is what its caller is told, unless that is an exception.

    Each order gets one result, and those that settle in the same step come as one list.
    """


Asked = tuple[Caller, TrackerRequest[Any]]


class PlaceOrders(TrackerRequest[list[Result]], frozen=True):
    ids: list[str]
    baskets: Baskets
    terms: Terms


class ChangeOrders(TrackerRequest[list[Result]], frozen=True):
    ids: list[str]
    change: Change
    timeout_s: float


class AmendOrder(TrackerRequest[list[Result]], frozen=True):
    order: str
    lines: dict[str, int]
    timeout_s: float


class LookUpOrders(TrackerRequest[list[Result]], frozen=True):
    ids: list[str]
    timeout_s: float
    reject_unknown: bool = False  # or else an id that was never placed fails the whole request


class ReadAvailability(TrackerRequest[Availability], frozen=True):
    keys: Mapping[str, str]  # of each product, under the spelling that the answer is to use
    max_age_s: float


class ReadView(TrackerRequest[LevelPage], frozen=True):
    after: int
    limit: int
    wait_s: float  # for a change, if there is none yet


class AwaitEvents(TrackerRequest[EventPage], frozen=True):
    after: int
    limit: int
    wait_s: float


class RunProcedure(TrackerRequest[T], frozen=True):
    """For whatever is not one result for each order."""

    start: StartProcedure[T]


class WithdrawOrders(TrackerRequest[None], frozen=True):
    """Drops the caller's orders that have not left for a store."""


class Reconfigure(TrackerRequest[None], frozen=True):
    chain: ChainSettings


class WindDown(TrackerRequest[None], frozen=True):
    """Drops every order that has not left for a store, and gives the rest a moment to finish."""
