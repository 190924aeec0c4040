"""Commands for a store's data: `backup`, `restore` and `reset`."""

from pathlib import Path
from typing import Annotated

import typer

from tiendas.cli.options import Yes, confirm, connect
from tiendas.model.errors import BadInput, Refused, TiendasError
from tiendas.system.commands import DEFAULT_CONFIG, AsJson, Author, ConfigDir, StoreOption
from tiendas.system.output import Output, counted, local_time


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
            out.result(it, told + pruned)
    if failures:
        raise TiendasError("\n".join(failures))


def restore(
    store: StoreOption,
    source: Annotated[
        Path | None,
        typer.Argument(
            metavar="[FILE]", help="Or a folder, for its newest. Default: data/backups."
        ),
    ] = None,
    config: ConfigDir = DEFAULT_CONFIG,
    as_json: AsJson = False,
) -> None:
    """Bring a stopped store back from a backup. Its present files are moved aside."""
    from tiendas.operator.admin import backups

    out = Output(as_json)
    with connect(config) as chain:
        counter_file = chain.config.table(f"pedidos{store}")
        it = backups.restore(chain, store, source)
        told = (
            f"Restored {chain.title(store)} from {it.file}, as of {local_time(it.last_entry_at)}."
        )
    out.result(it, told + (f" Its old files are in {it.set_aside}." if it.set_aside else ""))
    out.say("What happened there since then is not in it. Next:")
    out.say(f"  1. Start it: `tiendas local {store}`. It sells at the counter, but not online yet.")
    out.say("  2. Run `ecommerce reconcile` for each channel, and settle what that lists.")
    out.say(f"  3. Count its shelves: `tiendas count --id {store} FILE --at WHEN`.")
    if counter_file:
        out.say(
            f"On starting, it books the sales in {counter_file.name} that the backup lacks. If "
            "those are not this store's real sales since then, move that file away first."
        )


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
