"""Commands for a shop's back room: `receive`, `count`, `write-off` and `product`."""

import os
import time
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, NamedTuple

import typer

from tiendas.cli.options import LISTED, connect, now_short, repeated
from tiendas.cli.products import say_new, tell_of_load
from tiendas.model.errors import BadInput, TiendasError
from tiendas.system.commands import (
    DEFAULT_CONFIG,
    AsJson,
    Author,
    ColumnMap,
    ConfigDir,
    Reason,
    Ref,
    StoreOption,
)
from tiendas.system.output import Output, counted, shown

if TYPE_CHECKING:
    from tiendas.operator.back_room import Booked
    from tiendas.operator.chain import Chain

Goods = Annotated[
    list[str], typer.Argument(metavar="FILE | PRODUCT=QTY...", help="A file, or as in A=2 B=1.")
]
FileStore = Annotated[
    int | None, typer.Option("--id", metavar="ID", help="The store, unless the file names them.")
]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Show what would change, and stop.")]
SkipInvalid = Annotated[bool, typer.Option("--skip-invalid", help="Leave out the file's bad rows.")]
Again = Annotated[bool, typer.Option("--again", help="Book a file that was booked before, anew.")]
Confirmed = Annotated[
    bool, typer.Option("--yes", "-y", "--confirm", help="A quantity is huge, and it is right.")
]


class _Source(NamedTuple):
    words: list[str]
    store: int | None
    columns: list[str] | None
    skip_invalid: bool
    again: bool
    confirmed: bool


def receive(
    words: Goods,
    store: FileStore = None,
    at: Annotated[
        str | None,
        typer.Option(metavar="WHEN", help="When it arrived, if it may have been counted since."),
    ] = None,
    columns: ColumnMap = None,
    dry_run: DryRun = False,
    skip_invalid: SkipInvalid = False,
    again: Again = False,
    confirmed: Confirmed = False,
    reason: Reason = None,
    ref: Ref = None,
    author: Author = None,
    config: ConfigDir = DEFAULT_CONFIG,
    as_json: AsJson = False,
) -> None:
    """Add a delivery to the stock. Running the same file again adds nothing."""
    source = _Source(words, store, columns, skip_invalid, again, confirmed)
    _book("receive", source, (author, reason, ref), at, dry_run, config, Output(as_json))


def count(
    words: Goods,
    store: FileStore = None,
    at: Annotated[
        str | None,
        typer.Option(
            metavar="WHEN", help="When it was taken: now, 20m, 09:30, '2026-03-01 09:30'."
        ),
    ] = None,
    columns: ColumnMap = None,
    dry_run: DryRun = False,
    skip_invalid: SkipInvalid = False,
    again: Again = False,
    confirmed: Confirmed = False,
    reason: Reason = None,
    ref: Ref = None,
    author: Author = None,
    config: ConfigDir = DEFAULT_CONFIG,
    as_json: AsJson = False,
) -> None:
    """Set the stock to what was counted, reserved units included. Later sales still apply."""
    source = _Source(words, store, columns, skip_invalid, again, confirmed)
    _book("count", source, (author, reason, ref), at, dry_run, config, Output(as_json))


def write_off(
    store: StoreOption,
    words: Annotated[
        list[str], typer.Argument(metavar="PRODUCT QTY", help="Or several, as in A=2 B=1.")
    ],
    damaged: Annotated[
        bool,
        typer.Option("--damaged", help="Units that came back or arrived damaged, not the shelf's."),
    ] = False,
    reason: Reason = None,
    ref: Ref = None,
    author: Author = None,
    config: ConfigDir = DEFAULT_CONFIG,
    as_json: AsJson = False,
) -> None:
    """Take broken, spoilt or stolen goods out of the stock."""
    from tiendas.operator import back_room
    from tiendas.operator.side_doors import stamp
    from tiendas.tables.pairs import parse_lines

    lines, by = parse_lines(words), stamp(author, reason, ref)
    with connect(config) as chain:
        it = back_room.write_off(chain, store, lines, by, damaged=damaged)
        gone = {key: before - after for key, (before, after) in it.levels.items()}
        told = f"Wrote off {shown(gone)} at {chain.title(store)}."
    result = {"store": store, "status": "written_off", "lines": gone, "damaged": damaged}
    more = {"short": it.short, "ref": it.ref, "replayed": it.replayed}
    Output(as_json).result(result | more, told + now_short(it.short) + repeated(it.replayed))


