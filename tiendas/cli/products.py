"""Commands for the chain's catalogue: `product` and `products`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tiendas.cli.options import LISTED, connect, repeated
from tiendas.model.errors import BadInput
from tiendas.model.lines import and_more
from tiendas.system.commands import (
    DEFAULT_CONFIG,
    AsJson,
    Author,
    ColumnMap,
    ConfigDir,
    Reason,
    Ref,
)
from tiendas.system.output import Output, counted, shown

if TYPE_CHECKING:
    from tiendas.model.products import Listing
    from tiendas.operator.products import LoadedProducts

HEADINGS = (
    *("product", "name", "barcodes", "former_ids", "unit", "max_quantity", "parent"),
    *("discontinued", "untracked"),
)

Codes = list[str] | None


def product(
    key: Annotated[str, typer.Argument(metavar="PRODUCT", help="An id, an old id or a barcode.")],
    name: Annotated[str | None, typer.Option(metavar="TEXT", help="What people call it.")] = None,
    barcode: Annotated[Codes, typer.Option(metavar="CODE", help="Add one. Repeatable.")] = None,
    remove_barcode: Annotated[Codes, typer.Option(metavar="CODE", help="Take one away.")] = None,
    rename: Annotated[
        str | None, typer.Option(metavar="NEW", help="A new id. The old one goes on working.")
    ] = None,
    unit: Annotated[str | None, typer.Option(metavar="TEXT", help="What it is sold by: g.")] = None,
    max_quantity: Annotated[
        int | None,
        typer.Option(min=0, metavar="QTY", help="The most units in a line. 0: the chain's limit."),
    ] = None,
    parent: Annotated[
        str | None, typer.Option(metavar="PRODUCT", help="Draw on that one's stock. '': its own.")
    ] = None,
    discontinue: Annotated[
        bool | None, typer.Option("--discontinue/--reinstate", help="Take no new web order.")
    ] = None,
    untracked: Annotated[
        bool | None, typer.Option("--untracked/--tracked", help="It never runs out.")
    ] = None,
    safety: Annotated[
        int | None,
        typer.Option(min=0, metavar="QTY", help="Units that the web cannot take. Needs --id."),
    ] = None,
    store: Annotated[
        int | None, typer.Option("--id", metavar="ID", help="The store, for --safety.")
    ] = None,
    reason: Reason = None,
    ref: Ref = None,
    author: Author = None,
    config: ConfigDir = DEFAULT_CONFIG,
    as_json: AsJson = False,
) -> None:
    """Show a product, add one, or change one for the whole chain."""
    from msgspec.structs import replace

    from tiendas.model.ids import product_key
    from tiendas.model.products import ProductEdit, unknown_products
    from tiendas.operator import back_room
    from tiendas.operator import products as catalogue
    from tiendas.operator.reports import STOCK_HEADINGS, stock_rows
    from tiendas.operator.side_doors import stamp

    if safety is not None and store is None:
        raise BadInput("a safety stock is one store's: say which, with --id ID")
    codes = tuple(barcode or ()), tuple(remove_barcode or ())
    edit = ProductEdit(
        key, name, *codes, rename, unit, max_quantity, parent, discontinue, untracked
    )
    out, by, nothing = Output(as_json), stamp(author, reason, ref), ProductEdit(key)
    with connect(config) as chain:
        if store is not None and (name, safety) != (None, None):
            if (rest := replace(edit, name=None)) != nothing:
                catalogue.edit(chain, rest, stamp(author), store)
            back_room.describe(chain, store, key, by, name=name, safety=safety)
            rows = list(stock_rows(chain, [store], [key]))
            out.table(STOCK_HEADINGS, rows, optional=("damaged", "in_transit"))
        elif edit != nothing:
            edited = catalogue.edit(chain, edit, by, store)
            _show(out, [edited.listing])
            if remark := repeated(edited.replayed) or say_new([key] if edited.new else []):
                out.note(remark.strip())
        elif found := catalogue.look_up(chain, [key], store):
            _show(out, list(found.values()))
        else:
            raise unknown_products({product_key(key): 0})


def products(
    words: Annotated[
        list[str] | None, typer.Argument(metavar="[WORDS]", help="Of an id, a name or a barcode.")
    ] = None,
    load: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Take in a file's products, and none of its stock."),
    ] = None,
    columns: ColumnMap = None,
    skip_invalid: Annotated[
        bool, typer.Option("--skip-invalid", help="Leave out the file's bad rows.")
    ] = False,
    author: Author = None,
    config: ConfigDir = DEFAULT_CONFIG,
    as_json: AsJson = False,
) -> None:
    """Search the chain's products, in any letter case, accents and word order."""
    from tiendas.operator import products as catalogue

    if load and words:
        raise BadInput("give words to search for, or --load FILE, but not both")
    if not load and (columns or skip_invalid):
        raise BadInput("--map and --skip-invalid are for --load FILE")
    out = Output(as_json)
    with connect(config) as chain:
        if load is None:
            _show(out, catalogue.search(chain, " ".join(words or ())).listings)
            return
        from tiendas.tables.headings import parse_map
        from tiendas.tables.stock import read_stock

        file = read_stock(
            load,
            stores=chain.config.network.names,
            columns=parse_map(columns or ()),
            skip_invalid=skip_invalid,
            needs_quantities=False,
        )
        for note in file.notes:
            out.note(note)
        loaded = catalogue.load(chain, edits := file.details.edits(), author)
    tell_of_load(out, loaded._replace(new=[]))
    result = {"products": len(edits), "new": loaded.new, "left_out": loaded.notes}
    told = f"Loaded {counted(len(edits), 'product')}. No stock changed.{say_new(loaded.new)}"
    out.result({"status": "loaded", **result, "file": file.as_json()}, told)


def say_new(new: list[str]) -> str:
    more = and_more(len(new), LISTED)
    return f" New to the chain: {shown(new[:LISTED])}{more}." if new else ""


def tell_of_load(out: Output, loaded: "LoadedProducts") -> None:
    for note in loaded.notes[:LISTED]:
        out.note(f"Left out: {note}.")
    if len(loaded.notes) > LISTED:
        out.note(f"Left out {len(loaded.notes):,} details in all.")
    if loaded.new:
        out.note(f"With no stock in the file.{say_new(loaded.new)}")


def _show(out: Output, listings: list["Listing"]) -> None:
    rows = [[getattr(each, heading) for heading in HEADINGS] for each in listings]
    out.table(HEADINGS, rows, "No product matches.", optional=HEADINGS[2:])
