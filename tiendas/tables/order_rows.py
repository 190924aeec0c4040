"""The rows of an order file, checked one by one and kept in about 40 bytes each."""

from array import array
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cache
from itertools import chain, compress
from operator import ne

from tiendas.model.errors import BadInput
from tiendas.model.ids import are_clean_ids, clean_id
from tiendas.tables.cells import TOTAL_LABELS, Memo, read_id, read_product, read_units
from tiendas.tables.rows import Rows


class OrderRows:
    """Columns with an item a row. A run is a stretch of neighbouring rows of one order."""

    def __init__(self, max_quantity: int, own_limits: Callable[[], Mapping[str, int]]) -> None:
        self.max_quantity = max_quantity
        self._own_limits = cache(own_limits)
        self.named = False
        self.numbers = array("i")
        self.products: list[str] = []  # equal cells share one string
        self.quantities = array("q")
        self.starts_run = bytearray()
        self.run_hashes = array("q")
        self.faults: dict[int, str] = {}  # by index in the columns
        self.closed: list[int] = []  # rows whose whole order is left out
        self.doubted: dict[str, int] = {}  # order ids, each with a bad row that may be its own
        self._id_above = ""
        self._ids_come_last = False  # the file began with a row that has none
        self._stray_row: int | None = None
        self._run_ids: list[str] = []  # a batch's ids in one string, a line each
        self._last_owner: str | int | None = None
        self._product = Memo(read_product)
        self._quantity = Memo(lambda cell: read_units(cell, least=1, most=max_quantity))

    def add(self, batch: Rows, closed: Iterable[int]) -> None:
        self.named = "order" in batch.columns
        if not batch.numbers:
            return
        first = len(self.numbers)
        ids, products, quantities = self._read_columns(batch) or self._read_rows(batch, first)
        self.numbers.extend(batch.numbers)
        self.products += products
        self.quantities.fromlist(quantities)
        self.closed += [first + place for place in closed]
        self._add_runs(ids, batch.numbers)
        if self.named and (self._stray_row or "" in ids or batch.shifted_ids):
            self._note_doubts(batch, ids, first)
        elif self.named:
            self._id_above = ids[-1]

    def refuse_a_total(self) -> None:
        """A sheet's last row may sum the others, and must not be placed as an order."""
        last = len(self.numbers) - 1
        is_labelled = last > 1 and TOTAL_LABELS & {self._id_above.upper(), self.products[last]}
        if is_labelled and sum(self.quantities) == 2 * self.quantities[last]:
            self.faults[last] = "it looks like the total of the rows above; remove it"

    def limit_for(self, product: str, units: int) -> int:
        """Only a quantity over the chain's limit is worth asking about. Stores check the rest."""
        most = self.max_quantity
        return most if units <= most else self._own_limits().get(product, most)

    def run_ids(self) -> Iterator[str]:
        return chain.from_iterable(lines.split("\n") for lines in self._run_ids)

    def _read_columns(self, batch: Rows) -> tuple[list[str], list[str], list[int]] | None:
        """A batch with nothing wrong in it, read a column at a time because that is faster."""
        if batch.faults:
            return None
        ids = batch.columns.get("order", [])
        try:
            return (
                ids if are_clean_ids(ids) else list(map(clean_id, ids)),
                list(map(self._product.__getitem__, batch.columns["product"])),
                list(map(self._quantity.__getitem__, batch.columns["quantity"])),
            )
        except BadInput:
            return None

    def _read_rows(self, batch: Rows, first: int) -> tuple[list[str], list[str], list[int]]:
        """A batch with bad rows, which keep their order id if they have one."""
        size = len(batch.numbers)
        ids, products, quantities = [""] * size, [""] * size, [0] * size
        for place in range(size):
            try:
                if self.named:
                    ids[place] = read_id(batch.columns["order"][place], "order id")
                products[place] = self._product[batch.columns["product"][place]]
                quantities[place] = self._units(products[place], batch.columns["quantity"][place])
            except BadInput as error:
                self.faults[first + place] = str(error)
        self.faults.update((first + place, why) for place, why in batch.faults.items())
        return ids, products, quantities

    def _units(self, product: str, cell: str) -> int:
        try:
            return self._quantity[cell]
        except BadInput:
            return read_units(
                cell, least=1, most=self.limit_for(product, read_units(cell, least=1))
            )

    def _note_doubts(self, batch: Rows, ids: list[str], first: int) -> None:
        """A bad row may be a line of an order that it does not name, as under a merged cell."""
        wholes = batch.columns.get("whole") or [""] * len(ids)
        for place, (order, number) in enumerate(zip(ids, batch.numbers, strict=True)):
            if first + place in self.faults:
                for cell in batch.shifted_ids.get(place, ()):
                    self.doubted.setdefault(cell.strip(), number)
            if batch.columns["order"][place].strip() or wholes[place]:
                if self._stray_row:
                    self.doubted.setdefault(order, self._stray_row)
                self._id_above, self._stray_row = order, None
            else:
                self.doubted.setdefault(self._id_above, number)
                self._ids_come_last |= first + place == 0
                self._stray_row = number if self._ids_come_last else None

    def _add_runs(self, ids: list[str], numbers: Sequence[int]) -> None:
        # A row without an order id belongs to nobody but its own row number.
        owners: Sequence[str | int] = ids if self.named else numbers
        if self.named and "" in ids:
            owners = [order or number for order, number in zip(ids, numbers, strict=True)]
        starts = bytes(map(ne, owners, chain([self._last_owner], owners)))
        self._last_owner = owners[-1]
        self.starts_run += starts
        if self.named and (new_ids := list(compress(ids, starts))):
            self._run_ids.append("\n".join(new_ids))
            self.run_hashes.fromlist(list(map(hash, new_ids)))
