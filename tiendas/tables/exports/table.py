"""The language that the tables are written in."""

import re
from collections.abc import Iterable, Mapping
from enum import Enum, auto
from typing import NamedTuple

from tiendas.tables.cells import NOT_TEXT

Columns = dict[str, list[str]]
# By field, a pattern that the whole cell must match, in lower case and without its outer spaces.
Condition = Mapping[str, str]

BLANK = ""
FILLED = ".+"
YES = "1|y|yes|true|s|s[ií]|verdadero"
NO = "0|n|no|false|falso"


class Effect(Enum):
    SKIP = auto()  # the row is no product, or no line of its order
    NO_STOCK = auto()  # the row describes a product, and says nothing of its stock
    UNTRACKED = auto()
    ON_PARENT = auto()
    OFF_SALE = auto()  # its units are read as 0
    CLOSED = auto()  # the row's whole order is left out
    DOUBTFUL = auto()  # the order is placed, with a note


class RowRule(NamedTuple):
    effect: Effect
    note: str
    when: Condition


class Export(NamedTuple):
    """In a list of headings, commas part those of one rank, and a semicolon starts a worse rank."""

    platform: str  # empty for a plain file
    holds: str
    # Any one of these tells the export. In each, every list between the + signs needs a column.
    marks: tuple[str, ...]
    columns: Mapping[str, str]
    rules: tuple[RowRule, ...] = ()  # the first that fits a row decides
    # Fields with a column for each location, by the words that come before the location's name.
    by_location: Mapping[str, str] = {}
    not_locations: str = ""
    inherited: tuple[str, ...] = ()  # fields that only the first row of a `family` fills in
    is_variant: Condition = {}  # the rows whose options belong in their names
    has_decimals: bool = False  # so 12.000 is twelve
    lists_skus: bool = False  # so any comma parts two of them

    @property
    def title(self) -> str:
        return f"the {self.platform} {self.holds} export" if self.platform else "a plain file"


def rows_where(condition: Condition, columns: Columns) -> set[int]:
    """The places of the rows that meet a condition. None do if one of its columns is absent."""
    places = set(range(len(columns["product"])))
    for field, pattern in condition.items():
        cells = columns.get(field, ())
        fits = re.compile(pattern, re.DOTALL).fullmatch
        hits = {cell for cell in set(cells) if fits(cell.removeprefix(NOT_TEXT).strip().lower())}
        if not hits:
            return set()
        places = {place for place in places if cells[place] in hits}
    return places


def verdicts(rules: Iterable[RowRule], columns: Columns) -> dict[int, RowRule]:
    """The first rule that fits each row, by the row's place."""
    found: dict[int, RowRule] = {}
    for rule in rules:
        if columns.keys() >= rule.when.keys():
            found = dict.fromkeys(rows_where(rule.when, columns), rule) | found
    return found
