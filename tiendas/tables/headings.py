"""Which export a file is, and which column holds which field, by its heading or by `--map`."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple

from tiendas.model.errors import BadInput
from tiendas.tables.exports import usual
from tiendas.tables.exports.order_tables import ORDER_EXPORTS, PLAIN_ORDERS
from tiendas.tables.exports.stock_tables import PLAIN_COUNT, PLAIN_STOCK, STOCK_EXPORTS
from tiendas.tables.exports.table import Effect, Export, RowRule

FIELDS = ("order", "product", "quantity", "store", "name", "safety", "barcode", "status")
REQUIRED = ("product", "quantity")
AT = "@"  # a field with a column for each location is called FIELD@LOCATION

_NEVER_GUESSED = ("order", "product", "quantity", "store", "safety")
_ADJUST_QUANTITY = ("counted", "committed", "unavailable", "available")
_FILLER_WORDS = {"de", "del", "en"}
_WORD = re.compile(r"[^\W_]+")
_LISTED_HEADINGS = 300

Ranks = tuple[frozenset[str], ...]


def fold(heading: str) -> str:
    """A heading without what people vary: case, accents, spaces and punctuation."""
    letters = unicodedata.normalize("NFKD", heading).casefold()
    words = _WORD.findall(re.sub("[\u0300-\u036f]", "", letters))
    # The first word stays, as "En inventario" is a yes or no beside "Inventario".
    kept = words[:1] + [word for word in words[1:] if word not in _FILLER_WORDS]
    return "".join(kept) or heading.strip()


def is_among(heading: str, headings: str) -> bool:
    return any(fold(heading) in rank for rank in _ranks(headings))


def stores_called(text: str, stores: Mapping[int, str]) -> list[int]:
    """The stores of this name, or else the one that is written as in "Store 3"."""
    folded = fold(text)
    return (
        [store for store, name in stores.items() if name and name.casefold() == text.casefold()]
        or [store for store, name in stores.items() if name and fold(name) == folded]
        or [store for store in stores if folded in (f"store{store}", f"tienda{store}")]
    )


@cache
def _ranks(headings: str) -> Ranks:
    """Headings from best to worst. Two columns of one rank are a doubt for the user to settle."""
    return tuple(frozenset(map(fold, rank.split(","))) for rank in headings.split(";"))


class FileKind(NamedTuple):
    noun: str
    plain: Export
    exports: tuple[Export, ...]
    grouped_by: str  # the field that either every row has, or none


ORDERS = FileKind("an order file", PLAIN_ORDERS, ORDER_EXPORTS, grouped_by="order")
STOCK = FileKind("a stock file", PLAIN_STOCK, STOCK_EXPORTS, grouped_by="store")
COUNT = STOCK._replace(plain=PLAIN_COUNT)


def parse_map(pairs: Sequence[str]) -> dict[str, str]:
    """Field to heading, from `--map` values. An empty heading turns an optional field off."""
    columns: dict[str, str] = {}
    for text in pairs:
        # A heading may hold a comma, so only one that is followed by `word=` starts a new pair.
        for pair in re.split(r",(?=\s*\w+\s*=)", text):
            field, equals, heading = (part.strip() for part in pair.partition("="))
            field = field.lower()
            if not equals or field not in FIELDS:
                raise BadInput(
                    f"--map {pair!r}: write FIELD=HEADING, with one of {', '.join(FIELDS)}"
                )
            if not heading and field in REQUIRED:
                raise BadInput(f"--map {pair!r}: name the {field} column after the = sign")
            if columns.setdefault(field, heading) != heading:
                raise BadInput(f"--map names two columns for {field}; keep one")
    return columns


class FileLayout(NamedTuple):
    """How a row of headings is read."""

    export: Export
    headings: Sequence[str]
    places: dict[str, int]  # by field; of two columns that could be one field, the first
    missing: list[str]  # the fields that must have a column and have none
    fault: str  # what else the user has to settle


@dataclass(frozen=True)
class ColumnFinder:
    """Matches rows of headings against one kind of file and the user's `--map`."""

    kind: FileKind
    mapped: Mapping[str, str]
    stores: Mapping[int, str] = field(default_factory=dict)
    required: tuple[str, ...] = REQUIRED

    def __post_init__(self) -> None:
        for name in self.mapped:
            if name not in self.kind.plain.columns and name != "status":
                raise BadInput(f"{self.kind.noun} has no {name} field; take it out of --map")
        named = [heading.strip() for heading in self.mapped.values() if heading]
        if len(set(named)) < len(named):
            raise BadInput("--map gives one column to two fields; name a column for each")

    def layout(self, headings: Sequence[str]) -> FileLayout:
        folded = dict(enumerate(map(fold, headings)))
        export = self._own(_recognise(self.kind, folded) or self.kind.plain)
        found = self._candidates(export, headings, folded)
        present = {name.partition(AT)[0] for name in found}
        needed = dict.fromkeys([*self.required, *filter(self.mapped.get, self.mapped)])
        missing = [name for name in needed if name not in present]
        fault = self._of_the_other_kind(export, folded) or _doubt(found, headings)
        places = {name: places[0] for name, places in found.items()}
        return FileLayout(export, headings, places, missing, fault)

    def explain_missing(self, layout: FileLayout) -> str:
        """Why these headings will not do, and what to do about it."""
        export, headings, _, missing, _ = layout
        if wrong_kind := self._of_the_other_kind(export, dict(enumerate(map(fold, headings)))):
            return wrong_kind
        seen = ", ".join(repr(heading[:40]) for heading in headings[:_LISTED_HEADINGS]) or "nothing"
        among = f"among {seen}{', ...' if len(headings) > _LISTED_HEADINGS else ''}"
        for name in missing:
            if name in self.mapped:
                return f"no column {self.mapped[name]!r} {among}; correct --map {name}"
        options = " ".join(f"--map {name}=HEADING" for name in missing)
        lack = f"no {' or '.join(missing)} column {among}"
        if export.platform:
            return (
                f"it is {export.title}, with {lack}; "
                f"export it again with SKUs and quantities, or name the column with {options}"
            )
        return f"{lack}; use the headings product and quantity, or name yours with {options}"

    def _own(self, export: Export) -> Export:
        """The table as `--map` leaves it."""
        columns, rules, by_location = dict(export.columns), export.rules, export.by_location
        if "quantity" in self.mapped:  # which is then read as it stands
            columns = {name: it for name, it in columns.items() if name not in _ADJUST_QUANTITY}
            by_location = {}
        if "barcode" in self.mapped:
            columns = {name: it for name, it in columns.items() if not name.startswith("barcode")}
        if self.mapped.get("status") == "":
            rules = tuple(rule for rule in rules if not _is_about_status(rule))
        return export._replace(columns=columns, rules=rules, by_location=by_location)

    def _of_the_other_kind(self, export: Export, folded: Mapping[int, str]) -> str:
        if export.platform or "quantity" in self.mapped:
            return ""
        other = _recognise(STOCK if self.kind is ORDERS else ORDERS, folded)
        if other is None:
            return ""
        return (
            f"it is {other.title}, not {self.kind.noun}; "
            "to read it all the same, add --map quantity=HEADING"
        )

    def _candidates(
        self, export: Export, headings: Sequence[str], folded: Mapping[int, str]
    ) -> dict[str, list[int]]:
        free = dict(folded)
        found = {}
        for name in dict.fromkeys([*self.mapped, *export.columns]):
            if name in self.mapped:
                places = _places_named(self.mapped[name], headings, free)
            else:
                among = free
                if name == "quantity":
                    among = {at: it for at, it in free.items() if not _is_yes_or_no(headings[at])}
                places = _best_places(_ranks(export.columns[name]), among)
            if places:
                found[name] = places
                del free[places[0]]
        if "quantity" in found or "product" not in found:
            return found
        # With no column of quantities, one called Warehouse holds that place's units.
        unclaimed = [*free, *([] if "store" in self.mapped else found.get("store", []))]
        located = _by_location(export, {at: headings[at] for at in sorted(set(unclaimed))})
        if not export.platform:
            located = {
                name: places
                for name, places in located.items()
                if stores_called(name.partition(AT)[2], self.stores)
            }
        if located:
            found.pop("store", None)
        return found | located


