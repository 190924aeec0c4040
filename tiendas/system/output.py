"""What a command prints: JSON Lines for programs, or tables and sentences for people."""

import sys
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from functools import cached_property
from itertools import compress
from typing import TYPE_CHECKING

import msgspec

from tiendas.model.ids import printable
from tiendas.model.lines import in_full

if TYPE_CHECKING:  # rich takes longer to import than a sale takes
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

RICH_ROWS = 500  # rich lays out about a thousand rows a second, so more are printed plain

COLOURS = {
    **dict.fromkeys(("up", "sold", "confirmed", "ok"), "green"),
    **dict.fromkeys(("held", "reserved", "ready"), "cyan"),
    **dict.fromkeys(("cut", "partial", "expired", "cancelled", "out_of_stock"), "yellow"),
    **dict.fromkeys(("insufficient_stock", "no_product", "paused", "warning"), "yellow"),
    **dict.fromkeys(("down", "rejected", "unavailable", "pending", "unknown", "fault"), "red"),
    **dict.fromkeys(("failed", "timeout", "unreachable"), "red"),
    "running": "cyan",
}
_COLOURED_HEADINGS = ("status", "state")

_as_lines = msgspec.json.Encoder().encode_lines

Row = Sequence[object]


def shown(value: object) -> str:
    """A value as a table cell. It stays text, whatever it holds."""
    if type(value) in (int, float):  # most cells of a long report
        return str(value)
    match value:
        case str():
            return printable(str(value))
        case None:
            return ""
        case bool():
            return "yes" if value else ""
        case Mapping():
            return printable(in_full(value))
        case list() | tuple():
            return ", ".join(map(shown, value))
    return printable(str(value))


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def local_time(moment: datetime | None) -> str:
    return f"{moment.astimezone():%Y-%m-%d %H:%M}" if moment else ""


def coloured(word: str) -> "Text":
    from rich.text import Text

    return Text(shown(word), style=COLOURS.get(word, ""))


def make_table(headings: Sequence[str], rows: Sequence[Row], title: str | None = None) -> "Table":
    from rich import box
    from rich.table import Table
    from rich.text import Text

    table = Table(title=title and Text(title), box=box.SIMPLE_HEAD, title_justify="left")
    for column, heading in enumerate(headings):
        numeric = any(type(row[column]) is int for row in rows)
        table.add_column(heading, justify="right" if numeric else "left", overflow="fold")
    for row in rows:
        cells = zip(headings, map(shown, row), strict=True)
        table.add_row(*[coloured(c) if h in _COLOURED_HEADINGS else Text(c) for h, c in cells])
    return table


class Output:
    def __init__(self, as_json: bool) -> None:
        self.as_json = as_json

    @cached_property
    def console(self) -> "Console":
        """For people: standard output, or standard error when that is kept for JSON."""
        from rich.console import Console

        piped = not (sys.stderr if self.as_json else sys.stdout).isatty()
        width = 160 if piped else None
        return Console(stderr=self.as_json, markup=False, highlight=False, emoji=False, width=width)

    def lines(self, values: Iterable[object]) -> None:
        """JSON Lines, if they were asked for."""
        if self.as_json:
            sys.stdout.buffer.write(_as_lines(values))
            sys.stdout.buffer.flush()

    def result(self, value: object, sentence: str) -> None:
        self.lines([value])
        if not self.as_json:
            self.say(sentence)

    def say(self, sentence: str) -> None:
        print(printable(sentence), file=sys.stderr if self.as_json else sys.stdout, flush=True)

    def note(self, sentence: str) -> None:
        """An aside, which never mixes with the answer."""
        print(printable(sentence), file=sys.stderr, flush=True)

    def table(
        self,
        headings: Sequence[str],
        rows: Sequence[Row],
        if_empty: str = "",
        *,
        optional: Sequence[str] = (),
    ) -> None:
        """With --json, each row is an object. People see an `optional` column only if in use."""
        if optional and not self.as_json:
            used = [
                heading not in optional or any(row[column] for row in rows)
                for column, heading in enumerate(headings)
            ]
            headings = list(compress(headings, used))
            rows = [list(compress(row, used)) for row in rows]
        if self.as_json:
            self.lines([dict(zip(headings, row, strict=True)) for row in rows])
        elif not rows:
            self.say(if_empty or "There is nothing to show.")
        elif len(rows) <= RICH_ROWS:
            self.console.print(make_table(headings, rows))
        else:
            cells = [headings, *[list(map(shown, row)) for row in rows]]
            widths = [min(60, max(map(len, column))) for column in zip(*cells, strict=True)]
            sys.stdout.writelines(
                "  ".join(map(str.ljust, r, widths)).rstrip() + "\n" for r in cells
            )
