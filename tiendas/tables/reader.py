"""The one way in for stock and order files: from a path to batches of rows."""

import re
import stat
from collections.abc import Iterator
from pathlib import Path

from tiendas.model.errors import BadInput
from tiendas.model.limits import MAX_FILE_BYTES, MAX_MISSHAPEN_ROWS, MAX_ROWS, MEGABYTE
from tiendas.tables.account import FileAccount
from tiendas.tables.cells import is_several_skus
from tiendas.tables.formats.delimited import delimited_batches
from tiendas.tables.formats.json_rows import json_batches
from tiendas.tables.headings import ColumnFinder
from tiendas.tables.rows import Rows

_WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_JSON_ENDINGS = (".json", ".jsonl", ".ndjson")
_NOT_TEXT = (
    "it is not a workbook, nor text in UTF-8, Windows-1252 or UTF-16 with a byte-order mark; "
    "save it as CSV UTF-8"
)
_JSON_START = re.compile(r'\s*(\{\s*["}]|\[\s*[]{])')


def read_batches(path: Path, finder: ColumnFinder, account: FileAccount) -> Iterator[Rows]:
    """The rows of a file in any format. Whatever is wrong with it is a BadInput that names it."""
    try:
        rows = misshapen = 0
        for batch in _open(path, finder):
            rows += len(batch.numbers)
            if rows > MAX_ROWS:
                raise BadInput(f"it has more than {MAX_ROWS} rows; split it")
            misshapen += len(batch.faults)
            if misshapen > MAX_MISSHAPEN_ROWS:
                place, why = next(iter(batch.faults.items()))
                raise BadInput(
                    f"over {MAX_MISSHAPEN_ROWS} of its rows have the wrong shape, "
                    f"such as row {batch.numbers[place]}: {why}"
                )
            account.take_in(batch)
            if account.holds_skus:
                _refuse_several_skus(batch, account.export.lists_skus)
            yield batch
    except BadInput as error:
        raise BadInput(f"{path}: {error}") from None


def _refuse_several_skus(batch: Rows, at_any_comma: bool) -> None:
    cells = batch.columns["product"]
    joined = "".join(cells)
    for place, cell in enumerate(cells if "," in joined or ";" in joined else ()):
        if is_several_skus(cell) or (at_any_comma and "," in cell):
            why = f"{cell[:40]!r} is several SKUs with one quantity; give each a row of its own"
            batch.faults.setdefault(place, why)


def _open(path: Path, finder: ColumnFinder) -> Iterator[Rows]:
    data = _read_bytes(path)
    if data.startswith(_WORKBOOK_SIGNATURES):
        from tiendas.tables.formats.workbook import workbook_batches

        return workbook_batches(data, finder)
    text = _decode(data)
    if "\0" in text:
        raise BadInput(_NOT_TEXT)
    if path.suffix.lower() in _JSON_ENDINGS or _JSON_START.match(text):
        return json_batches(text, finder)
    return delimited_batches(text, finder)


def _read_bytes(path: Path) -> bytes:
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise BadInput("it is a folder, a pipe or a device; give the path of a file")
        if status.st_size > MAX_FILE_BYTES:
            raise BadInput(f"it is larger than {MAX_FILE_BYTES // MEGABYTE} MB; split it")
        return path.read_bytes()
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", error)
        raise BadInput(f"cannot be read ({reason}); check the path and its permissions") from None


def _decode(data: bytes) -> str:
    from charset_normalizer import from_bytes

    # Product codes are not prose, so the scoring of how a text looks is turned off. What is left
    # is the byte-order mark, then UTF-8 if every byte fits, then Windows-1252.
    match = from_bytes(
        data,
        cp_isolation=["utf_8", "utf_16", "cp1252"],
        steps=1,
        chunk_size=1,
        threshold=100,
        preemptive_behaviour=False,
    ).best()
    if match is None:
        raise BadInput(_NOT_TEXT)
    return str(match)
