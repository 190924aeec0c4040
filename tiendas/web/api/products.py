"""The API for the catalogue, and for its products' stock across the chain."""

from typing import Annotated

from litestar import Router
from litestar.exceptions import HTTPException
from litestar.params import JSONBody, QueryParameter

from tiendas.model.ids import product_key
from tiendas.model.limits import MAX_ID_CHARS
from tiendas.model.products import ProductEdit
from tiendas.operator import products
from tiendas.operator.uploads import is_used
from tiendas.protocol import commands
from tiendas.protocol.commands import StockRow
from tiendas.settings.grants import COUNTER, STOCKROOM, VIEW
from tiendas.web.api import bodies
from tiendas.web.api.routing import (
    LONG_READ,
    AtStore,
    TheCaller,
    TheStore,
    api_get,
    api_post,
    at_store,
    revision_of,
    stale_edit,
    store_view,
)
from tiendas.web.console import Caller, Console, TheConsole

STOCK_SILENCE_S = 1.0
MOST_PRODUCTS_ASKED = 200
SUGGESTIONS = 6

Words = Annotated[str, QueryParameter(max_length=MAX_ID_CHARS)]
Start = Annotated[int, QueryParameter(ge=0, le=10**9)]
Size = Annotated[int, QueryParameter(ge=1, le=200)]


@api_get("/stores/{store:str}/stock", dependencies={"at": at_store}, sync_to_thread=True)
def look_up(
    at: TheStore, product: Annotated[list[str], QueryParameter(max_items=MOST_PRODUCTS_ASKED)]
) -> list[bodies.ProductView]:
    """Those of these ids and barcodes that the catalogue has, with their stock here."""
    with at.reach(COUNTER, STOCKROOM, VIEW) as chain:
        found = {it.key: it for it in products.look_up(chain, product, at.store).values()}
        rows = {row.key: row for row in chain.stock(at.store, list(found))}
    return [
        bodies.ProductView(
            key=product_key(it.product),
            product=it.product,
            name=it.name,
            unit=it.unit,
            damaged=rows[key].damaged if key in rows else 0,
            max_quantity=it.max_quantity or at.stores.network.max_quantity,
            untracked=it.untracked,
            **_level(rows.get(key)),
        )
        for key, it in found.items()
    ]


@api_get("/stores/{store:str}/search", dependencies={"at": at_store}, sync_to_thread=True)
def suggest(at: TheStore, words: Words) -> bodies.ChainStockView:
    """The first few products that match, and which stores have them."""
    return _stock(at, words, 0, SUGGESTIONS)


@api_get("/stock", middleware=[LONG_READ], sync_to_thread=True)
def stock(
    caller: TheCaller, console: TheConsole, search: Words = "", start: Start = 0, size: Size = 50
) -> bodies.ChainStockView:
    """A page of the products that match `search`, with their stock by store."""
    caller.require([VIEW])
    return _stock(_anywhere(caller, console, VIEW), search, start, size)


@api_get("/products", middleware=[LONG_READ], sync_to_thread=True)
def list_products(
    caller: TheCaller, console: TheConsole, search: Words = "", start: Start = 0, size: Size = 50
) -> bodies.CataloguePage:
    """A page of the catalogue."""
    at = _anywhere(caller, console, VIEW, STOCKROOM)
    with at.reach(VIEW, STOCKROOM) as chain:
        found = products.search(chain, search, at.store, start, size)
    listed = [bodies.ListingView(it, revision_of(it)) for it in found.listings]
    return bodies.CataloguePage(listed, found.total)


@api_post("/products", sync_to_thread=True)
def save_product(
    data: JSONBody[bodies.ProductBody], caller: TheCaller, console: TheConsole
) -> products.Edited:
    """Adds a product, or changes one, for the whole chain. A field that is left out stays."""
    at = _anywhere(caller, console, STOCKROOM)
    edit = ProductEdit(**{name: getattr(data, name) for name in ProductEdit.__struct_fields__})
    with at.writing(STOCKROOM, data) as (chain, by):
        old = products.look_up(chain, [data.product], at.store).get(product_key(data.product))
        is_stale = data.revision != (old and revision_of(old))
        if is_stale and not is_used(chain, at.store, by.ref):
            raise stale_edit((old and old.name) or data.product, data.revision)
        return products.edit(chain, edit, by, at.store)


def _anywhere(caller: Caller, console: Console, *any_of: str) -> AtStore:
    """Every store holds the whole catalogue. One that is not cut has the latest."""
    caller.require_somewhere(any_of)
    own = [it for it in console.stores.vitals.values() if caller.has(any_of, it.store.id)]
    for state in ("up", "cut"):
        if found := next((it for it in own if it.state == state), None):
            return AtStore(caller, found.store.id, console.stores)
    raise HTTPException("no store answers, so the products cannot be read", status_code=503)


def _stock(at: AtStore, words: str, start: int, size: int) -> bodies.ChainStockView:
    with at.reach(COUNTER, STOCKROOM, VIEW) as chain:
        found = products.search(chain, words, at.store, start, size)
        levels: dict[str, dict[int, bodies.LevelView]] = {each.key: {} for each in found.listings}
        asks = dict.fromkeys(at.stores.answering, commands.ReadStock(list(levels)))
        answers = chain.doors.ask_each(asks, silence_s=STOCK_SILENCE_S)
    for store, answer in answers.items():
        for row in answer.outcome.rows if isinstance(answer.outcome, commands.StockPage) else ():
            levels[row.asked or row.key][store] = bodies.LevelView(**_level(row))
    listed = [store_view(each, at.caller) for each in at.stores.vitals.values()]
    silent = [each for each in listed if each.id not in answers]
    for each in silent:
        each.state = "down"  # or its silence would read as "none here"
    return bodies.ChainStockView(
        stores=listed,
        products=[
            bodies.StockLineView(it.product, it.name, it.untracked, levels[it.key])
            for it in found.listings
        ],
        total=found.total,
        complete=not silent,
        missing=at.stores.missing([each.id for each in silent], "stock"),
    )


def _level(row: StockRow | None) -> dict[str, int]:
    figures = (row.on_hand, row.reserved + row.locked, row.available) if row else (0, 0, 0)
    return dict(zip(("on_hand", "reserved", "available"), figures, strict=True))


router = Router(
    "/", tags=["products"], route_handlers=[look_up, suggest, stock, list_products, save_product]
)
