"""Products and quantities as people type them at a command."""

from collections.abc import Sequence

from tiendas.model.errors import BadInput
from tiendas.model.ids import clean_id
from tiendas.model.lines import Typed, add_line, as_pairs
from tiendas.tables.cells import read_units
from tiendas.tables.stock import StockTable


def parse_lines(words: Sequence[str]) -> list[tuple[str, int]]:
    """`A 2` or `A=2 B=1`."""
    if len(words) == 2 and "=" not in words[1]:
        words = [f"{words[0]}={words[1]}"]
    return parse_pairs(words)


def parse_pairs(words: Sequence[str]) -> list[tuple[str, int]]:
    """A product may itself hold an equals sign."""
    pairs = []
    for word in words:
        product, equals, quantity = word.rpartition("=")
        if not equals:
            raise BadInput(f"{word!r} has no quantity: write PRODUCT=QTY, as in A=2 B=1")
        try:
            pairs.append((product, read_units(quantity)))
        except BadInput as error:
            raise BadInput(f"product {product[:40]}: {error}") from None
    return pairs


def stock_table(lines: Typed, least: int = 1) -> StockTable:
    """Lines of any number, with the spelling that each product was first given."""
    table = StockTable()
    for product, quantity in as_pairs(lines):
        key = add_line(table.quantities, product, quantity, least)
        if (label := clean_id(product, "product")) != key:
            table.labels.setdefault(key, label)
    return table
