"""What every format is turned into: runs of rows, held as one list of text for each field."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from tiendas.model.errors import BadInput

if TYPE_CHECKING:  # every store imports this module, and few need the tables
    from tiendas.tables.headings import FileLayout

BATCH_ROWS = 512  # few enough that a batch is freed before the garbage collector visits it
LISTED_ROWS = 20

T = TypeVar("T")


@dataclass
class Rows:
    numbers: Sequence[int]  # as the user counts rows; the lines of one JSON order share a number
    columns: dict[str, list[str]]
    faults: dict[int, str] = field(default_factory=dict)  # place in the batch -> what is wrong
    layouts: Sequence["FileLayout"] = ()  # those that are new in this batch
    # For a row with too many or too few cells, the others that may be its order id; by place.
    shifted_ids: dict[int, list[str]] = field(default_factory=dict)
    mended: Sequence[str] = ()  # product codes that were written as 17.0

    def only(self, places: Sequence[int]) -> "Rows":
        def moved(by_place: dict[int, T]) -> dict[int, T]:
            return {new: by_place[old] for new, old in enumerate(places) if old in by_place}

        columns = {name: [cells[at] for at in places] for name, cells in self.columns.items()}
        numbers = [self.numbers[at] for at in places]
        return Rows(numbers, columns, moved(self.faults), shifted_ids=moved(self.shifted_ids))


class BadRows(BadInput):
    def __init__(self, listing: str) -> None:
        super().__init__(
            f"{listing}\nCorrect the file, or use --skip-invalid to go on with the rest."
        )
        self.listing = listing  # for a command that has no such option


def refuse_rows(path: Path, problems: Sequence[str], count: int) -> BadRows:
    """The error for a file with `count` bad rows, of which `problems` are the first."""
    lines = [f"{path} has {count} bad {'row' if count == 1 else 'rows'}, so nothing was done:"]
    lines += [f"  {problem}" for problem in islice(problems, LISTED_ROWS)]
    if count > LISTED_ROWS:
        lines.append(f"  ... and {count - LISTED_ROWS} more")
    return BadRows("\n".join(lines))


def first_few(items: Collection[str], most: int = 5) -> str:
    """The start of a list, short enough for a note."""
    shown = list(islice(items, most))
    count = len(items)
    return ", ".join(shown) + (f" and {count - len(shown)} more" if count > len(shown) else "")