def file_among(words: list[str]) -> Path | None:
    is_file = len(words) == 1 and ("=" not in words[0] or os.path.exists(words[0]))
    return Path(words[0]) if is_file else None


def _book(
    kind: Literal["receive", "count"],
    source: _Source,
    signed: tuple[str | None, str | None, str | None],
    at: str | None,
    dry_run: bool,
    config: Path,
    out: Output,
) -> None:
    from tiendas.model.durations import parse_moment
    from tiendas.operator import back_room, stock_files
    from tiendas.operator.side_doors import stamp
    from tiendas.tables.headings import parse_map
    from tiendas.tables.pairs import parse_lines

    words, store, columns, skip_invalid, again, confirmed = source
    taken_at = None if at is None else parse_moment(at, time.time(), "--at")
    failures: list[str] = []
    read: dict[str, object] = {}
    with connect(config) as chain:
        if path := file_among(words):
            mapped = parse_map(columns or ())
            file = stock_files.load(
                path,
                chain.config,
                store=store,
                columns=mapped,
                skip_invalid=skip_invalid,
                is_count=kind == "count",
            )
            for note in file.notes:
                out.note(note)
            read = {"file": file.account}
            if not file.tables:
                out.say(f"{path} has no stock in it, so no stock changed.")
            author, reason, ref = signed
            booked, failures, described = stock_files.book(
                *(chain, file, kind),
                author=author,
                reason=reason,
                ref=ref,
                taken_at=taken_at,
                dry_run=dry_run,
                again=again,
                confirmed=confirmed,
            )
            tell_of_load(out, described)
        elif store is None:
            raise BadInput("say which store, with --id ID")
        elif columns or skip_invalid or again:
            raise BadInput("--map, --skip-invalid and --again are for a file")
        elif kind == "receive":
            given = chain, store, parse_lines(words), stamp(*signed)
            booked = [
                back_room.receive(*given, arrived_at=taken_at, dry_run=dry_run, confirmed=confirmed)
            ]
        else:
            given = chain, store, parse_lines(words), stamp(*signed)
            booked = [
                back_room.count(*given, taken_at=taken_at, dry_run=dry_run, confirmed=confirmed)
            ]
        _show_changes(out, booked, dry_run)
        anew = "--again" if path and signed[2] is None else "another --ref"
        for each in booked:
            done = "received" if kind == "receive" else "counted"
            result, told = _sum_up(chain, each, done, dry_run, anew)
            out.result(result | read, told)
    if failures:
        raise TiendasError("\n".join(failures))


def _show_changes(out: Output, booked: list["Booked"], dry_run: bool) -> None:
    """All of them for a dry run. Otherwise only for people, and only if they are few."""
    changes = (
        (it.store, key, before, after, after - before)
        for it in booked
        if not it.replayed
        for key, (before, after) in it.levels.items()
    )
    rows = list(changes if dry_run else islice(changes, LISTED + 1))
    if rows and (dry_run or (len(rows) <= LISTED and not out.as_json)):
        out.table(("store", "product", "before", "after", "change"), rows)


def _sum_up(
    chain: "Chain", it: "Booked", done: str, dry_run: bool, anew: str
) -> tuple[dict[str, object], str]:
    what = f"{counted(it.units, 'unit')} of {counted(it.products, 'product')}"
    what += f" at {chain.title(it.store)}"
    if it.replayed:
        told = f"Already {done}: {what}. Nothing changed; if this is a new one, give {anew}."
    elif dry_run:
        told = f"Would book {what}, changing {len(it.levels):,}. Nothing was changed."
    else:
        told = f"{done.capitalize()} {what}" + f"; {len(it.levels):,} differed" * (
            done == "counted"
        )
        told += "."
    if it.superseded:
        told += f" Left alone, as counted since: {shown(it.superseded[:LISTED])}."
    told += ("" if it.replayed else say_new(it.new)) + now_short(it.short)
    figures = {"products": it.products, "units": it.units, "changed": len(it.levels)}
    more = {"superseded": it.superseded, "short": it.short, "ref": it.ref, "replayed": it.replayed}
    status = "dry_run" if dry_run else done
    return {"store": it.store, "status": status, **figures, **more, "new": it.new}, told
