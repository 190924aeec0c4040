"""What a file says of its products, apart from their stock."""

from collections import defaultdict
from collections.abc import Container, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from tiendas.model.cards import bucket_of
from tiendas.model.errors import BadInput
from tiendas.model.limits import MAX_PRODUCT_CHARS
from tiendas.model.products import MAX_BARCODES_AN_EDIT, ProductEdit
from tiendas.tables.account import FileAccount
from tiendas.tables.cells import read_barcodes, read_name, read_product
from tiendas.tables.exports.table import Columns, Effect, RowRule

BARCODE_FIELDS = ("barcode", "barcode2", "barcode3")
_CLIPPED_UPC_DIGITS = (10, 11)


@dataclass
class ProductDetails:
    """Each by product key, for the whole chain. A product may have these and no stock."""

    labels: dict[str, str] = field(default_factory=dict)  # of every product, as the file spells it
    names: dict[str, str] = field(default_factory=dict)  # with size and colour
    barcodes: dict[str, str] = field(default_factory=dict)  # barcode -> key
    untracked: set[str] = field(default_factory=set)
    parents: dict[str, str] = field(default_factory=dict)  # variant -> the key that it draws on

    def edits(self, booked: Container[str] = ()) -> list[ProductEdit]:
        """For the catalogue. The ids and names of `booked` products reach it with their stock."""
        codes: defaultdict[str, list[str]] = defaultdict(list)
        for code, key in self.barcodes.items():
            if len(code) <= MAX_PRODUCT_CHARS and len(codes[key]) < MAX_BARCODES_AN_EDIT:
                codes[key].append(code)
        keys = [key for key in self.labels if key not in booked or key in codes]
        # Parents come first. Cards are written and spread fastest by bucket.
        keys.sort(key=lambda key: (key in self.parents, bucket_of(key)))
        return [
            ProductEdit(
                self.labels[key],
                name=None if key in booked else self.names.get(key),
                barcodes=tuple(codes.get(key, ())),
                parent=self.parents.get(key),
                untracked=key in self.untracked or None,
            )
            for key in keys
        ]


class DetailsReader:
    """Gathers what only some rows have. Labels and names of stocked rows join it at the end."""

    def __init__(self, account: FileAccount) -> None:
        self.details = ProductDetails()
        self._account = account
        self._shared_barcodes: set[str] = set()
        self._key_by_id: dict[str, str] = {}
        self._parents: dict[str, tuple[str, str]] = {}  # the variant's cell, and the note for it
        self._untracked: dict[str, str] = {}

    def add_codes(self, key: str, columns: Columns, place: int) -> None:
        if "id" in columns:
            self._key_by_id[f"id:{columns['id'][place].strip()}"] = key
        for name in BARCODE_FIELDS:
            if name in columns and (cell := columns[name][place]):
                try:
                    self._add_barcodes(key, read_barcodes(cell))
                except BadInput:
                    self._account.remark(
                        "Barcodes that a spreadsheet has damaged were left out (export the file "
                        "again, and keep that column as text)",
                        f"{read_name(cell)[:40]} of {key}",
                    )

    def add_without_stock(self, key: str, columns: Columns, place: int, rule: RowRule) -> None:
        self.details.labels.setdefault(key, columns["product"][place].strip())
        if "name" in columns and (name := read_name(columns["name"][place])):
            self.details.names.setdefault(key, name)
        if rule.effect is Effect.UNTRACKED:
            self._untracked[key] = rule.note
        elif rule.effect is Effect.ON_PARENT:
            parent = columns["parent"][place].strip() if "parent" in columns else ""
            self._parents[key] = parent, rule.note

    def finish(self, tracked: Sequence[Container[str]]) -> ProductDetails:
        """A product with a quantity at any location is tracked, whatever its other rows say."""
        details, remark = self.details, self._account.remark
        for key, note in self._untracked.items():
            if not any(key in keys for keys in tracked):
                details.untracked.add(key)
                remark(note, key)
        for key, (cell, note) in self._parents.items():
            parent = self._key_by_id.get(cell)
            if not cell.startswith("id:"):
                with suppress(BadInput):
                    parent = read_product(cell)
            if parent and parent != key:
                details.parents[key] = parent
                remark(note, f"{key} on {parent}")
            else:
                remark("No stock was read, as they draw on a parent that has no SKU here", key)
        for code in self._shared_barcodes:
            del details.barcodes[code]
        return details

    def _add_barcodes(self, key: str, codes: list[str]) -> None:
        for code in codes:
            if self.details.barcodes.setdefault(code, key) != key:
                self._shared_barcodes.add(code)
                self._account.remark("Barcodes that several products share were left out", code)
            elif len(code) in _CLIPPED_UPC_DIGITS and code.isdigit():
                note = "Check these barcodes, which may have lost leading zeros in a spreadsheet"
                self._account.remark(note, f"{code} of {key}")
