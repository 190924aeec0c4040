"""Products and their units, as a message lists them."""

from collections.abc import Mapping
from itertools import islice


def in_full(lines: Mapping[str, object]) -> str:
    return ", ".join(f"{product}={units}" for product, units in lines.items())


def in_words(lines: Mapping[str, int], most: int = 8) -> str:
    rest = f" and {len(lines) - most:,} more" if len(lines) > most else ""
    return in_full(dict(islice(lines.items(), most))) + rest
