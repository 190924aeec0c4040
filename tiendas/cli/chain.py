"""Commands that change the chain or look after it: its stores, its keys, and `doctor`."""

from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

import typer

from tiendas.cli.options import Yes, confirm, connect
from tiendas.system.commands import DEFAULT_CONFIG, AsJson, Author, ConfigDir, StoreOption
from tiendas.system.output import Output, counted

if TYPE_CHECKING:
    from tiendas.operator.admin.membership import StoreChange
    from tiendas.operator.chain import Chain
    from tiendas.settings.config import KeyKind


class KeyStep(StrEnum):
    SHOW = "show"
    ROTATE = "rotate"
    ADD = "add"
    PROMOTE = "promote"
    DROP = "drop"


class KeyName(StrEnum):
    ORDERS = "orders"
    ADMIN = "admin"


def add_store(
    name: Annotated[str, typer.Argument(metavar="NAME", help="What people call it.")],
    address: Annotated[
        str | None,
        typer.Option(metavar="IP:PORT", help="Default, on one machine: the next free port."),
    ] = None,
    store: Annotated[int | None, typer.Option("--id", metavar="ID", help="Default: next.")] = None,
    config: ConfigDir = DEFAULT_CONFIG,
    as_json: AsJson = False,
) -> None:
    """Add a store to the ring. The others keep running."""
    from tiendas.operator.admin import membership

    with connect(config) as chain:
        it = membership.add_store(chain, name.strip(), address, store)
        then = f"Put its stock in stock{it.store.id}.csv, and run `tiendas local {it.store.id}`."
        _show(Output(as_json), chain, it, "added", f"is added, on {it.store.address}. {then}")


def pause(store: StoreOption, config: ConfigDir = DEFAULT_CONFIG, as_json: AsJson = False) -> None:
    """Stop a store from taking new web orders. Its counter and its pickups go on."""
    from tiendas.operator.admin.membership import set_paused

    with connect(config) as chain:
        it = set_paused(chain, store, True)
        _show(Output(as_json), chain, it, "paused", "is paused: it takes no new web orders.")


def resume(store: StoreOption, config: ConfigDir = DEFAULT_CONFIG, as_json: AsJson = False) -> None:
    """Let a paused store take web orders again."""
    from tiendas.operator.admin.membership import set_paused

    with connect(config) as chain:
        it = set_paused(chain, store, False)
        _show(Output(as_json), chain, it, "resumed", "takes web orders again.")


def retire(
    store: StoreOption,
    lost: Annotated[
        bool, typer.Option("--lost", help="Its ledger is gone, and it will never start again.")
    ] = False,
    yes: Yes = False,
    author: Author = None,
    config: ConfigDir = DEFAULT_CONFIG,
    as_json: AsJson = False,
) -> None:
    """Take an emptied store out of the ring for good."""
    from tiendas.operator.admin import membership
    from tiendas.operator.side_doors import stamp

    with connect(config) as chain:
        if lost and not yes:
            confirm(f"Give up on {chain.title(store)}, its stock and its open orders, for good?")
        if lost:
            it = membership.retire_lost(chain, store, stamp(author, f"store {store} was lost"))
        else:
            it = membership.retire(chain, store)
        then = " Run `ecommerce reconcile` for each channel: it lists the orders to settle." * lost
        _show(Output(as_json), chain, it, "retired", f"is retired.{then}")


def _show(out: Output, chain: "Chain", it: "StoreChange", status: str, told: str) -> None:
    line = {"store": it.store.id, "status": status, "address": it.store.address}
    out.result(line | {"behind": it.behind}, f"S{it.store.title[1:]} {told}")
    if it.behind:
        out.note(f"Not yet known to {chain.title(*it.behind)}: it will spread there by itself.")


def keys(
    step: Annotated[
        KeyStep,
        typer.Argument(
            metavar="[STEP]", help="On one machine, rotate. On several: add, promote, drop."
        ),
    ] = KeyStep.SHOW,
    only: Annotated[KeyName | None, typer.Option(help="Just this key. Default: both.")] = None,
    force: Annotated[
        bool, typer.Option("--force", help="Take the step even if a store could be locked out.")
    ] = False,
    config: ConfigDir = DEFAULT_CONFIG,
    as_json: AsJson = False,
) -> None:
    """Show the keys' fingerprints, or change the keys while the stores run."""
    from tiendas.operator.admin import rotation
    from tiendas.settings.keys import key_digest

    out = Output(as_json)
    both: tuple[KeyKind, ...] = "orders", "admin"
    kinds = [kind for kind in both if only in (None, kind)]
    with connect(config) as chain:
        if step is KeyStep.ROTATE:
            rotation.rotate(chain, kinds)
        elif step is not KeyStep.SHOW:
            steps = {"add": rotation.add, "promote": rotation.promote, "drop": rotation.drop}
            steps[step](chain, kinds, force=force)
        files = {kind: rotation.read(chain.config, kind) for kind in kinds}
        if step is not KeyStep.SHOW and chain.config.network.on_loopback:
            rotation.without_these_keys(chain, kinds)  # waits until the stores have them
    rows = []
    for kind, found in files.items():
        seals, *opens = map(key_digest, found)
        rows.append((kind, seals, opens, rotation.next_step(found) if opens else None))
    out.table(
        ("key", "seals", "also_opens", "next_step"), rows, optional=("also_opens", "next_step")
    )
    if step is not KeyStep.SHOW:
        out.note(
            "Every other machine, web servers too, gets the keys by `tiendas invite` and `join`."
        )


def doctor(
    backup_age: Annotated[
        str, typer.Option(metavar="TIME", help="Warn of a backup older than this.")
    ] = "26h",
    strict: Annotated[bool, typer.Option("--strict", help="Exit 1 on a warning too.")] = False,
    config: ConfigDir = DEFAULT_CONFIG,
    as_json: AsJson = False,
) -> None:
    """Name what is wrong: a dead link, a wrong key, a differing file, a clock, an old backup."""
    from tiendas.model.durations import parse_duration
    from tiendas.operator.admin.doctor import diagnose

    out = Output(as_json)
    with connect(config) as chain:
        found = diagnose(chain, parse_duration(backup_age, "--backup-age"))
    if found:
        rows = [(it.status, it.check, it.store, it.message) for it in found]
        out.table(("status", "check", "store", "message"), rows)
    faults = sum(it.status == "fault" for it in found)
    warnings = len(found) - faults
    out.result(
        {"status": "fault" if faults else "ok", "faults": faults, "warnings": warnings},
        f"Checked links, keys, network files, clocks and backups: {counted(faults, 'fault')}, "
        f"{counted(warnings, 'warning')}.",
    )
    raise typer.Exit(bool(faults or (strict and warnings)))
