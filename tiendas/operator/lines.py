"""Products and quantities as people type them, checked and put under their keys."""

from collections.abc import Iterable, Mapping, Sequence

from tiendas.model.errors import BadInput
from tiendas.model.ids import clean_id, product_key
from tiendas.model.limits import MAX_ORDER_LINES, MAX_UNITS
from tiendas.tables.cells import read_units
from tiendas.tables.stock import StockTable

# Units by product, in any spelling. In pairs a product may be repeated, and then adds up.
Typed = Mapping[str, int] | Iterable[tuple[str, int]]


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


def stock_table(lines: Typed, least: int = 1, most: int = MAX_UNITS) -> StockTable:
    table = StockTable()
    for product, units in lines.items() if isinstance(lines, Mapping) else lines:
        key = product_key(product)
        if type(units) is not int or units < least:
            raise BadInput(f"product {key}: the quantity must be a whole number from {least} up")
        table.quantities[key] = table.quantities.get(key, 0) + units
        if table.quantities[key] > most:
            raise BadInput(f"product {key}: a line holds at most {most:,} units")
        if (label := clean_id(product, "product")) != key:
            table.labels.setdefault(key, label)
    return table


def basket(lines: Typed, most: int = MAX_UNITS) -> dict[str, int]:
    quantities = stock_table(lines, most=most).quantities
    if not 0 < len(quantities) <= MAX_ORDER_LINES:
        raise BadInput(f"name 1 to {MAX_ORDER_LINES:,} products, as in A=2 B=1")
    return quantities
