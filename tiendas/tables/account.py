"""What an import says of itself: the platform it saw, the columns it used, what it left out."""

from tiendas.model.ids import printable
from tiendas.tables.exports import usual
from tiendas.tables.exports.table import Export
from tiendas.tables.headings import FIELDS, fold
from tiendas.tables.rows import Rows, first_few

_LISTED_COLUMNS = 40
_MAX_UNUSED = 1_000  # each row of a JSON file may bring keys of its own


class FileAccount:
    def __init__(self, plain: Export) -> None:
        self.export = plain
        self.columns: dict[str, str] = {}  # the heading of each field
        self.unused: dict[str, None] = {}
        self.holds_skus = False
        self.remarks: dict[str, dict[str, None]] = {}  # each with the things that it is about

    def take_in(self, batch: Rows) -> None:
        for layout in batch.layouts:
            if not self.columns:
                self.export = layout.export
            for field, place in layout.places.items():
                self.columns.setdefault(field, layout.headings[place].strip())
            if len(self.unused) < _MAX_UNUSED:
                self.unused |= dict.fromkeys(filter(None, map(str.strip, layout.headings)))
            for heading in self.columns.values():
                self.unused.pop(heading, None)
            product = fold(self.columns.get("product", ""))
            self.holds_skus = any(word in product for word in usual.SKU_WORDS)
        for code in batch.mended:
            self.remark("Read as whole numbers, without the decimal that a program added", code)

    def remark(self, what: str, about: str) -> None:
        self.remarks.setdefault(what, {})[about] = None

    def notes(self) -> list[str]:
        used = {
            f"{heading[:60]!r} as the {field}" if field in FIELDS else repr(heading[:60]): None
            for field, heading in self.columns.items()
        }
        told = f"Read as {self.export.title}"
        told += f", using {first_few(used, _LISTED_COLUMNS)}." if used else "."
        if self.unused:
            told += f" Not used: {first_few([repr(heading[:40]) for heading in self.unused])}."
        remarks = [f"{what}: {first_few(about)}." for what, about in self.remarks.items()]
        return [printable(note) for note in (told, *remarks)]
