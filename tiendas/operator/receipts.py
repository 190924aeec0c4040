"""Past sales as a clerk looks them up: by the receipt, or among the latest."""

from datetime import UTC, datetime
from typing import NamedTuple

from msgspec import Struct

from tiendas.model.errors import NoAnswer
from tiendas.model.ids import clean_id
from tiendas.operator.chain import Chain
from tiendas.protocol.sales import FindSale, PastSale, PastSales, ReadRecentSales


class SaleRecord(Struct, frozen=True):
    """A counter sale, or what one store handed over of a web order."""

    sale: str  # its ref or order id, as it is written in the ledger
    store: int
    channel: str | None  # None for a counter sale
    at: datetime
    sold: dict[str, int]
    returnable: dict[str, int]


class SaleOrigin(NamedTuple):
    store: int
    sale: PastSale


def recent_sales(chain: Chain, store: int, most: int = 20) -> list[SaleRecord]:
    """Those at its counter, newest first."""
    found = chain.read(store, ReadRecentSales(most), PastSales)
    return [_record(chain, SaleOrigin(store, sale)) for sale in found.sales]


def look_up(
    chain: Chain, sale: str, *, sold_at: int | None = None, channel: str | None = None
) -> tuple[list[SaleRecord], list[int]]:
    """Every sale of this ref or order id, and the stores that could not be asked."""
    origins, silent = search(chain, clean_id(sale, "order id or ref"), sold_at, channel)
    return [_record(chain, each) for each in origins if each.sale.sold], silent


def search(
    chain: Chain, name: str, sold_at: int | None, channel: str | None
) -> tuple[list[SaleOrigin], list[int]]:
    """Letter case counts only where it tells two sales apart."""
    stores, silent = chain.readable(sold_at)
    found = []
    for store in stores:
        try:
            while (answer := chain.read(store, FindSale(name), PastSales)).more:
                continue
        except NoAnswer:
            silent.append(store)
        else:
            found += [SaleOrigin(store, each) for each in answer.sales]
    found = [each for each in found if channel in (None, _channel(each.sale))]
    return [each for each in found if each.sale.name == name] or found, silent


def _channel(sale: PastSale) -> str | None:
    return sale.reservation.channel if sale.reservation else None


def _record(chain: Chain, origin: SaleOrigin) -> SaleRecord:
    store, sale = origin
    at = datetime.fromtimestamp(sale.at, UTC)
    sold, left = (chain.as_shown(store, lines) for lines in (sale.sold, sale.returnable()))
    return SaleRecord(sale.name, store, _channel(sale), at, sold, left)