def _is_about_status(rule: RowRule) -> bool:
    return rule.effect in (Effect.OFF_SALE, Effect.CLOSED) or "line_status" in rule.when


def _recognise(kind: FileKind, folded: Mapping[int, str]) -> Export | None:
    headings = set(folded.values())
    for export in kind.exports:
        for mark in export.marks:
            if all(headings & _ranks(one_of)[0] for one_of in mark.split("+")):
                return export
    return None


def _by_location(export: Export, headings: Mapping[int, str]) -> dict[str, list[int]]:
    found: dict[str, list[int]] = {}
    for place, heading in headings.items():
        if is_among(heading, export.not_locations) or _is_yes_or_no(heading):
            continue
        words = list(_WORD.finditer(heading))
        for name, starts in export.by_location.items():
            for start in starts.split(","):
                size = len(start.split())
                end = words[size - 1].end() if 0 < size <= len(words) else 0
                if fold(heading[:end]) == fold(start):
                    location = heading[end:].strip(" _:-[]").replace("_", " ")
                    found.setdefault(f"{name}{AT}{location}", []).append(place)
    return found


def _doubt(found: Mapping[str, list[int]], headings: Sequence[str]) -> str:
    for name, places in found.items():
        first, *others = (headings[place].strip() for place in places[:2])
        if others and (AT in name or name in _NEVER_GUESSED):
            name = name.partition(AT)[0]
            how = "remove one" if first == others[0] else f"choose one with --map {name}=HEADING"
            return f"both {first!r} and {others[0]!r} could be the {name}; {how}"
        if name == "quantity" and _is_yes_or_no(first):
            return f"{first!r} holds a yes or no, not a quantity; correct --map quantity"
    return ""


def _is_yes_or_no(heading: str) -> bool:
    return heading.rstrip().endswith("?") or is_among(heading, usual.YES_OR_NO)


def _places_named(wanted: str, headings: Sequence[str], free: Mapping[int, str]) -> list[int]:
    if not wanted:
        return []
    exact = [place for place in free if headings[place].strip() == wanted.strip()]
    return exact or _best_places((frozenset([fold(wanted)]),), free)


def _best_places(ranks: Ranks, free: Mapping[int, str]) -> list[int]:
    for rank in ranks:
        if places := [place for place, heading in free.items() if heading in rank]:
            return places
    return []
