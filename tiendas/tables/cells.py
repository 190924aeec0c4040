"""What the text of one cell means: a quantity, a product, an order id or a name."""

import re
from collections.abc import Callable, Collection
from decimal import Decimal
from typing import TypeVar

from tiendas.model.errors import BadInput
from tiendas.model.ids import UNPRINTABLE, clean_id, product_key
from tiendas.model.limits import MAX_PRODUCT_CHARS, MAX_TEXT_CHARS, MAX_UNITS
from tiendas.model.lines import check_units

TOTAL_LABELS = {"TOTAL", "TOTAL:", "TOTALS", "TOTALES", "GRAND TOTAL", "TOTAL GENERAL", "SUMA"}
# Every cell travels as text. One that is neither text nor a number (a date, a list, an error)
# is this mark, which no id may hold, and then a description.
NOT_TEXT = "\0\0"

_TWO_MEANINGS = re.compile(r"[1-9][0-9]{0,2}[.,][0-9]{3}")
_NUMBER = re.compile(
    r"""(?P<sign>[-+\u2212]?)
    (?P<whole>[0-9]* | [1-9][0-9]{0,2} (?P<group>[.,'\u2019\s]) [0-9]{3} (?:(?P=group)[0-9]{3})*)
    (?: (?!(?P=group)) [.,] (?P<fraction>[0-9]*) )?""",
    re.VERBOSE,
)
_EXPONENT = re.compile(r"[0-9](?:\.([0-9]{1,20}))?([eE])\+?([0-9]{1,2})")
_ROUNDED_CODE = re.compile(r"[0-9](?:[.,][0-9]+)?E\+[0-9]{2}")
_CODE_AS_DECIMAL = r"[1-9][0-9]*[.,]0"
_NEGATIVE = re.compile(r"'?[-\u2212]([0-9][0-9.,]*)")
_SURE_DECIMALS = re.compile(r"-?(?:0|[0-9]{4,})([.,])[0-9]{3}")
_SURE_THOUSANDS = re.compile(r"-?[0-9]{1,3}([.,])[0-9]{3}[.,][0-9]+")
_TWO_SKUS = re.compile(r"[^\s,;]+(?: ?[,;] ?[^\s,;]+)+")
_DECIMAL_COMMA = re.compile(r"(?<=[0-9]),(?=[0-9]{1,2}(?![0-9]))")
_BETWEEN_BARCODES = re.compile(r"[,;|/\r\n]|(?<=[0-9]{8}) +(?=[0-9]{8})")

T = TypeVar("T")


class Memo(dict[str, T]):
    """A reading of cells that is worked out once for each distinct cell."""

    def __init__(self, read: Callable[[str], T]) -> None:
        self._read = read

    def __missing__(self, cell: str) -> T:
        value = self[cell] = self._read(cell)
        return value


def read_units(cell: str, what: str = "quantity", least: int = 0, most: int = MAX_UNITS) -> int:
    """A whole number, as people write it. Nothing is rounded and nothing is guessed."""
    _require_text(cell, what)
    text = cell.strip()
    if not text:
        raise BadInput(f"the {what} is blank, and a blank is not zero; fill it in")
    text = _without_exponent(text)
    if _TWO_MEANINGS.fullmatch(text):
        thousands = re.sub("[.,]", "", text)
        decimal = text.replace(",", ".").rstrip("0").rstrip(".")
        raise BadInput(
            f"the {what} {text!r} is ambiguous: it could mean {thousands} or {decimal}; "
            "write it with digits only"
        )
    number = _NUMBER.fullmatch(text) if len(text) <= 40 else None
    if not number or not (number["whole"] or number["fraction"]):
        raise BadInput(f"the {what} {text[:40]!r} is not a plain number; write it with digits only")
    sign = "" if number["sign"] in ("", "+") else "-"
    digits = sign + (re.sub("[^0-9]", "", number["whole"]) or "0")
    quantity = Decimal(f"{digits}.{number['fraction']}") if number["fraction"] else int(digits)
    return check_units(quantity, least, most, what)


def read_level(cell: str, decimal_marks: str) -> int:
    """Like `read_units`, but it may be negative, and 12.000 is 12 under one of `decimal_marks`."""
    text = cell.strip()
    if negative := _NEGATIVE.fullmatch(text):
        try:
            return -read_level(negative[1], decimal_marks)
        except BadInput:
            return -1  # whatever its size, there is nothing to sell
    if _TWO_MEANINGS.fullmatch(text) and text[-4] in decimal_marks:
        text += "0"
    return read_units(text)


