"""The shapes that stock and orders take in JSON, flattened into rows."""

from collections import Counter
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import chain, islice
from typing import NamedTuple

from tiendas.model.errors import BadInput
from tiendas.tables.cells import NOT_TEXT
from tiendas.tables.formats.json_values import Pairs, Value, entries, is_array
from tiendas.tables.headings import ORDERS, REQUIRED, ColumnFinder, FileLayout, fold
from tiendas.tables.rows import BATCH_ROWS, Rows

_LINES_KEYS = {"lines", "lineas", "items", "lineitems", "products", "productos", "articulos"}

_MAX_RECORD_KEYS = 500

_Cells = dict[str, Value]  # by field; "fault" says what is wrong with the row as a whole
_Row = tuple[int, _Cells]


class _Layout(NamedTuple):
    """Where the fields stand in objects that have certain keys."""

    places: tuple[tuple[str, int], ...] = ()
    lines: int | None = None
    fault: str = ""


def json_batches(text: str, finder: ColumnFinder) -> Iterator[Rows]:
    flattener = _Flattener(finder)
    rows = flattener.rows(text)
    group = finder.kind.grouped_by
    is_grouped = None
    while some := list(islice(rows, BATCH_ROWS)):
        numbers, records = zip(*some, strict=True)
        fields = {*finder.required}.union(*records)
        if is_grouped is None:
            is_grouped = group in fields or bool(finder.mapped.get(group))
        if is_grouped:
            fields.add(group)
        elif group in fields:
            number = next(number for number, cells in some if group in cells)
            raise BadInput(
                f"row {number} names its {group} but the first rows do not; name it in all or none"
            )
        columns = {field: _texts([cells.get(field) for cells in records]) for field in fields}
        faults = {place: why for place, why in enumerate(columns.pop("fault", ())) if why}
        layouts, flattener.layouts = flattener.layouts, []
        yield Rows(numbers, columns, faults, layouts)


def _texts(values: list[Value]) -> list[str]:
    return [value if isinstance(value, str) else _describe(value) for value in values]


def _describe(value: Value) -> str:
    if value is None:
        return ""
    if isinstance(value, bool):
        return f"{NOT_TEXT}{str(value).lower()}"
    return NOT_TEXT + ("a list" if isinstance(value, list) else "an object")


class _Flattener:
    def __init__(self, finder: ColumnFinder) -> None:
        self.layouts: list[FileLayout] = []
        self._finder = finder
        self._layout = lru_cache(maxsize=256)(self._find_layout)

    def rows(self, text: str) -> Iterator[_Row]:
        values = entries(text)
        start = list(islice(values, 2))
        if len(start) == 1 and isinstance(whole := start[0], tuple) and not is_array(text):
            return self._document_rows(whole)
        return self._record_rows(chain(start, values))

    def _document_rows(self, whole: Pairs) -> Iterator[_Row]:
        """One object is a whole stock table, a wrapper around the list, or a single record."""
        keys = tuple(key for key, _ in whole)
        is_stock = self._finder.kind is not ORDERS
        if not whole:
            return iter(())
        if len(keys) <= _MAX_RECORD_KEYS and not self._layout(keys).fault:
            has_other_keys = len(self._layout(keys).places) < len(keys)
            only_numbers = all(isinstance(value, str) and value.isdigit() for _, value in whole)
            if is_stock and has_other_keys and only_numbers:
                raise BadInput(
                    "the object could be one row, or a table of products named like headings; "
                    'write it as a list of rows: [{"product": "A", "quantity": 2}]'
                )
            return self._record_rows([whole])
        lists = [value for _, value in whole if isinstance(value, list)]
        if len(lists) == 1 and all(isinstance(item, tuple) for item in lists[0]):
            # Beside numbers, an empty list is a bad quantity, not an empty file.
            is_wrapper = bool(lists[0]) or len(whole) == 1 or not is_stock
            if is_wrapper:
                return self._record_rows(lists[0])
        return self._stock_rows(whole) if is_stock else self._record_rows([whole])

    def _stock_rows(self, table: Pairs) -> Iterator[_Row]:
        times = Counter(product for product, _ in table)
        for number, (product, value) in enumerate(table, 1):
            cells: _Cells = {"product": product, "quantity": value}
            if isinstance(value, tuple):
                cells = self._cells(((self._finder.mapped.get("product", "sku"), product), *value))
            if times[product] > 1:
                cells["fault"] = f"the key {product[:40]!r} is repeated; keep one"
            yield number, cells

    def _record_rows(self, records: Iterable[Value]) -> Iterator[_Row]:
        for number, record in enumerate(records, 1):
            cells = self._cells(record)
            if "lines" in cells:
                if not cells.get("order"):
                    cells["whole"] = "yes"  # with no id, it is still no part of another order
                for line in self._lines(cells.pop("lines")):
                    yield number, line | cells
            else:
                yield number, cells

    def _lines(self, lines: Value) -> Iterable[_Cells]:
        if lines and isinstance(lines, tuple):
            return ({"product": product, "quantity": units} for product, units in lines)
        if lines and isinstance(lines, list):
            return (
                {field: cells[field] for field in (*REQUIRED, "fault") if field in cells}
                for cells in map(self._cells, lines)
            )
        return [{"fault": 'the order has no lines; give them as in "lines": {"A": 2}'}]

    def _cells(self, record: Value) -> _Cells:
        if not isinstance(record, tuple):
            return {"fault": 'it is not an object such as {"product": "A", "quantity": 2}'}
        places, lines, fault = self._layout(tuple([key for key, _ in record]))
        cells = {field: record[place][1] for field, place in places}
        if lines is not None:
            cells["lines"] = record[lines][1]
        if fault:
            cells["fault"] = fault
        return cells

    def _find_layout(self, keys: tuple[str, ...]) -> _Layout:
        layout = self._finder.layout(keys)
        places = layout.places
        if layout.fault:
            # Without its order id the row could not take the rest of its order down with it.
            return _Layout(tuple(places.items()), fault=layout.fault)
        folded = list(map(fold, keys))
        lines = [place for place, key in enumerate(folded) if key in _LINES_KEYS]
        if self._finder.kind is ORDERS and lines and "quantity" not in places:
            places.pop("product", None)
            if "id" in folded and "order" not in self._finder.mapped:
                places.setdefault("order", folded.index("id"))
            fault = "it has two lists of lines; keep one" if len(lines) > 1 else ""
            self.layouts.append(layout._replace(places=places | {"lines": lines[0]}))
            return _Layout(tuple(places.items()), lines[0], fault)
        if any(field in REQUIRED for field in layout.missing):
            return _Layout(tuple(places.items()), fault=self._finder.explain_missing(layout))
        self.layouts.append(layout)
        return _Layout(tuple(places.items()))
