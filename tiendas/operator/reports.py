"""The chain's figures as tables, ready for `write_table`."""

from collections.abc import Callable, Iterator, Sequence
from datetime import datetime
from functools import lru_cache
from typing import NamedTuple

from tiendas.model.errors import Facts, NoAnswer
from tiendas.model.ids import product_key
from tiendas.operator import products as catalogue
from tiendas.operator.chain import Chain
from tiendas.operator.counter import parcels
from tiendas.operator.history import as_shown, retell
from tiendas.operator.transfers import open_transfers
from tiendas.tables.writer import Cell

Row = tuple[Cell, ...]


class Report(NamedTuple):
    headings: tuple[str, ...]
    rows: Callable[[Chain, list[int]], Iterator[Row]]  # of these stores


class Figures(NamedTuple):
    headings: tuple[str, ...]
    rows: list[Row]
    unread: list[int]  # the stores that are missing from the rows


def unread_error(chain: Chain, unread: list[int], consequence: str) -> NoAnswer:
    retired = [each.id for each in chain.config.network.stores if each.retired]
    gone = [store for store in unread if store in retired]
    silent = [store for store in unread if store not in retired]
    texts = [str(chain.no_answer(silent, consequence))] if silent else []
    if gone:
        texts.append(
            f"{chain.title(*gone)} is retired and its ledger is not here, so {consequence}. "
            f"Bring its database to {chain.config.data}, or leave it out with --without-retired"
        )
    return NoAnswer(". ".join(texts), facts=Facts(stores=tuple(unread)))


def stock_rows(
    chain: Chain, stores: list[int], products: Sequence[str] | None = None, search: str = ""
) -> Iterator[Row]:
    """Under `STOCK_HEADINGS`. As a file, it is read back as stock or as a count."""
    keys = None if products is None else list(dict.fromkeys(map(product_key, products)))
    for store in stores:
        if search and products is None:
            keys = [each.key for each in catalogue.search(chain, search, store).listings]
        for row in chain.stock(store, keys):
            promised = row.reserved + row.locked
            aside = row.safety, row.damaged, row.in_transit, row.available_online
            yield store, row.product, row.name, row.on_hand, promised, row.available, *aside


def ledger_rows(chain: Chain, stores: list[int], since: float | None = None) -> Iterator[Row]:
    for store in stores:
        for it in as_shown(chain, store, retell(store, chain.ledger(store), since)):
            what = it.event, it.product, it.units, it.change, it.damaged
            about = it.order, it.channel, it.transfer, it.detail
            yield _time(it.at), store, it.position, *what, *about, it.author, it.reason, it.ref


def _reservation_rows(chain: Chain, stores: list[int]) -> Iterator[Row]:
    for store in stores:
        for it in parcels(chain, store):
            for product, units in it.remaining.items():
                state = it.status.value, it.ready, it.short.get(product, 0), _time(it.expires_at)
                handling = it.ship, it.note, it.link
                yield store, it.order, it.channel, it.code, product, units, *state, *handling


def _transfer_rows(chain: Chain, stores: list[int]) -> Iterator[Row]:
    for it in open_transfers(chain, stores):
        for product in it.sent | it.received | it.damaged:
            figures = it.sent, it.received, it.damaged, it.in_transit
            yield it.transfer, it.source, it.target, product, *[f.get(product, 0) for f in figures]


@lru_cache(1)  # the thousands of rows of one entry share its time
def _time(moment: datetime | None) -> str | None:
    return moment.isoformat(timespec="seconds") if moment else None


def _headings(words: str) -> tuple[str, ...]:
    return tuple(words.split())


STOCK_HEADINGS = _headings(
    "store product name on_hand reserved available safety damaged in_transit for_web"
)
REPORTS = {
    "stock": Report(STOCK_HEADINGS, stock_rows),
    "ledger": Report(
        _headings(
            "at store position event product units change damaged order channel transfer detail "
            "author reason ref"
        ),
        ledger_rows,
    ),
    "reservations": Report(
        _headings(
            "store order channel code product quantity status ready short expires_at ship note link"
        ),
        _reservation_rows,
    ),
    "transfers": Report(
        _headings("transfer source target product sent received damaged in_transit"), _transfer_rows
    ),
}
