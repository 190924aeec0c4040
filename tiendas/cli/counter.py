"""Commands for a shop's counter: sales, click and collect, and returns."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Annotated

import msgspec
import typer

from tiendas.cli.options import Channel, connect, now_short, repeated
from tiendas.model.errors import BadInput
from tiendas.system.commands import (
    DEFAULT_CONFIG,
    AsJson,
    Author,
    ConfigDir,
    Reason,
    Ref,
    StoreOption,
)
from tiendas.system.output import Output, counted, local_time, shown

if TYPE_CHECKING:
    from tiendas.operator.counter import Parcel

Order = Annotated[str, typer.Argument(metavar="ORDER", help="The order's id, or its pickup code.")]
Only = Annotated[
    list[str] | None,
    typer.Option(metavar="PRODUCT=QTY", help="Hand over just this. The rest stays reserved."),
]


def sell(
    store: StoreOption,
    words: Annotated[
        list[str], typer.Argument(metavar="PRODUCT QTY", help="Or a basket, as in A=2 B=1.")
    ],
    override: Annotated[
        bool,
        typer.Option("--override", help="Sell what the customer holds, whatever the books say."),
    ] = False,
    reason: Reason = None,
    ref: Ref = None,
    author: Author = None,
    config: ConfigDir = DEFAULT_CONFIG,
    as_json: AsJson = False,
) -> None:
    """Sell at the counter: all of the basket, or none of it."""
    from tiendas.operator import counter
    from tiendas.operator.side_doors import stamp
    from tiendas.tables.pairs import parse_lines

    lines, by = parse_lines(words), stamp(author, reason, ref)
    with connect(config) as chain:
        sale = counter.sell(chain, store, lines, by, override=override)
        where = chain.title(store)
    if sale.status == "sold":
        told = f"Sold {shown(sale.lines)} at {where}, ref {sale.ref}."
        told += now_short(sale.short)
    elif sale.unknown:
        told = (
            f"Not sold ({sale.status}): the chain has no product {shown(sale.unknown)}. "
            "Search with `tiendas products WORDS`, or add it with `tiendas product`."
        )
    else:
        told = (
            f"Not sold ({sale.status}): {where} has {shown(sale.available)} available. "
            "If the customer is holding the goods, add --override --reason TEXT."
        )
    Output(as_json).result(sale, told + repeated(sale.replayed))


def pickup(
    store: StoreOption,
    order: Order,
    only: Only = None,
    channel: Channel = None,
    reason: Reason = None,
    ref: Ref = None,
    author: Author = None,
    config: ConfigDir = DEFAULT_CONFIG,
    as_json: AsJson = False,
) -> None:
    """Hand a reserved order to its customer."""
    from tiendas.operator import counter
    from tiendas.operator.side_doors import stamp
    from tiendas.tables.pairs import parse_pairs

    some, by = parse_pairs(only) if only else None, stamp(author, reason, ref)
    with connect(config) as chain:
        it = counter.pickup(chain, store, order, by, only=some, channel=channel)
    told = f"Order {it.order} is collected: {shown(it.handed)}."
    if it.remaining:
        told = (
            f"Order {it.order} has had {shown(it.handed)}. Still reserved, until "
            f"{local_time(it.expires_at)}: {shown(it.remaining)}."
        )
    Output(as_json).result(it, told + repeated(it.replayed))


def ship(
    store: StoreOption,
    order: Order,
    tracking: Annotated[
        str, typer.Option(metavar="TEXT", help="The carrier's number, for the web shop.")
    ] = "",
    only: Only = None,
    channel: Channel = None,
    reason: Reason = None,
    ref: Ref = None,
    author: Author = None,
    config: ConfigDir = DEFAULT_CONFIG,
    as_json: AsJson = False,
) -> None:
    """Record that an order has gone to the carrier. Its web shop is told."""
    from tiendas.operator import counter
    from tiendas.operator.side_doors import stamp
    from tiendas.tables.pairs import parse_pairs

    some, by = parse_pairs(only) if only else None, stamp(author, reason, ref)
    with connect(config) as chain:
        it = counter.ship(chain, store, order, by, tracking=tracking, only=some, channel=channel)
    told = f"Shipped so far of order {it.order}" if it.remaining else f"Order {it.order} is shipped"
    told += f": {shown(it.handed)}."
    told += f" Tracking: {it.tracking}." if it.tracking else ""
    told += f" Still to ship: {shown(it.remaining)}." if it.remaining else ""
    Output(as_json).result(it, told + repeated(it.replayed))


def picklist(
    store: StoreOption,
    everything: Annotated[
        bool, typer.Option("--all", help="Also the orders that are ready, or not yet paid.")
    ] = False,
    config: ConfigDir = DEFAULT_CONFIG,
    as_json: AsJson = False,
) -> None:
    """List the paid orders to fetch from the shelves, oldest first."""
    from tiendas.operator.counter import parcels

    with connect(config) as chain:
        found = parcels(chain, store, "open" if everything else "to_pick")
        _show(Output(as_json), found, "No order is waiting." if everything else "Nothing to pick.")


def ready(
    store: StoreOption,
    order: Order,
    channel: Channel = None,
    reason: Reason = None,
    ref: Ref = None,
    author: Author = None,
    config: ConfigDir = DEFAULT_CONFIG,
    as_json: AsJson = False,
) -> None:
    """Mark an order as picked and waiting. Its web shop is told."""
    from tiendas.operator.counter import mark_ready
    from tiendas.operator.side_doors import stamp

    with connect(config) as chain:
        it = mark_ready(chain, store, order, stamp(author, reason, ref), channel=channel)
    told = f"Order {it.order} is ready, with code {it.code}, until {local_time(it.expires_at)}."
    if it.ship:
        told = f"Order {it.order} is ready, and stays on the pick list until it is shipped."
    short = f" It is short of {shown(it.short)}." if it.short else ""
    Output(as_json).result(it, told + short + repeated(it.replayed))


def putback(
    store: StoreOption,
    order: Annotated[
        str | None, typer.Argument(metavar="[ORDER]", help="Tick this one off the list.")
    ] = None,
    everything: Annotated[bool, typer.Option("--all", help="Tick all of them off.")] = False,
    channel: Channel = None,
    reason: Reason = None,
    ref: Ref = None,
    author: Author = None,
    config: ConfigDir = DEFAULT_CONFIG,
    as_json: AsJson = False,
) -> None:
    """List the orders that nobody came for, or tick off those that are back on the shelf."""
    from tiendas.operator.counter import parcels, put_back
    from tiendas.operator.side_doors import stamp

    out = Output(as_json)
    if order is not None and everything:
        raise BadInput("name an order or give --all, not both")
    with connect(config) as chain:
        if order is None and not everything:
            listed = parcels(chain, store, "to_put_back")
            _show(
                out, (it for it in listed if channel in (None, it.channel)), "Nothing to put back."
            )
            return
        done = put_back(chain, store, order, stamp(author, reason, ref), channel=channel)
    out.lines(done)
    if not as_json:
        out.say(f"Ticked off {counted(len(done), 'order')}.")


def take_return(
    store: Annotated[int, typer.Option("--id", metavar="ID", help="Where the goods are now.")],
    sale: Annotated[
        str,
        typer.Argument(
            metavar="SALE", help="A web order's id, or a counter sale's ref. None with --override."
        ),
    ],
    words: Annotated[
        list[str] | None, typer.Argument(metavar="[PRODUCT=QTY]...", help="Default: all of it.")
    ] = None,
    damaged: Annotated[bool, typer.Option("--damaged", help="It cannot be sold again.")] = False,
    override: Annotated[
        bool, typer.Option("--override", help="There is no receipt. List only the goods.")
    ] = False,
    sold_at: Annotated[
        int | None, typer.Option("--from", metavar="ID", help="The store that sold it, if known.")
    ] = None,
    channel: Channel = None,
    reason: Reason = None,
    ref: Ref = None,
    author: Author = None,
    config: ConfigDir = DEFAULT_CONFIG,
    as_json: AsJson = False,
) -> None:
    """Take back goods that any store sold. Each unit comes back once."""
    from tiendas.operator import returns
    from tiendas.operator.side_doors import stamp
    from tiendas.tables.pairs import parse_lines

    by = stamp(author, reason, ref)
    with connect(config) as chain:
        if override:
            goods = parse_lines([sale, *(words or ())])
            it = returns.take_unreceipted(chain, store, goods, by, damaged=damaged)
        else:
            lines = parse_lines(words) if words else None
            it = returns.take_return(
                chain,
                store,
                sale,
                by,
                lines=lines,
                damaged=damaged,
                sold_at=sold_at,
                channel=channel,
            )
        told = f"Took back {shown(it.lines)} at {chain.title(store)}"
    told += ", as damaged." if damaged else ", for sale again."
    told += "" if it.credited else " Its stock will show it once the selling store reaches it."
    line = {"status": "returned", **msgspec.structs.asdict(it)}
    Output(as_json).result(line, told + repeated(it.replayed))


def _show(out: Output, found: Iterable["Parcel"], if_empty: str) -> None:
    listed = list(found)
    out.lines(listed)
    if not out.as_json:
        several = len({it.channel for it in listed}) > 1
        rows = [
            (
                *(it.order, several and it.channel, it.code),
                *(_stage(it), it.remaining, it.short, local_time(it.expires_at)),
                f"{it.note} {it.link}".strip(),
            )
            for it in listed
        ]
        headings = "order", "channel", "code", "status", "goods", "short", "until", "note"
        out.table(headings, rows, if_empty, optional=("channel", "short", "until", "note"))


def _stage(it: "Parcel") -> str:
    if it.status != "reserved":
        return it.status
    if it.ship:
        stage = "ready to ship" if it.ready else "to ship"
    else:
        stage = "ready" if it.ready else "reserved"
    return f"{stage}, changed since it was picked" if it.repack else stage
