"""Stock files: opening stock, deliveries and counts, for one store or for many."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from tiendas.model.errors import BadInput
from tiendas.model.limits import MAX_PRODUCTS
from tiendas.model.lines import check_sum
from tiendas.tables.account import FileAccount
from tiendas.tables.cells import (
    TOTAL_LABELS,
    Memo,
    decimal_mark,
    read_id,
    read_level,
    read_name,
    read_product,
    read_units,
)
from tiendas.tables.details import BARCODE_FIELDS, DetailsReader, ProductDetails
from tiendas.tables.exports import usual
from tiendas.tables.exports.stock_tables import NO_SKU
from tiendas.tables.exports.table import BLANK, Columns, Effect, RowRule, verdicts
from tiendas.tables.headings import (
    AT,
    COUNT,
    REQUIRED,
    STOCK,
    ColumnFinder,
    is_among,
    stores_called,
)
from tiendas.tables.reader import read_batches
from tiendas.tables.rows import LISTED_ROWS, Rows, first_few, refuse_rows
from tiendas.tables.stock_columns import StockColumns

_NO_QUANTITIES = RowRule(Effect.NO_STOCK, "", {})
_BLANK_AT_LOCATION = RowRule(Effect.NO_STOCK, "Left out where blank", {"quantity": BLANK})
_NOT_COUNTED = RowRule(Effect.NO_STOCK, "Left as they are, with no new count", {"counted": BLANK})
_TOTAL = "Left out as the total of the rows above"
_TOTAL_WORDS = "|".join(TOTAL_LABELS).lower()
_TOTAL_ROWS = (
    RowRule(Effect.SKIP, _TOTAL, {"family": _TOTAL_WORDS, "name": BLANK}),
    RowRule(Effect.SKIP, _TOTAL, {"store": BLANK, "product": _TOTAL_WORDS}),
)
_HELD = ("committed", "unavailable")
_ELSEWHERE = -1  # stands for the store of an export's location that is no store of the chain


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
    account: FileAccount
    _details: ProductDetails

    @property
    def notes(self) -> list[str]:
        """All that the import has to say, skipped rows included."""
        notes = self.account.notes() + [f"Skipped {row}" for row in self.skipped[:LISTED_ROWS]]
        if len(self.skipped) > LISTED_ROWS:
            notes.append(f"Skipped {len(self.skipped):,} rows in all.")
        return notes

    def as_json(self) -> dict[str, object]:
        account = self.account
        return {
            "platform": account.export.platform or None,
            "columns": account.columns,
            "unused": list(account.unused),
            "notes": self.notes[1:],
        }

    @cached_property
    def details(self) -> ProductDetails:
        for table in self.by_store.values():
            self._details.labels |= {key: key for key in table.quantities} | table.labels
            self._details.names |= table.names
        return self._details


class _Hindsight(NamedTuple):
    """What only the whole file shows, so that it has to be read a second time."""

    decimal_mark: str = ""
    only_location: str = ""  # an export's one location, which has the name of no store
    only_counted: bool = False


def read_stock(
    path: Path,
    *,
    stores: Mapping[int, str],
    columns: Mapping[str, str] | None = None,
    skip_invalid: bool = False,
    is_count: bool = False,
    needs_quantities: bool = True,
) -> StockFile:
    """Read and check a whole file. The rows of a repeated product add up, with a note.

    In a count that has figures typed into a "new" column, the other rows were not counted.
    """
    required = REQUIRED if needs_quantities else ("product",)
    finder = ColumnFinder(COUNT if is_count else STOCK, columns or {}, stores, required)
    tally = _Tally(finder, _Hindsight()).read(path)
    if (hindsight := tally.hindsight()) != _Hindsight():
        tally = _Tally(finder, hindsight).read(path)
    if needs_quantities and tally.elsewhere and not tally.has_met_a_store:
        raise BadInput(
            f"{path}: none of its locations ({first_few(tally.elsewhere, 20)}) is a store "
            f"({_listed(stores)}); give the stores those names in network.toml, or export one "
            "location at a time"
        )
    if tally.has_no_skus():
        raise BadInput(
            f"{path}: none of its products has a SKU; give them SKUs in the shop and export it "
            "again, or name another column of codes with --map product=HEADING"
        )
    bad_rows = [f"row {number}: {why}" for number, why in sorted(tally.bad_rows)]
    if bad_rows and not skip_invalid:
        raise refuse_rows(path, bad_rows[:LISTED_ROWS], len(bad_rows))
    return tally.finish(bad_rows)


class _Tally:
    def __init__(self, finder: ColumnFinder, hindsight: _Hindsight) -> None:
        self.bad_rows: set[tuple[int, str]] = set()
        self.elsewhere: dict[str, None] = {}
        self.has_met_a_store = False
        self._finder = finder
        self._hindsight = hindsight
        self._account = FileAccount(STOCK.plain)
        self._details = DetailsReader(self._account)
        self._by_store: dict[int | None, StockTable] = {}
        self._tracked_elsewhere: set[str] = set()
        self._has_stores = False
        self._has_counts = False
        self._quantity_cells: set[str] = set()
        self._rows_so_far = 0
        self._units_so_far = 0
        self._level = Memo(self._read_level)
        self._safety = Memo(lambda cell: read_units(cell, "safety stock"))
        self._store = Memo(self._find_store)

    def read(self, path: Path) -> "_Tally":
        shaper = StockColumns()
        for batch in read_batches(path, self._finder, self._account):
            for columns in shaper.by_location(batch.columns, self._account.export):
                self._add(batch, columns)
            if any(len(table.quantities) > MAX_PRODUCTS for table in self._by_store.values()):
                raise BadInput(f"{path}: more than {MAX_PRODUCTS} products for one store; split it")
        return self

    def hindsight(self) -> _Hindsight:
        is_alone = len(self.elsewhere) == 1 and not self.has_met_a_store
        return _Hindsight(
            decimal_mark(self._quantity_cells) if self.bad_rows else "",
            next(iter(self.elsewhere)) if is_alone else "",
            self._finder.kind is COUNT and self._has_counts,
        )

    def has_no_skus(self) -> bool:
        has_products = self._rows_so_far or self._details.details.labels or self.bad_rows
        return NO_SKU.note in self._account.remarks and not has_products

    def finish(self, bad_rows: list[str]) -> StockFile:
        if not self._has_stores:
            self._by_store.setdefault(None, StockTable())
        for location in self.elsewhere:
            self._account.remark("Locations that are no store's name were left out", repr(location))
        if location := self._hindsight.only_location:
            self._account.remark("Its one location is no store's name", repr(location))
        tracked = [table.quantities for table in self._by_store.values()]
        details = self._details.finish([self._tracked_elsewhere, *tracked])
        return StockFile(self._by_store, bad_rows, self._account, details)

    def _add(self, batch: Rows, columns: Columns) -> None:
        if self._hindsight.only_location or self._finder.mapped.get("store") == "":
            columns.pop("store", None)
        self._has_stores = "store" in columns
        self._has_counts |= bool("".join(columns.get("counted", ())).strip())
        self._quantity_cells.update(columns.get("quantity", ()))
        rules = verdicts(self._rules(columns), columns)
        has_codes = not columns.keys().isdisjoint(("id", *BARCODE_FIELDS))
        has_held_units = not columns.keys().isdisjoint((*_HELD, "available"))
        blanks = [""] * len(batch.numbers)
        fields = ("product", "quantity", "store", "name", "safety")
        rows = zip(batch.numbers, *(columns.get(f, blanks) for f in fields), strict=True)
        for place, (number, product, quantity, store, name, safety) in enumerate(rows):
            rule = rules.get(place)
            if place in batch.faults:
                self.bad_rows.add((number, batch.faults[place]))
                continue
            if rule and rule.effect is Effect.SKIP:
                self._account.remark(rule.note, read_name(product)[:40] or f"row {number}")
                continue
            try:
                key = read_product(product)
                store_id = self._store[store] if self._has_stores else None
                if store_id == _ELSEWHERE:
                    if not rule:
                        self._tracked_elsewhere.add(key)
                    self._details.add_without_stock(key, columns, place, rule or _NO_QUANTITIES)
                elif rule and not (rule.effect is Effect.OFF_SALE and _is_figure(quantity)):
                    self._details.add_without_stock(key, columns, place, rule)
                    if rule.effect is Effect.NO_STOCK and rule.note:
                        self._account.remark(rule.note, key)
                else:
                    units = self._level[quantity]
                    if rule or units < 0 or has_held_units:
                        units = self._for_sale(key, units, columns, place, rule)
                    if key in TOTAL_LABELS and self._is_sum_so_far(units, store_id, columns):
                        self._account.remark(_TOTAL, f"row {number}")
                        continue
                    self._add_row(number, key, product, units, store_id, name, safety)
                if has_codes:
                    self._details.add_codes(key, columns, place)
            except BadInput as error:
                label = read_name(product)[:40]
                self.bad_rows.add((number, f"{error}{label and f' (product {label})'}"))

    def _rules(self, columns: Columns) -> list[RowRule]:
        rules = [*_TOTAL_ROWS, *self._account.export.rules]
        if self._hindsight.only_counted:
            rules.append(_NOT_COUNTED)
        if _is_by_location(columns):
            rules.append(_BLANK_AT_LOCATION)
        return rules if "quantity" in columns else [*rules, _NO_QUANTITIES]

    def _for_sale(
        self, key: str, units: int, columns: Columns, place: int, rule: RowRule | None
    ) -> int:
        if units < 0:
            self._account.remark("Negative stock was read as 0", key)
        if units <= 0:
            return 0
        if rule:
            self._account.remark(rule.note, key)
            return 0
        held = min(max(self._held(columns, place), 0), units)
        if held:
            note = "Units that are committed or unavailable were left out"
            self._account.remark(note, f"{held} of {key}")
        return units - held

    def _held(self, columns: Columns, place: int) -> int:
        """The units of a row's quantity that are not for sale."""
        if is_among(self._account.columns.get("quantity", ""), usual.FOR_SALE):
            return 0
        cells = {
            name: columns[name][place]
            for name in (*_HELD, "available", "current")
            if name in columns
        }
        if not _is_figure(cells["current"]):  # not stocked, until the count typed beside it
            return 0
        held = [self._level[cells[name]] for name in _HELD if cells.get(name, "").strip()]
        if len(held) < len(_HELD) and "available" in cells:
            return self._level[cells["current"]] - self._level[cells["available"]]
        return sum(held)

    def _add_row(
        self,
        number: int,
        key: str,
        product: str,
        units: int,
        store: int | None,
        name: str,
        safety: str,
    ) -> None:
        self._rows_so_far += 1
        self._units_so_far += units
        safety_units = self._safety[safety] if safety.strip() else None
        table = self._by_store.get(store) or self._by_store.setdefault(store, StockTable())
        if key in table.quantities:
            units = check_sum(key, units + table.quantities[key], what="the rows")
            if safety_units is not None and table.safety.get(key, safety_units) != safety_units:
                raise BadInput("an earlier row gives another safety stock; keep one")
            self._account.remark("Repeated products were added up", f"{key} (row {number})")
        elif (label := product.strip()) != key:
            table.labels[key] = label
        table.quantities[key] = units
        if name and (name := read_name(name)):
            table.names.setdefault(key, name)
        if safety_units is not None:
            table.safety[key] = safety_units

    def _is_sum_so_far(self, units: int, store: int | None, columns: Columns) -> bool:
        """What tells a sheet's total row from a product that is called Total."""
        if _is_by_location(columns):
            return units == sum(self._by_store.get(store, StockTable()).quantities.values())
        return not self._has_stores and self._rows_so_far > 1 and units == self._units_so_far > 0

    def _read_level(self, cell: str) -> int:
        export, heading = self._account.export, self._account.columns.get("quantity")
        units = read_level(cell, ".," if export.has_decimals else self._hindsight.decimal_mark)
        is_level = _is_by_location(self._account.columns) or is_among(heading or "", usual.LEVELS)
        return units if units >= 0 or export.platform or is_level else read_units(cell)

    def _find_store(self, cell: str) -> int:
        stores, headings = self._finder.stores, self._account.columns
        text = read_id(cell, "store")
        if text.isascii() and text.isdigit() and self._may_be_quantities():
            raise BadInput(
                f"the numbers under {headings['store']!r} could be quantities or store ids; "
                f'add --map store= to ignore them, or --map "store={headings["store"]}"'
            )
        is_id = text.isascii() and text.isdigit() and int(text) in stores
        alike = [int(text)] if is_id else stores_called(text, stores)
        if len(alike) == 1:
            self.has_met_a_store = True
            return alike[0]
        if alike:
            raise BadInput(f"more than one store is called {text!r}; use its id")
        if self._account.export.platform:
            self.elsewhere[text] = None
            return _ELSEWHERE
        raise BadInput(
            f"there is no store {text!r}; use an id or a name ({_listed(stores)}), "
            "or ignore the column with --map store="
        )

    def _may_be_quantities(self) -> bool:
        """Whether the store column could be one more place beside the one that `--map` names."""
        headings, mapped = self._account.columns, self._finder.mapped
        return (
            "store" not in mapped
            and "quantity" in mapped
            and is_among(headings.get("store", ""), usual.PLACES)
            and not is_among(mapped["quantity"], STOCK.plain.columns["quantity"])
        )


def _is_by_location(fields: Mapping[str, object]) -> bool:
    return any(AT in name for name in fields)


def _is_figure(cell: str) -> bool:
    return any(map(str.isdigit, cell))


def _listed(stores: Mapping[int, str]) -> str:
    return first_few([f"{store} {name}".strip() for store, name in stores.items()])
