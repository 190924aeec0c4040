"""Stock files: opening stock, deliveries and counts, for one store or for many."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from tiendas.model.errors import BadInput
from tiendas.model.limits import MAX_PRODUCTS
from tiendas.model.lines import check_sum
from tiendas.tables.cells import TOTAL_LABELS, Memo, read_id, read_name, read_product, read_units
from tiendas.tables.headings import STOCK, fold
from tiendas.tables.reader import read_batches
from tiendas.tables.rows import LISTED_ROWS, Rows, first_few, refuse_rows

_NOT_STOCKED = "not stocked"  # Shopify, for a location that does not carry the product
_NOT_TRACKED = ("", "parent")  # WooCommerce, for a product whose units it does not count


@dataclass
class StockTable:
    """One store's rows, each by product key."""

    quantities: dict[str, int] = field(default_factory=dict)
    labels: dict[str, str] = field(default_factory=dict)  # the file's spelling, if not the key
    names: dict[str, str] = field(default_factory=dict)
    safety: dict[str, int] = field(default_factory=dict)


@dataclass
class StockFile:
    by_store: dict[int | None, StockTable]  # None: the file has no store column
    skipped: list[str]
    notes: list[str]


def read_stock(
    path: Path,
    *,
    stores: Mapping[int, str],
    columns: Mapping[str, str] | None = None,
    skip_invalid: bool = False,
) -> StockFile:
    """Read and check a whole file. The rows of a repeated product add up, with a note."""
    tally = _Tally(stores)
    for batch in read_batches(path, STOCK, columns):
        tally.add(batch)
        if any(len(table.quantities) > MAX_PRODUCTS for table in tally.by_store.values()):
            raise BadInput(f"{path}: more than {MAX_PRODUCTS} products for one store; split it")
    if tally.bad_rows and not skip_invalid:
        raise refuse_rows(path, tally.bad_rows[:LISTED_ROWS], len(tally.bad_rows))
    if not tally.has_stores:
        tally.by_store.setdefault(None, StockTable())
    return StockFile(tally.by_store, tally.bad_rows, tally.notes())


class _Tally:
    def __init__(self, stores: Mapping[int, str]) -> None:
        self.by_store: dict[int | None, StockTable] = {}
        self.bad_rows: list[str] = []
        self.has_stores = False
        self._repeated: list[str] = []
        self._untracked: list[str] = []
        self._totals: list[str] = []
        self._rows_so_far = 0
        self._units_so_far = 0
        self._units = Memo(read_units)
        self._safety = Memo(lambda cell: read_units(cell, "safety stock"))
        self._store = Memo(lambda cell: _find_store(cell, stores))

    def add(self, batch: Rows) -> None:
        self.has_stores = "store" in batch.columns
        is_woocommerce = "woocommerce" in batch.columns
        blanks = [""] * len(batch.numbers)
        fields = ("product", "quantity", "store", "name", "safety")
        rows = zip(batch.numbers, *(batch.columns.get(f, blanks) for f in fields), strict=True)
        for place, (number, product, quantity, store, name, safety) in enumerate(rows):
            word = quantity.strip().lower()
            if place in batch.faults:
                self.bad_rows.append(f"row {number}: {batch.faults[place]}")
            elif is_woocommerce and word in _NOT_TRACKED:
                self._untracked.append(read_name(product) or f"row {number}")
            elif word != _NOT_STOCKED:
                try:
                    self._add_row(number, product, quantity, store, name, safety)
                except BadInput as error:
                    label = read_name(product)[:40]
                    self.bad_rows.append(
                        f"row {number}: {error}" + (label and f" (product {label})")
                    )

    def _add_row(
        self, number: int, product: str, quantity: str, store: str, name: str, safety: str
    ) -> None:
        key = read_product(product)
        units = self._units[quantity]
        if key in TOTAL_LABELS and self._is_sum_so_far(units):
            self._totals.append(f"row {number}")
            return
        self._rows_so_far += 1
        self._units_so_far += units
        safety_units = self._safety[safety] if safety.strip() else None
        store_id = self._store[store] if self.has_stores else None
        table = self.by_store.get(store_id) or self.by_store.setdefault(store_id, StockTable())
        if key in table.quantities:
            units = check_sum(key, units + table.quantities[key], what="the rows")
            if safety_units is not None and table.safety.get(key, safety_units) != safety_units:
                raise BadInput("an earlier row gives another safety stock; keep one")
            self._repeated.append(f"{key} (row {number})")
        elif (label := product.strip()) != key:
            table.labels[key] = label
        table.quantities[key] = units
        if name and (name := read_name(name)):
            table.names.setdefault(key, name)
        if safety_units is not None:
            table.safety[key] = safety_units

    def _is_sum_so_far(self, units: int) -> bool:
        """What tells a sheet's total row from a product that is called Total."""
        return not self.has_stores and self._rows_so_far > 1 and units == self._units_so_far > 0

    def notes(self) -> list[str]:
        lists = {
            "Repeated products were added up": self._repeated,
            "Left out as the total of the rows above": self._totals,
            "Left out because WooCommerce does not track their stock": self._untracked,
        }
        return [
            f"{what}: {first_few(items, len(items))}." for what, items in lists.items() if items
        ]


def _find_store(cell: str, stores: Mapping[int, str]) -> int:
    text = read_id(cell, "store")
    if text.isascii() and text.isdigit() and int(text) in stores:
        return int(text)
    exact = [store for store, name in stores.items() if name.casefold() == text.casefold()]
    alike = exact or [store for store, name in stores.items() if fold(name) == fold(text)]
    if len(alike) == 1:
        return alike[0]
    if alike:
        raise BadInput(f"more than one store is called {text!r}; use its id")
    known = first_few([f"{store} {name}" for store, name in stores.items()], len(stores))
    raise BadInput(
        f"there is no store {text!r}; use an id or a name ({known}), "
        "or ignore the column with --map store="
    )
