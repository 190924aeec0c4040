"""The apostrophe that keeps a CSV cell from running as a formula, and its exact inverse."""

import re

# A spreadsheet set to another delimiter also starts a cell after a semicolon, tab or line break.
_FORMULA = r"(?:\A|(?<=[;\t\r\n])){quote}(?='*[ \"]*[-=+@])"
_BREAK = r"\A{quote}(?='*[\t\r])"
# Shopify guards numeric codes the same way ('0042), so a real apostrophe there is doubled.
_NEEDS_GUARD = re.compile(rf"{_FORMULA}|{_BREAK}|\A(?='+[0-9])".format(quote=""))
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
