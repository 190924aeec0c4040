"""The `transfer` commands: goods that go from one store to another."""

from typing import TYPE_CHECKING, Annotated

import typer

from tiendas.cli.back_room import file_among
from tiendas.cli.options import AnyStore, connect, end_if_silent, repeated
from tiendas.model.errors import BadInput
from tiendas.model.lines import Typed, in_words
from tiendas.system.commands import (
    DEFAULT_CONFIG,
    AsJson,
    Author,
    ColumnMap,
    ConfigDir,
    Reason,
    Ref,
    new_app,
)
from tiendas.system.output import Output

if TYPE_CHECKING:
    from tiendas.operator.transfers import Consignment

app = new_app("Send goods to another store, and receive them there.")

Receiver = Annotated[int, typer.Option("--id", metavar="ID", help="The store that receives.")]
TransferId = Annotated[str, typer.Argument(metavar="TRANSFER", help="The id on the slip.")]


@app.command()
def send(
    store: Annotated[int, typer.Option("--id", "--from", metavar="ID", help="The sender.")],
    target: Annotated[int, typer.Option("--to", metavar="ID", help="The receiver.")],
    words: Annotated[
        list[str] | None, typer.Argument(metavar="[FILE | PRODUCT=QTY...]", help="What goes.")
    ] = None,
    everything: Annotated[
        bool, typer.Option("--everything", help="All that is available, as when a store closes.")
    ] = False,
    columns: ColumnMap = None,
    reason: Reason = None,
    ref: Ref = None,
    author: Author = None,
    config: ConfigDir = DEFAULT_CONFIG,
    as_json: AsJson = False,
) -> None:
    """Take goods off a store's shelves, into transit. It prints the id for the slip."""
    from tiendas.operator import stock_files, transfers
    from tiendas.operator.side_doors import stamp
    from tiendas.tables.headings import parse_map
    from tiendas.tables.pairs import parse_lines

    if bool(words) == everything:
        raise BadInput("say what goes: PRODUCT=QTY, a file, or --everything")
    by = stamp(author, reason, ref)
    lines: Typed
    with connect(config) as chain:
        if not words:
            lines = transfers.everything(chain, store, by)
        elif path := file_among(words):
            file = stock_files.load(
                path, chain.config, store=store, columns=parse_map(columns or ())
            )
            for note in file.notes:
                Output(as_json).note(note)
            lines = [
                row for each in file.tables.values() for row in each.quantities.items() if row[1]
            ]
        else:
            lines = parse_lines(words)
        it = transfers.send_transfer(chain, store, target, lines, by)
        told = f"Sent {in_words(it.sent)} to {chain.title(target)} as {it.transfer}."
    hint = f" When it arrives: `tiendas transfer receive --id {target} {it.transfer}`."
    Output(as_json).result(it, told + hint + repeated(it.replayed))


@app.command()
def receive(
    store: Receiver,
    transfer: TransferId,
    words: Annotated[
        list[str] | None,
        typer.Argument(metavar="[PRODUCT=QTY]...", help="What came sound. Default: all the rest."),
    ] = None,
    damaged: Annotated[
        list[str] | None, typer.Option(metavar="PRODUCT=QTY", help="What came unfit for sale.")
    ] = None,
    close: Annotated[bool, typer.Option("--close", help="Write off what is missing.")] = False,
    confirmed: Annotated[
        bool, typer.Option("--yes", "-y", help="The sender has no record of it, and it did come.")
    ] = False,
    reason: Reason = None,
    ref: Ref = None,
    author: Author = None,
    config: ConfigDir = DEFAULT_CONFIG,
    as_json: AsJson = False,
) -> None:
    """Put goods that have arrived on the shelves: all, some, or some of them damaged."""
    from tiendas.operator.side_doors import stamp
    from tiendas.operator.transfers import receive_transfer
    from tiendas.tables.pairs import parse_lines, parse_pairs

    sound, unfit = parse_lines(words) if words else None, parse_pairs(damaged or ())
    by = stamp(author, reason, ref)
    with connect(config) as chain:
        it = receive_transfer(
            chain,
            store,
            transfer,
            by,
            received=sound,
            damaged=unfit,
            close=close,
            confirmed=confirmed,
        )
    _show(Output(as_json), it)


@app.command()
def close(
    store: Receiver,
    transfer: TransferId,
    reason: Reason = None,
    ref: Ref = None,
    author: Author = None,
    config: ConfigDir = DEFAULT_CONFIG,
    as_json: AsJson = False,
) -> None:
    """Write off what has not arrived, as lost on the way."""
    from tiendas.operator.side_doors import stamp
    from tiendas.operator.transfers import receive_transfer

    with connect(config) as chain:
        by = stamp(author, reason, ref)
        _show(
            Output(as_json), receive_transfer(chain, store, transfer, by, received=(), close=True)
        )


@app.command()
def cancel(
    transfer: TransferId,
    store: Annotated[
        int | None,
        typer.Option("--id", "--from", metavar="ID", help="The sender. Default: as the id says."),
    ] = None,
    reason: Reason = None,
    ref: Ref = None,
    author: Author = None,
    config: ConfigDir = DEFAULT_CONFIG,
    as_json: AsJson = False,
) -> None:
    """Call back what has not arrived, and put it on the sender's shelves again."""
    from tiendas.operator.side_doors import stamp
    from tiendas.operator.transfers import cancel_transfer, sender_of

    with connect(config) as chain:
        sender = sender_of(chain, transfer) if store is None else store
        it = cancel_transfer(chain, sender, transfer, stamp(author, reason, ref))
    _show(Output(as_json), it)


@app.command("list")
def list_open(
    store: AnyStore = None, config: ConfigDir = DEFAULT_CONFIG, as_json: AsJson = False
) -> None:
    """List the open transfers."""
    from tiendas.operator.transfers import open_transfers

    out = Output(as_json)
    with connect(config) as chain:
        stores, silent = chain.readable(store)
        found = open_transfers(chain, stores)
        out.lines(found)
        if not as_json:
            rows = [
                (
                    it.transfer,
                    it.source,
                    it.target,
                    it.status,
                    *map(in_words, _figures(it).values()),
                )
                for it in found
            ]
            headings = (
                "transfer",
                "from",
                "to",
                "status",
                "received",
                "damaged",
                "in transit",
                "lost",
            )
            out.table(headings, rows, "No transfer is open.", optional=headings[4:])
        end_if_silent(chain, silent)


def _figures(it: "Consignment") -> dict[str, dict[str, int]]:
    return {
        "received": it.received,
        "damaged": it.damaged,
        "still in transit": it.in_transit,
        "lost": it.lost,
    }


def _show(out: Output, it: "Consignment") -> None:
    figures = [f"{what} {in_words(lines)}" for what, lines in _figures(it).items() if lines]
    figures += [f"back at store {it.source}: {in_words(it.returned)}"] if it.returned else []
    told = f"Transfer {it.transfer}: {'; '.join(figures) or 'nothing came'}."
    if it.status == "unannounced":
        told += f" Store {it.source} has not yet said what it sent; the two will compare later."
    if it.status == "called_back":
        told += (
            f" Store {it.target} could not be asked. What it has not received is for sale again at "
            f"store {it.source} once it answers."
        )
    out.result(it, told + repeated(it.replayed))
