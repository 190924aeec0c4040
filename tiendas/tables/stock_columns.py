"""A batch of a stock file, brought to one shape: a row is one product at one location."""

import re
from collections.abc import Iterator

from tiendas.tables.cells import read_name
from tiendas.tables.exports.table import Columns, Export, rows_where
from tiendas.tables.headings import AT

_OPTIONS = ("option1", "option2", "option3")
_NO_OPTION = ("", "default title", "regular")  # what platforms call a product's only variant


class StockColumns:
    def __init__(self) -> None:
        self._first_cells: dict[str, dict[str, str]] = {}  # by field, then by family

    def by_location(self, columns: Columns, export: Export) -> Iterator[Columns]:
        """The batch once, or once for each location that has a column of its own."""
        columns = columns | self._inherited(columns, export)
        if "name" in columns and not columns.keys().isdisjoint(_OPTIONS):
            columns["name"] = _names_with_options(columns, export)
        located: dict[str, Columns] = {}
        for name, cells in columns.items():
            field, at, location = name.partition(AT)
            if at:
                located.setdefault(location, {})[field] = cells
        stocked = {location: its for location, its in located.items() if "quantity" in its}
        for location, its in stocked.items():
            store = {"store": [location] * len(columns["product"])} if location else {}
            yield _with_counts(columns | its | store)
        if not stocked:
            yield _with_counts(columns)

    def _inherited(self, columns: Columns, export: Export) -> Columns:
        filled = {}
        for field in columns.keys() & export.inherited if "family" in columns else ():
            first = self._first_cells.setdefault(field, {})
            rows = list(zip(columns["family"], columns[field], strict=True))
            first.update((family, cell) for family, cell in rows if family and cell.strip())
            filled[field] = [cell.strip() or first.get(family, "") for family, cell in rows]
        return filled


def _with_counts(columns: Columns) -> Columns:
    """What was typed as counted becomes the quantity, and the platform's own figure `current`."""
    if "quantity" not in columns:
        return columns
    current = columns["quantity"]
    typed = zip(columns.get("counted", ()), current, strict=False)
    quantity = [counted.strip() or cell for counted, cell in typed] or current
    return columns | {"quantity": quantity, "current": current}


def _names_with_options(columns: Columns, export: Export) -> list[str]:
    variants = rows_where(export.is_variant, columns)
    options = [columns[field] for field in _OPTIONS if field in columns]
    return [
        _full_name(read_name(name), its) if place in variants else name
        for place, (name, *its) in enumerate(zip(columns["name"], *options, strict=True))
    ]


def _full_name(name: str, options: list[str]) -> str:
    said = _words(name)
    new = [
        option
        for option in map(read_name, options)
        if option.lower() not in _NO_OPTION and _words(option) not in said
    ]
    return f"{name} ({', '.join(new)})" if name and new else name


def _words(text: str) -> str:
    return " {} ".format(" ".join(re.findall(r"[\w']+", text.casefold())))
