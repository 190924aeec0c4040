"""What a journal stores. New fields go last, with a default, so that stored values still open."""

from msgspec import Struct

from tiendas.model.baskets import Baskets
from tiendas.model.errors import ReasonCode
from tiendas.model.tenure import Loss
from tiendas.model.values import (
    PLAIN_PICKUP,
    Amendment,
    Draws,
    Handling,
    Mark,
    Status,
    Token,
    draws_for,
)


class Part(Struct, array_like=True, gc=False):
    """What one store was asked to keep for an order, and what it last said of that."""

    store: int
    token: Token
    place: int
    lines: dict[str, int]
    status: Status = Status.PENDING
    sequence: int = 0  # of the last wish that the store carried out
    version: tuple[int, int] = (0, 0)  # the generation and ledger position of the last report
    expires_at: float = 0.0
    handed: dict[str, int] = {}
    short: dict[str, int] = {}
    ready: bool = False
    tracking: str = ""
    amendment: Amendment | None = None
    draws: Draws = {}  # for a store that loses its disk, and with it the catalogue


class OrderState(Struct, array_like=True, gc=False):
    """One order, whole. It gets a row of its own once it differs from the rest of its decision."""

    order: str
    lines: dict[str, int]
    decision: int
    slot: int
    wish: Status
    hold_s: float
    parts: list[Part]
    verdict: Status = Status.UNAVAILABLE  # of an order with no parts
    reason: str = ""
    sequence: int = 1  # raised whenever the parts are to be asked for something new
    plan: int = 0  # names a split
    formed: bool = False  # every part of the split was kept
    promoted: bool = False  # so its parts were allowed past `held`
    reason_code: ReasonCode = ReasonCode.UNSPECIFIED  # the first release stored none
    handling: Handling = PLAIN_PICKUP
    new_lines: dict[str, int] | None = None  # what the latest amendment asked for
    amending: bool = False  # and the store has yet to answer that

    def was_placed_with(self, lines: dict[str, int]) -> bool:
        """An amended order answers to its first lines as well as to its present ones."""
        return lines == self.lines or any(
            part.amendment and part.amendment.first == lines for part in self.parts
        )


class Decision(Struct, frozen=True, array_like=True, gc=False):
    """Orders that were decided together, as columns. It never changes once written."""

    at: float
    baskets: Baskets
    wish: Status
    hold_s: float
    store: int | None = None  # None for a verdict, or for a split
    token: Token = (0, 0)
    places: list[int] | None = None
    verdict: Status = Status.UNAVAILABLE
    reason: str = ""
    reason_code: ReasonCode = ReasonCode.UNSPECIFIED
    handling: Handling = PLAIN_PICKUP
    draws: Draws = {}

    def state(self, order: str, number: int, slot: int, *, pending: bool) -> OrderState:
        lines, parts = self.baskets[slot], []
        if self.store is not None:
            part = Part(self.store, self.token, self.places[slot] if self.places else slot, lines)
            part.draws = draws_for(lines, self.draws)
            if not pending:
                part.status, part.sequence, part.expires_at = self.wish, 1, self.at + self.hold_s
                part.handed = lines if self.wish is Status.CONFIRMED else {}
            parts.append(part)
        wanted = self.wish, self.hold_s
        return OrderState(
            order,
            lines,
            number,
            slot,
            *wanted,
            parts,
            self.verdict,
            self.reason,
            reason_code=self.reason_code,
            handling=self.handling,
        )


class Standing(Struct, array_like=True, gc=False):
    """What a journal knows of one store."""

    generation: int = 0  # goes up with each loss, at either end
    mark: Mark | None = None  # the furthest point of its ledger that the journal relies on
    cursor: int = 0  # how far its feed has been read
    unused: int = 0  # format 1 stored a position here
    loss: int = 0  # the latest of the store's losses that the journal has heard of
    replaying: bool = False  # and it has yet to tell the store all that it knows
    complete: bool = False  # the store lost nothing but web orders
    unsettled: int = 0  # the first decision that the last replay left open, if any

    def has_missed(self, losses: list[Loss]) -> bool:
        return bool(losses) and losses[-1].id != self.loss
