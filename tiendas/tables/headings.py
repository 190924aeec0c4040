"""Which column of a file holds which field, by its usual heading or by `--map`."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from tiendas.model.errors import BadInput

FIELDS = ("order", "product", "quantity", "store", "name", "safety")
REQUIRED = ("product", "quantity")

_FILLER_WORDS = {"de", "del", "en"}


def fold(heading: str) -> str:
    """A heading without what people vary: case, accents, spaces and punctuation."""
    letters = unicodedata.normalize("NFKD", heading).casefold()
    words = re.findall(r"[^\W_]+", re.sub("[\u0300-\u036f]", "", letters))
    return "".join(word for word in words if word not in _FILLER_WORDS) or heading.strip()


Ranks = tuple[frozenset[str], ...]


def _ranks(*lists: str) -> Ranks:
    """Headings from best to worst. Two columns of one rank are a doubt for the user to settle."""
    return tuple(frozenset(map(fold, headings.split(","))) for headings in lists)


_PRODUCT = _ranks(
    "sku, lineitem sku, variant sku, product sku, item sku, seller sku",
    "stock code, product id, product code, item id, item code, item number, item no, id producto,"
    "producto id, id artículo, código producto, código artículo, cod producto, cod artículo",
    "code, código, cod, referencia",
    "product, products, producto, productos, item, article, artículo, artículos, ref, reference",
    "barcode, ean, ean13, upc, gtin, isbn, código barras",
)
_QUANTITY = "quantity, qty, units, cantidad, cant, unidades, uds, ud, unid, piezas"
_ORDER = (
    "order, order id, order no, order number, order ref, order reference, pedido, id pedido,"
    "pedido id, nº pedido, n pedido, nro pedido, núm pedido, número pedido, código pedido,"
    "orden, id orden, nº orden, número orden"
)


@dataclass(frozen=True)
class FileKind:
    """The fields that one kind of file may hold, and their usual headings."""

    noun: str
    headings: Mapping[str, Ranks]
    grouped_by: str  # the field that either every row has, or none


ORDERS = FileKind(
    "an order file",
    {
        "product": _PRODUCT,
        "quantity": _ranks(
            "lineitem quantity, quantity ordered, qty ordered, cantidad pedida", _QUANTITY
        ),
        "order": _ranks(
            _ORDER,
            "invoice, invoice no, invoice number, invoice id, factura, nº factura, número factura",
            "ticket, nº ticket",
        ),
        "cancelled": _ranks("cancelled at, canceled at"),
    },
    grouped_by="order",
)
STOCK = FileKind(
    "a stock file",
    {
        "product": (*_PRODUCT, *_ranks("id")),
        "quantity": _ranks(
            "on hand, on hand (current), quantity on hand, qty on hand, stock on hand",
            f"{_QUANTITY}, stock, stock actual, stock quantity, existencias, existencia, inventory,"
            "inventario, variant inventory qty, count, counted, recuento, conteo, received,"
            "recibido",
            "available, disponible, disponibles",
        ),
        "store": _ranks(
            "store, store id, shop, branch, source code, tienda, id tienda, local, id local,"
            "sucursal",
            "store name, location, warehouse, almacén, depósito",
        ),
        "name": _ranks(
            "name, product name, item name, nombre, nombre producto, nombre artículo",
            "title, título",
            "product, producto, item, artículo",
            "description, descripción",
        ),
        "safety": _ranks("safety, safety stock, stock seguridad, seguridad"),
        "woocommerce": _ranks("in stock?, ¿en inventario?"),
    },
    grouped_by="store",
)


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


@dataclass(frozen=True)
class ColumnFinder:
    """Matches rows of headings against one kind of file and the user's `--map`."""

    kind: FileKind
    mapped: Mapping[str, str]

    def __post_init__(self) -> None:
        for field in self.mapped:
            if field not in self.kind.headings:
                raise BadInput(f"{self.kind.noun} has no {field} field; take it out of --map")
        named = [heading.strip() for heading in self.mapped.values() if heading]
        if len(set(named)) < len(named):
            raise BadInput("--map gives one column to two fields; name a column for each")

    def missing(self, headings: Sequence[str]) -> list[str]:
        """The fields that must have a column and have none."""
        found = self._candidates(headings)
        needed = dict.fromkeys([*REQUIRED, *filter(self.mapped.get, self.mapped)])
        return [field for field in needed if field not in found]

    def find(self, headings: Sequence[str]) -> dict[str, int]:
        """The place of each field that has a column."""
        for field, places in self._candidates(headings).items():
            if len(places) > 1 and field in FIELDS and field != "name":
                first, second = (headings[place].strip() for place in places[:2])
                raise BadInput(
                    f"both {first!r} and {second!r} could be the {field}; "
                    + (
                        "remove one"
                        if first == second
                        else f'choose, as in --map "{field}={first}"'
                    )
                )
        return self.find_first(headings)

    def find_first(self, headings: Sequence[str]) -> dict[str, int]:
        """Like `find`, but takes the first of two columns that could be one field."""
        return {field: places[0] for field, places in self._candidates(headings).items()}

    def explain_missing(self, headings: Sequence[str]) -> str:
        """Why these headings will not do, and what to do about it."""
        missing = self.missing(headings)
        seen = ", ".join(repr(heading[:40]) for heading in headings[:12]) or "nothing"
        among = f"among {seen}{', ...' if len(headings) > 12 else ''}"
        for field in missing:
            if field in self.mapped:
                return f"no column {self.mapped[field]!r} {among}; correct --map {field}"
        options = " ".join(f"--map {field}=HEADING" for field in missing)
        return (
            f"no {' or '.join(missing)} column {among}; "
            f"use the headings product and quantity, or name yours with {options}"
        )

    def _candidates(self, headings: Sequence[str]) -> dict[str, list[int]]:
        free = {place: fold(heading) for place, heading in enumerate(headings)}
        is_shopify = "lineitemsku" in free.values()
        found = {}
        for field in dict.fromkeys([*self.mapped, *self.kind.headings]):
            if field in self.mapped:
                places = _places_named(self.mapped[field], headings, free)
            elif field == "order" and is_shopify:
                places = _best_places(_ranks(_ORDER, "name"), free)
            else:
                places = _best_places(self.kind.headings[field], free)
            if places:
                found[field] = places
                del free[places[0]]
        return found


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
