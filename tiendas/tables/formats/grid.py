"""Rows of cells, as in a CSV file or a sheet: where the headings are, and what lies under them."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from operator import itemgetter

from tiendas.model.errors import BadInput
from tiendas.model.limits import MAX_COLUMNS
from tiendas.tables.headings import ColumnFinder
from tiendas.tables.rows import BATCH_ROWS, Rows

Row = list[str]


def is_blank(row: Row) -> bool:
    return not "".join(row).strip()


def find_heading_row(top: Sequence[Row], finder: ColumnFinder) -> int | None:
    """How many title rows stand above the headings, or None if there are no headings."""
    for place, row in enumerate(top):
        if len(row) <= MAX_COLUMNS and not finder.layout(row).missing:
            return place
    return None


def no_headings(rows: Iterable[Row], finder: ColumnFinder) -> BadInput:
    """The error for a file without usable headings, which quotes the row that came nearest."""
    filled = ([cell for cell in row[:MAX_COLUMNS] if cell.strip()] for row in rows)
    layouts = map(finder.layout, chain([[]], filled))
    nearest = min(layouts, key=lambda each: (len(each.missing), -len(each.headings)))
    return BadInput(finder.explain_missing(nearest))


def grid_batches(rows: Iterator[Row], title_rows: int, finder: ColumnFinder) -> Iterator[Rows]:
    headings = next(islice(rows, title_rows, None))
    layout = finder.layout(headings)
    if layout.fault:
        raise BadInput(f"row {title_rows + 1}: {layout.fault}")
    places = layout.places
    yield Rows((), {field: [] for field in places}, layouts=[layout])

    next_number = title_rows + 2
    while some := list(islice(rows, BATCH_ROWS)):
        numbers = range(next_number, next_number + len(some))
        next_number = numbers.stop
        faults: dict[int, str] = {}
        shifted_ids: dict[int, list[str]] = {}
        kept: Sequence[int] = numbers
        if not _is_regular(some, headings, places.get("quantity", places["product"])):
            given = dict(zip(numbers, some, strict=True))
            kept, some, faults = _tidy(numbers, some, headings)
            if id_place := places.get("order"):  # nothing can shift the first column
                shifted_ids = {
                    place: _within_reach(given[number], id_place, len(headings))
                    for place, number in enumerate(kept)
                    if len(given[number]) != len(headings)
                }
        columns = {field: list(map(itemgetter(place), some)) for field, place in places.items()}
        yield Rows(kept, columns, faults, shifted_ids=shifted_ids)


def _within_reach(row: Row, place: int, width: int) -> Row:
    """Where extra or missing cells may have moved the one that belongs at `place`."""
    extra = len(row) - width
    return row[place + 1 : place + 1 + extra] if extra > 0 else row[max(0, place + extra) : place]


def _is_regular(rows: list[Row], headings: Row, sure_place: int) -> bool:
    """Whether `_tidy` would leave these rows alone, found without a Python step for each."""
    if set(map(len, rows)) != {len(headings)}:
        return False
    cells = {cell.strip() for cell in set(map(itemgetter(sure_place), rows))}
    return cells.isdisjoint(("", headings[sure_place].strip()))


def _tidy(
    numbers: range, rows: list[Row], headings: Row
) -> tuple[list[int], list[Row], dict[int, str]]:
    """Drop empty rows and repeated headings, pad short rows and mark long ones."""
    width = len(headings)
    last_named = max(place for place, heading in enumerate(headings) if heading.strip())
    # Some programs end every row but the headings with a delimiter.
    shortest = min((len(row) for row in rows if not is_blank(row) and row != headings), default=0)
    kept_numbers: list[int] = []
    kept: list[Row] = []
    faults = {}
    for number, row in zip(numbers, rows, strict=True):
        if is_blank(row) or row == headings:
            continue
        # An unquoted 1,200 or 0,5 spills into the next cell, and must not be read as 1 or 0.
        pushed_cells = row[last_named:] if len(row) > shortest else row[last_named + 1 :]
        if len(row) > width and not is_blank(pushed_cells):
            faults[len(kept)] = (
                f"it has more cells than the {width} headings; "
                "remove the extra ones, or quote the cell that holds a separator"
            )
        kept_numbers.append(number)
        kept.append(row + [""] * (width - len(row)))
    return kept_numbers, kept, faults
