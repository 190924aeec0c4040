"""CSV and TSV. The delimiter is the one under which the headings can be found."""

import csv
import io
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice

from tiendas.model.errors import BadInput
from tiendas.model.limits import MAX_CELL_CHARS, MAX_TITLE_ROWS
from tiendas.tables.cells import unguard_column, whole_codes
from tiendas.tables.formats.grid import Row, find_heading_row, grid_batches, no_headings
from tiendas.tables.headings import ColumnFinder
from tiendas.tables.rows import Rows

_DELIMITERS = ",;\t|"
_DECLARED_DELIMITER = re.compile(r'"?sep=([^"\r\n ])"?[,;\t]*[\r\n]', re.IGNORECASE)
_NO_CELLS = re.compile(r'(?:sep=)?[\s,;|"]*', re.IGNORECASE)
_LINE_END = re.compile(r"\r\n?|\n")
_SLAB_CHARS = 2**16


def delimited_batches(text: str, finder: ColumnFinder) -> Iterator[Rows]:
    if _NO_CELLS.fullmatch(text):
        return
    csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL_CHARS))
    delimiter, title_rows = _find_layout(text, finder)
    try:
        for batch in grid_batches(_rows(text, delimiter), title_rows, finder):
            batch.columns["product"], batch.mended = whole_codes(batch.columns["product"])
            batch.columns = {name: unguard_column(cells) for name, cells in batch.columns.items()}
            yield batch
    except csv.Error:
        raise _broken_quoting(text, delimiter) from None


def _find_layout(text: str, finder: ColumnFinder) -> tuple[str, int]:
    declared = _DECLARED_DELIMITER.match(text)
    seen: list[Row] = []
    for delimiter in declared[1] if declared else _DELIMITERS:
        top: list[Row] = []
        with suppress(csv.Error):  # quotes look misplaced under the wrong delimiter
            top.extend(islice(_rows(text, delimiter), MAX_TITLE_ROWS + 1))
        title_rows = find_heading_row(top, finder)
        if title_rows is not None:
            return delimiter, title_rows
        seen += top
    raise no_headings(seen, finder)


def _rows(text: str, delimiter: str) -> Iterator[Row]:
    lines = chain.from_iterable(_slabs(text))
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)


def _slabs(text: str) -> Iterator[io.StringIO]:
    """The text in runs of whole lines, because a StringIO takes four bytes a character."""
    start = 0
    while start < len(text):
        line_end = _LINE_END.search(text, start + _SLAB_CHARS)
        end = line_end.end() if line_end else len(text)
        yield io.StringIO(text[start:end], newline="")
        start = end


def _broken_quoting(text: str, delimiter: str) -> BadInput:
    sound_rows = 0
    with suppress(csv.Error):
        for _ in _rows(text, delimiter):
            sound_rows += 1
    return BadInput(
        f"row {sound_rows + 1}: a quoted cell is not closed properly, or a cell is over "
        f'{MAX_CELL_CHARS} characters; close the quote, and write a quote inside a cell as ""'
    )
