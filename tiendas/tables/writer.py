"""Tables written as CSV, TSV, JSON, JSON Lines or xlsx, whole or not at all."""

import codecs
import csv
import io
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache, partial
from itertools import chain, islice
from pathlib import Path
from typing import Any, BinaryIO

from tiendas.model.errors import BadInput
from tiendas.system.files import replacing
from tiendas.tables.cells import guard

Cell = str | int | float | bool | None
Rows = Iterable[Sequence[Cell]]

SHEET_ROWS = 1_048_576
SHEET_CELL_CHARS = 32_767
REPEATED_CELLS = 4_096  # most cells of a report are as in the rows above


class _TooLarge(Exception):
    """The table does not fit in a workbook."""


def check_ending(path: Path) -> None:
    """Refuse a path that `write_table` could not write, before the work that fills it."""
    if path.suffix.lower() not in _WRITERS:
        raise BadInput(f"{path}: the ending chooses the format; use one of {', '.join(_WRITERS)}")
    if not os.path.isdir(path.parent):
        raise BadInput(f"{path}: there is no folder {path.parent}; create it or choose another")
    if os.path.exists(path) and not os.path.isfile(path):
        raise BadInput(f"{path} is a folder or a device; give the name of a file")
    if not os.access(path.parent, os.W_OK):
        raise BadInput(f"{path}: the folder {path.parent} cannot be written to; choose another")


def write_table(path: Path, headings: Sequence[str], rows: Rows) -> None:
    """Write a table in the format of the path's ending. An older file stays if this fails."""
    check_ending(path)
    try:
        with replacing(path) as file:
            _WRITERS[path.suffix.lower()](file, headings, rows)
    except _TooLarge as error:
        raise BadInput(f"{path}: {error} at most; write this table as .csv") from None
    except OSError as error:
        raise BadInput(
            f"{path} could not be written ({error.strerror or error}); "
            "check the disk and the folder, or choose another path"
        ) from None


def _write_delimited(delimiter: str, file: BinaryIO, headings: Sequence[str], rows: Rows) -> None:
    from shutil import copyfileobj
    from tempfile import TemporaryFile

    as_cell = lru_cache(REPEATED_CELLS, typed=True)(_delimited_cell)
    left, is_ascii = chain([headings], rows), True
    with TemporaryFile(dir=Path(file.name).parent) as content:
        while some := [list(map(as_cell, row)) for row in islice(left, 1_000)]:
            csv.writer(text := io.StringIO(), delimiter=delimiter).writerows(some)
            data = text.getvalue().encode(errors="replace")
            is_ascii &= data.isascii()
            content.write(data)
        # Excel garbles accents without the mark, while many scripts trip on it.
        file.write(b"" if is_ascii else codecs.BOM_UTF8)
        content.seek(0)
        copyfileobj(content, file)


def _delimited_cell(cell: Cell) -> Cell:
    if isinstance(cell, bool):
        return str(cell).lower()
    return guard(cell) if isinstance(cell, str) else cell


def _json_objects(headings: Sequence[str], rows: Rows) -> Iterator[bytes]:
    from msgspec.json import encode

    return (encode(dict(zip(headings, row, strict=True))) for row in rows)


def _write_json(file: BinaryIO, headings: Sequence[str], rows: Rows) -> None:
    file.write(b"[")
    for place, entry in enumerate(_json_objects(headings, rows)):
        file.write((b",\n" if place else b"\n") + entry)
    file.write(b"\n]\n")


def _write_json_lines(file: BinaryIO, headings: Sequence[str], rows: Rows) -> None:
    file.writelines(entry + b"\n" for entry in _json_objects(headings, rows))


def _write_workbook(file: BinaryIO, headings: Sequence[str], rows: Rows) -> None:
    from tempfile import TemporaryDirectory

    from xlsxwriter import Workbook
    from xlsxwriter.exceptions import FileCreateError

    with TemporaryDirectory() as scratch:
        options = {"constant_memory": True, "tmpdir": scratch}
        try:
            with Workbook(file, options) as workbook:
                sheet = workbook.add_worksheet()
                sheet.freeze_panes(1, 0)
                sheet.set_column(0, max(len(headings) - 1, 0), 16)
                _write_sheet_row(sheet, 0, headings)
                for number, row in enumerate(rows, 1):
                    _write_sheet_row(sheet, number, row)
        except FileCreateError as error:
            raise OSError(str(error)) from None


def _write_sheet_row(sheet: Any, number: int, row: Sequence[Cell]) -> None:
    if number >= SHEET_ROWS:
        raise _TooLarge(f"a sheet holds {SHEET_ROWS} rows")
    for column, cell in enumerate(row):
        if isinstance(cell, bool):
            sheet.write_boolean(number, column, cell)
        elif isinstance(cell, int | float) and abs(cell) < 1e15:
            sheet.write_number(number, column, cell)
        elif cell is not None:
            _write_sheet_text(sheet, number, column, str(cell))


def _write_sheet_text(sheet: Any, number: int, column: int, text: str) -> None:
    if len(text) > SHEET_CELL_CHARS:
        raise _TooLarge(f"a cell holds {SHEET_CELL_CHARS} characters")
    if text.startswith("<r>") and text.endswith("</r>"):
        # XlsxWriter would copy such a string into the sheet as markup; in pieces it is escaped.
        sheet.write_rich_string(number, column, text[0], text[1], text[2:])
    else:
        sheet.write_string(number, column, text)


_WRITERS: dict[str, Callable[[BinaryIO, Sequence[str], Rows], None]] = {
    ".csv": partial(_write_delimited, ","),
    ".tsv": partial(_write_delimited, "\t"),
    ".json": _write_json,
    ".jsonl": _write_json_lines,
    ".ndjson": _write_json_lines,
    ".xlsx": _write_workbook,
}
