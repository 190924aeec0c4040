"""The other names of a run's products. Each shows in its spelling what it must draw on."""

from collections import Counter
from collections.abc import Mapping

BARCODE, NEW_ID, VARIANT = SORTS = "#BARCODE", "#NEW", "#VARIANT"
GIFT_CARD = "#GIFT"


def stock_of(lines: Mapping[str, int]) -> Counter[str]:
    stock = Counter[str]()
    for name, units in lines.items():
        if name != GIFT_CARD:
            stock[name.partition("#")[0]] += units
    return stock


def products_of(lines: Mapping[str, int]) -> Counter[str]:
    products = Counter[str]()
    for name, units in lines.items():
        products[name.removesuffix(BARCODE).removesuffix(NEW_ID)] += units
    return products


def has_alias(lines: Mapping[str, int]) -> bool:
    """If so, a store that has yet to hear of it may say no."""
    return any("#" in name for name in lines)
