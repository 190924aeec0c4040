"""What stores say of each other's ledgers: how far they have seen them, and what copy they hold."""

from tiendas.model.values import Mark, Number, StoreId, Text, Value
from tiendas.protocol.following import Cursor, Page


class Point(Value, frozen=True):
    """A point in a store's ledger, and the era that the store was in."""

    era: Number
    mark: Mark


class CopyEnd(Value, frozen=True):
    """Where a copy last held all that its store had committed."""

    era: Number
    position: Number
    checksum: Number  # of the entry there, which tells two branches of a ledger apart
    receipts: Number
    at: float  # of that entry, by its store's clock

    @property
    def rank(self) -> tuple[int, int, int]:
        """Of two copies, the one that ranks higher is the further."""
        return self.era, self.position, self.receipts


class Sighting(Value, frozen=True, tag="Sighting"):
    """A store tells another how far its ledger has got. It is answered with `Known`."""

    boot: Number
    point: Point | None = None  # None from a store that is about to start, and only asks
    replaces: Point | None = None  # an earlier boot's point gives way only to one who knows of it
    alone: Point | None = None  # of the last write that it answered without its copy
    hold: bool = False  # whether to follow its ledger, and keep the copy


class Known(Value, frozen=True, tag="Known"):
    """What one store knows of another."""

    boot: Number  # the `Sighting`'s, or at the side door that of the store which answers
    seen: Point | None = None
    alone: Point | None = None
    copy: CopyEnd | None = None
    side_door: Text = ""  # where the network file has it
    released: bool = False  # it was last told not to hold the copy, so any that it has is old


class ReadKnown(Value, frozen=True, tag="ReadKnown"):
    store: StoreId


class ReadCopy(Value, frozen=True, tag="ReadCopy"):
    """A page of the copy that is held of another store."""

    store: StoreId
    after: Cursor = ()


class CopyPart(Value, frozen=True, tag="CopyPart"):
    page: Page | None  # None at the end
    through: Cursor


class CopyState(Value, frozen=True):
    """How a running store stands with its own copy."""

    copied: bool  # its holder is following, and has every write that was answered
    holder: StoreId | None  # or the store that is being asked to hold it
    position: Number  # how far the copy is known to have got
