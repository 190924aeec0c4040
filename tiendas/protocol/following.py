"""The one way to follow a store: a follower names a topic and a cursor, and the store sends on."""

from typing import Annotated

from msgspec import Meta

from tiendas.model.values import Mark, Name, Number, StoreId, Value
from tiendas.protocol.levels import LevelsPart, WebLevels

HEARTBEAT_S = 1.0
LEASE_S = 10.0  # a follower that is silent for this long is forgotten

# A place in a topic, which only that topic's source understands. The empty one is the start.
Cursor = Annotated[tuple[Number, ...], Meta(max_length=8)]


class EventsOf(Value, frozen=True, tag="EventsOf"):
    """Word that a channel has news, which only its journal may then read."""

    channel: Name


class NewEvents(Value, frozen=True, tag="NewEvents"):
    pass


class LedgerOf(Value, frozen=True, tag="LedgerOf"):
    """A store's ledger and refs as they are stored: its own, or its copy of another's."""

    store: StoreId


class CopyPage(Value, frozen=True, tag="CopyPage"):
    rows: bytes  # compressed


class Parted(Value, frozen=True, tag="Parted"):
    """The cursor is no place in this ledger."""

    doubted_era: Number  # the store knows that it has lost part of the eras before this one


OpenTopic = WebLevels | EventsOf  # those that an ecommerce may follow
Topic = OpenTopic | LedgerOf
Page = LevelsPart | NewEvents | CopyPage | Parted


class Follow(Value, frozen=True, tag="Follow"):
    """Starts or renews a lease, and says how far the follower has got. A new lease starts there."""

    lease: Number
    topic: Topic
    cursor: Cursor


class News(Value, frozen=True, tag="News"):
    """What lies between two cursors. With no page, it is a heartbeat."""

    lease: Number
    after: Cursor
    through: Cursor
    mark: Mark
    page: Page | None = None
    more: bool = False  # the store has more already
    network: Number = 0  # as in a `Reply`
