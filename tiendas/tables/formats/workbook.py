"""Spreadsheet workbooks. The sheet that is read is the one with the headings."""

import io
import json
import os
import subprocess
import sys
import zipfile
from collections.abc import Iterator
from itertools import chain, islice

from tiendas.model.errors import BadInput
from tiendas.model.limits import (
    MAX_TITLE_ROWS,
    MAX_WORKBOOK_READ_S,
    MAX_WORKBOOK_UNPACKED_BYTES,
    MEGABYTE,
)
from tiendas.tables.formats import workbook_process
from tiendas.tables.formats.grid import Row, find_heading_row, grid_batches, is_blank, no_headings
from tiendas.tables.headings import ColumnFinder
from tiendas.tables.rows import Rows

_UNREADABLE = (
    "the workbook is damaged, has a password, or spreads over too many cells; "
    "save its sheet again as xlsx or CSV"
)


def workbook_batches(data: bytes, finder: ColumnFinder) -> Iterator[Rows]:
    _check_unpacked_size(data)
    sheets = _read_sheets(data)
    tops = {name: list(islice(_rows(sheet), MAX_TITLE_ROWS + 1)) for name, sheet in sheets.items()}
    title_rows = {
        name: place
        for name, top in tops.items()
        if (place := find_heading_row(top, finder)) is not None
    }
    if len(title_rows) > 1:
        raise BadInput(
            f"the sheets {' and '.join(map(repr, title_rows))} each hold products and quantities; "
            "put the rows on one sheet, or hide the other sheets"
        )
    if not title_rows and not all(is_blank(row) for s in sheets.values() for row in _rows(s)):
        raise no_headings(chain.from_iterable(tops.values()), finder)
    for name, place in title_rows.items():
        yield from grid_batches(_rows(sheets[name]), place, finder)


def _check_unpacked_size(data: bytes) -> None:
    if not data.startswith(b"PK"):
        return
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            size = sum(member.file_size for member in archive.infolist())
    except (zipfile.BadZipFile, NotImplementedError, ValueError, OverflowError):
        raise BadInput(_UNREADABLE) from None
    if size > MAX_WORKBOOK_UNPACKED_BYTES:
        raise BadInput(
            f"the workbook unpacks to over {MAX_WORKBOOK_UNPACKED_BYTES // MEGABYTE} MB; "
            "save its sheet as CSV"
        )


def _read_sheets(data: bytes) -> dict[str, list[bytes]]:
    """Each visible sheet as runs of rows, still in JSON, which is far smaller than lists."""
    command = [sys.executable, "-P", "-m", workbook_process.__name__]
    env = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    try:
        output = subprocess.run(
            command,
            input=data,
            env=env,
            capture_output=True,
            timeout=MAX_WORKBOOK_READ_S,
            check=True,
        ).stdout
    except subprocess.SubprocessError:
        raise BadInput(_UNREADABLE) from None
    except OSError as error:
        raise BadInput(f"the workbook reader did not start ({error}); save it as CSV") from None
    sheets: dict[str, list[bytes]] = {}
    for line in output.splitlines():
        name, _, rows = line.partition(b"\t")
        sheets.setdefault(json.loads(name), []).append(rows)
    return sheets


def _rows(sheet: list[bytes]) -> Iterator[Row]:
    return chain.from_iterable(map(json.loads, sheet))
