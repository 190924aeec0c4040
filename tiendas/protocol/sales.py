"""Questions about past sales: one receipt, the latest few, or sums by period."""

from typing import Annotated

from msgspec import Meta

from tiendas.model.values import Draws, Name, Number, Reservation, Value, less, total

MAX_PERIODS = 3_700  # in one report: ten years of days


class FindSale(Value, frozen=True, tag="FindSale"):
    name: Name  # a counter sale's ref or an order's id, in any letter case


class ReadRecentSales(Value, frozen=True, tag="ReadRecentSales"):
    most: Annotated[int, Meta(ge=1, le=200)]


class PastSale(Value, frozen=True):
    name: str
    at: float
    sold: dict[str, int]
    returns: list[tuple[str, dict[str, int]]]  # each with its ref
    reservation: Reservation | None = None  # None for a counter sale
    draws: Draws = {}  # by the keys of `sold`

    def returnable(self, but_for_ref: str | None = None) -> dict[str, int]:
        return less(self.sold, total(*[each for ref, each in self.returns if ref != but_for_ref]))


class PastSales(Value, frozen=True, tag="PastSales"):
    sales: list[PastSale]
    more: bool = False  # the store has yet to index some orders: ask again


class ReadSales(Value, frozen=True, tag="ReadSales"):
    """Sums a stretch of the ledger for each period between two `edges`."""

    edges: Annotated[list[float], Meta(min_length=2, max_length=MAX_PERIODS + 1)]
    after: Number = 0  # the `through` of the page before
    by_shelf: bool = False  # a variant counts as its parent, and the untracked not at all


class PeriodSales(Value, frozen=True):
    counter: dict[str, int]
    web: dict[str, int]
    returned: dict[str, int]  # at this store, wherever they were sold


class SalesPage(Value, frozen=True, tag="SalesPage"):
    periods: dict[int, PeriodSales]
    through: int
    more: bool
    opened_at: float  # when the ledger began
