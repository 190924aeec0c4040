"""How a store stands, as it tells an operator."""

from tiendas.model.values import Value
from tiendas.protocol.copies import CopyState


class ReadStatus(Value, frozen=True, tag="ReadStatus"):
    pass


class Traffic(Value, frozen=True):
    """What the server knows of a running store. Counts are since it started."""

    cut: bool
    loss: float
    delay_s: float
    network_digest: str
    key_digests: dict[str, list[str]]
    suspects: list[int]
    round_trips_s: dict[int, float]
    delegated: dict[int, int]  # orders, by the store that they went to
    dropped: dict[str, int]
    counts: dict[str, int]
    version: str  # of tiendas
    folder_faults: list[str] = []  # what is wrong with its network file or its users' file


class Doubts(Value, frozen=True):
    """What a loss of data has left for people to see to."""

    uncounted: int | None = None  # products that are off the web. None if no count is awaited
    unknown: int = 0  # reservations
    doubled: dict[str, str] = {}  # open transfers, each with the forgotten one that it repeats


class StoreStatus(Value, frozen=True, tag="StoreStatus"):
    at: float
    position: int
    products: int
    reservations: int
    locked_orders: int
    awaiting: list[str]  # channels that must replay their orders before it takes any again
    unread: list[str]  # channels that may not have read its latest news
    undelivered_notes: int
    memos: dict[str, str]
    traffic: Traffic | None = None  # None when read from a stopped store's file
    doubts: Doubts = Doubts()
    full: str = ""  # of what, if it takes no more reservations
    copy: CopyState | None = None
