"""The child process that turns a workbook on standard input into rows of text.

Calamine aborts when it cannot allocate, and one stray cell in a far corner makes it ask for
hundreds of gigabytes. Here that costs only this process. Each line of output is a sheet's name
and a run of its rows, both in JSON, with a tab between them.
"""

import io
import json
import sys
from contextlib import suppress

from tiendas.model.limits import MAX_WORKBOOK_MEMORY_BYTES
from tiendas.tables.cells import NOT_TEXT
from tiendas.tables.rows import BATCH_ROWS

_EXACT_BELOW = 1e15  # a spreadsheet keeps 15 digits of a number


def cell_text(cell: object) -> str:
    if isinstance(cell, str):
        return cell
    if isinstance(cell, bool):
        return f"{NOT_TEXT}{str(cell).lower()}"
    if isinstance(cell, int | float):
        return f"{cell:.15g}" if abs(cell) < _EXACT_BELOW else f"{cell:.14E}"
    if error := getattr(cell, "value", None):
        return f"{NOT_TEXT}the error {error}"
    return f"{NOT_TEXT}the date or time {cell}"


def convert(data: bytes) -> bytearray:
    from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    workbook = CalamineWorkbook.from_filelike(io.BytesIO(data))
    output = bytearray()  # held whole, so that the memory limit bounds what the parent gets
    for sheet in workbook.sheets_metadata:
        if sheet.typ != SheetTypeEnum.WorkSheet or sheet.visible != SheetVisibleEnum.Visible:
            continue
        rows = workbook.get_sheet_by_name(sheet.name).to_python(
            skip_empty_area=False, preserve_errors=True
        )
        for start in range(0, len(rows), BATCH_ROWS):
            texts = [list(map(cell_text, row)) for row in rows[start : start + BATCH_ROWS]]
            output += f"{json.dumps(sheet.name)}\t{json.dumps(texts)}\n".encode()
    return output


def limit_memory() -> None:
    if sys.platform != "win32":
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        with suppress(ValueError, OSError):  # a lower limit is in force, or the system has none
            resource.setrlimit(resource.RLIMIT_AS, (MAX_WORKBOOK_MEMORY_BYTES,) * 2)


if __name__ == "__main__":
    limit_memory()
    sys.stdout.buffer.write(convert(sys.stdin.buffer.read()))
