"""Commands for a store's data: `backup`, `restore` and `reset`."""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tiendas.cli.options import Yes, confirm, connect
from tiendas.model.errors import BadInput, Refused, TiendasError
from tiendas.model.ids import printable
from tiendas.system.commands import DEFAULT_CONFIG, AsJson, Author, ConfigDir, StoreOption
from tiendas.system.output import Output, counted, local_time

if TYPE_CHECKING:
    from tiendas.operator.admin.restoring import Restored


def backup(
    to: Annotated[
        Path | None,
        typer.Argument(metavar="[FOLDER]", help="Or a new FILE.db. Default: data/backups."),
    ] = None,
    store: Annotated[
        int | None, typer.Option("--id", metavar="ID", help="Default: all of this machine.")
    ] = None,
    keep: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Delete all but each store's last N.")
    ] = None,
    author: Author = None,
    config: ConfigDir = DEFAULT_CONFIG,
    as_json: AsJson = False,
) -> None:
    """Copy a store's database while it trades, and verify the copy."""
    from tiendas.operator.admin import backups
    from tiendas.operator.side_doors import stamp

    out, failures = Output(as_json), []
    with connect(config) as chain:
        stores = backups.local_stores(chain.config) if store is None else [store]
        if not stores:
            raise Refused(
                f"{chain.config.data} has no store's data: back up on each store's machine"
            )
        if to and len(stores) > 1 and backups.names_a_file(to):
            raise BadInput(f"{to} can hold one store: add --id, or name a folder")
        for each in stores:
            try:
                it = backups.backup(chain, each, stamp(author), to=to, keep=keep)
            except BadInput:
                raise
            except TiendasError as error:  # one damaged store must not cost the others a backup
                failures.append(str(error))
                continue
            told = f"Backed up {chain.title(each)} to {it.file}, verified to entry {it.entries:,}."
            pruned = f" Deleted {counted(len(it.removed), 'older backup')}." if it.removed else ""
            exposed = " It is on the store's own disk." if it.same_disk else ""
            out.result(it, told + pruned + exposed)
    if failures:
        raise TiendasError("\n".join(failures))


def restore(
    store: StoreOption,
    source: Annotated[
        Path | None,
        typer.Argument(
            metavar="[FILE]",
            help="Or a folder, for its newest. Default: the furthest copy or backup.",
        ),
    ] = None,
    complete: Annotated[
        bool, typer.Option("--complete", help="The shop did not trade after the copy ends.")
    ] = False,
    empty: Annotated[
        bool, typer.Option("--empty", help="There is no copy or backup: begin with no stock.")
    ] = False,
    config: ConfigDir = DEFAULT_CONFIG,
    as_json: AsJson = False,
) -> None:
    """Bring a stopped store back from its copy or a backup. Its present files are moved aside."""
    from tiendas.operator.admin import restoring

    out = Output(as_json)
    ask = _ask_if_complete if sys.stdin and sys.stdin.isatty() and not as_json else None
    with connect(config) as chain:
        counter_file = chain.config.table(f"pedidos{store}")
        it = restoring.restore(chain, store, source, complete=complete, empty=empty, ask=ask)
        told = f"Restored {chain.title(store)} {_origin(it)}."
    out.result(it, told + (f" Its old files are in {it.set_aside}." if it.set_aside else ""))
    for remark in _remarks(it):
        out.say(remark)
    if it.complete:
        then = "count what an earlier loss left" if it.awaits_counts else "everything carries on"
        out.say(f"Start it with `tiendas local {store}`, and {then}.")
        return
    if it.doubt:
        out.say(f"It is not complete: {it.doubt}.")
    out.say("Whatever the shop did after that is not in it. Next:")
    out.say(f"  1. Start it: `tiendas local {store}`. Its counter opens at once.")
    out.say("  2. Receive the transfers that came and that `tiendas transfer list` still shows.")
    out.say(f"  3. Count its shelves: `tiendas count --id {store} FILE --at WHEN`.")
    out.say("     Each product is off the web until it is counted, or `tiendas vouch` is run.")
    out.say("  4. Settle the orders that `ecommerce reconcile` lists as unknown.")
    if counter_file:
        out.say(
            f"On starting, it books the sales in {counter_file.name} that it lacks. If "
            "those are not this store's real sales since then, move that file away first."
        )


def _origin(it: "Restored") -> str:
    if it.last_entry_at is None:
        return "with no stock"
    source = it.file or f"the copy at store {it.holder}"
    return f"from {source}, which ends at {local_time(it.last_entry_at)}"


def _remarks(it: "Restored") -> Iterator[str]:
    for trouble in it.passed_over:
        yield f"Passed over: {trouble}"
    if it.further_at is not None:
        yield f"Store {it.further_at} has a further copy, and it will catch up with that if it can."
    if it.silent:
        yield f"Stores that did not answer, and may know more: {', '.join(map(str, it.silent))}."


def _ask_if_complete(it: "Restored") -> bool:
    for line in (f"Store {it.store} will be restored {_origin(it)}.", *_remarks(it)):
        print(printable(line), file=sys.stderr)
    question = "Did the shop sell, hand over or take in anything after that? [Y/n] "
    print(question, end="", file=sys.stderr, flush=True)
    return sys.stdin.readline().strip().lower() in ("n", "no")


def reset(yes: Yes = False, config: ConfigDir = DEFAULT_CONFIG, as_json: AsJson = False) -> None:
    """Start over from the stock files. The data is moved aside, and backups stay."""
    from tiendas.operator.admin import backups

    with connect(config) as chain:
        if not yes:
            backups.refuse_reset_if_running(chain)
            if backups.resettable(chain.config):
                confirm(f"Move every ledger and journal in {chain.config.data} aside?")
        folder = backups.reset(chain)
    Output(as_json).result(
        {"set_aside": folder and str(folder)},
        f"Moved the data to {folder}. The stores will start from their stock files."
        if folder
        else "There is no data to reset.",
    )
