"""What every format is turned into: runs of rows, held as one list of text for each field."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from tiendas.model.errors import BadInput

BATCH_ROWS = 512  # few enough that a batch is freed before the garbage collector visits it
LISTED_ROWS = 20


@dataclass
class Rows:
    numbers: Sequence[int]  # as the user counts rows; the lines of one JSON order share a number
    columns: dict[str, list[str]]
    faults: dict[int, str] = field(default_factory=dict)  # place in the batch -> what is wrong
    headings: Sequence[str] = ()
    # For a row with too many or too few cells, the others that may be its order id; by place.
    shifted_ids: dict[int, list[str]] = field(default_factory=dict)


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


def first_few(items: Sequence[str], count: int) -> str:
    """The start of a list of `count` things, short enough for a note."""
    shown = items[:5]
    return ", ".join(shown) + (f" and {count - len(shown)} more" if count > len(shown) else "")
