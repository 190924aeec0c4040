"""What counts as a product id or an order id, and when two of them are the same."""

import re
import unicodedata
from collections.abc import Iterable

from tiendas.model.errors import BadInput
from tiendas.model.limits import MAX_ID_CHARS, MAX_PRODUCT_CHARS

# Control characters could drive a terminal, and lone surrogates cannot be stored.
UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff]")
# What a paste from a web page or a spreadsheet brings along unseen.
_LOOKALIKES = str.maketrans("\xa0\u202f", "  ", "\xad\u200b\u200e\u200f\u2060\ufeff")
_FILE_ORDER = re.compile(r"([^/]+)(?:/([0-9]{1,9}))?#[0-9]+")


def file_rounds(ids: Iterable[str]) -> dict[str, int]:
    """The latest round of each file, among ids such as `orders.json#7` and `orders.json/2#7`."""
    rounds: dict[str, int] = {}
    for found in filter(None, map(_FILE_ORDER.fullmatch, ids)):
        rounds[found[1]] = max(rounds.get(found[1], 1), int(found[2] or 1))
    return rounds


def clean_id(value: object, what: str = "order id", max_chars: int = MAX_ID_CHARS) -> str:
    """An id as text, without its outer spaces. Letter case is kept."""
    if isinstance(value, bool) or not isinstance(value, str | int):
        raise BadInput(f"the {what} must be text or a whole number, not {type(value).__name__}")
    text = str(value).strip()
    if not text:
        raise BadInput(f"the {what} is blank")
    if len(text) > max_chars:
        raise BadInput(f"the {what} {text[:20]!r}... is longer than {max_chars} characters")
    if UNPRINTABLE.search(text):
        raise BadInput(f"the {what} {text!r} has a control character")
    return text


def product_key(value: object) -> str:
    """The one spelling under which a product is stored and sent, whatever its letter case."""
    return clean_id(_folded(clean_id(value, "product")), "product", MAX_PRODUCT_CHARS)


def are_clean_ids(ids: list[str], max_chars: int = MAX_ID_CHARS) -> bool:
    """True only if `clean_id` would change none of them. It is several times faster."""
    text = "".join(ids)
    return (
        all(ids)
        and text.isprintable()  # which leaves the space as the only blank
        and (" " not in text or list(map(str.strip, ids)) == ids)
        and max(map(len, ids), default=0) <= max_chars
    )


def are_product_keys(products: list[str]) -> bool:
    """True only if `product_key` would change none of them."""
    text = "\n".join(products)
    return are_clean_ids(products, MAX_PRODUCT_CHARS) and _folded(text) == text


def _folded(text: str) -> str:
    return unicodedata.normalize("NFC", text.translate(_LOOKALIKES).casefold().upper())


def printable(text: str) -> str:
    """Text that cannot drive a terminal or forge a line of a log."""
    return UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text)