def decimal_mark(column: Collection[str]) -> str:
    """The mark in a column's 12.000, if another of its cells, such as 0.000, proves it decimal."""

    def marks(pattern: re.Pattern[str]) -> set[str]:
        return {found[1] for cell in column if (found := pattern.fullmatch(cell.strip()))}

    proved = marks(_SURE_DECIMALS) - marks(_SURE_THOUSANDS)
    return proved.pop() if len(proved) == 1 else ""


def whole_codes(cells: list[str]) -> tuple[list[str], list[str]]:
    """A column with 17 for the 17.0 that programs make of it, and the cells that were so."""
    joined = "\n".join(cells) + "\n"
    if ".0\n" not in joined and ",0\n" not in joined:
        return cells, []
    mended = {cell: cell[:-2] for cell in cells if re.fullmatch(_CODE_AS_DECIMAL, cell)}
    return [mended.get(cell, cell) for cell in cells], list(mended)


def is_several_skus(cell: str) -> bool:
    """As in A-1,A-2, but not PIPE-1,5M, nor words with a comma among them."""
    return bool(_TWO_SKUS.fullmatch(_DECIMAL_COMMA.sub(".", cell.strip())))


def read_barcodes(cell: str) -> list[str]:
    """The codes in a cell, leading zeros and all. Words such as "Does not apply" are none."""
    _require_text(cell, "barcode")
    if re.search(_ROUNDED_CODE.pattern, cell.upper()):
        raise BadInput("a spreadsheet has rounded the barcode")
    if re.fullmatch(_CODE_AS_DECIMAL, cell.strip()):
        cell = cell.strip()[:-2]
    codes = (code.strip(" '") for code in _BETWEEN_BARCODES.split(cell))
    return [
        clean_id(code, "barcode", MAX_PRODUCT_CHARS) for code in codes if re.search("[1-9]", code)
    ]


def read_product(cell: str) -> str:
    """The key of the product that a cell names."""
    _require_text(cell, "product")
    key = product_key(cell)
    if "E+" in key and _ROUNDED_CODE.fullmatch(key):
        raise BadInput(
            f"the product {key} is a long code that a spreadsheet has rounded; "
            "format the column as text and enter the code again"
        )
    return key


def read_id(cell: str, what: str) -> str:
    _require_text(cell, what)
    return clean_id(cell, what)


def read_name(cell: str) -> str:
    """A product name on one line. A name is only shown, so an odd one is tidied, not refused."""
    if cell.startswith(NOT_TEXT):
        return ""
    return UNPRINTABLE.sub(" ", cell).replace("\xa0", " ").strip()[:MAX_TEXT_CHARS]


def _without_exponent(text: str) -> str:
    """Programs write an exact 1e+05, but a spreadsheet's 1.23E+05 may be rounded, so it stays."""
    if match := _EXPONENT.fullmatch(text):
        decimals, letter, power = match.groups("")
        if letter == "e" or len(decimals) >= int(power):
            return f"{Decimal(text).normalize():f}"
    return text


def _require_text(cell: str, what: str) -> None:
    if cell.startswith(NOT_TEXT):
        found = cell.removeprefix(NOT_TEXT)[:40]
        raise BadInput(f"the {what} must be text or a number, not {UNPRINTABLE.sub('?', found)}")


# A spreadsheet set to another delimiter also starts a cell after a semicolon, tab or line break.
_FORMULA = r"(?:\A|(?<=[;\t\r\n])){quote}(?='*[ \"]*[-=+@])"
_BREAK = r"\A{quote}(?='*[\t\r])"
# Shopify guards numeric codes the same way ('0042), so a real apostrophe there is doubled.
_NEEDS_GUARD = re.compile(
    rf"{_FORMULA}|{_BREAK}|\A(?='+[0-9]|{_CODE_AS_DECIMAL}\Z)".format(quote="")
)
_GUARD = re.compile(rf"{_FORMULA}|{_BREAK}|\A'(?='*[0-9])".format(quote="'"))
_TEXT_FORMULA = re.compile(r'="([^"]*)"')


def guard(cell: str) -> str:
    return _NEEDS_GUARD.sub("'", cell)


def unguard(cell: str) -> str:
    """The cell as it was before `guard`. The idiom ="0042" is read as 0042 too."""
    if text_formula := _TEXT_FORMULA.fullmatch(cell):
        return text_formula[1]
    return _GUARD.sub("", cell)


def unguard_column(cells: list[str]) -> list[str]:
    joined = "".join(cells)
    return list(map(unguard, cells)) if "'" in joined or '="' in joined else cells
