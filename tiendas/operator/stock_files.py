"""A file of deliveries or counts, for one store or for many. Running it again repeats nothing."""

from collections.abc import Mapping
from hashlib import blake2s
from pathlib import Path
from typing import Literal, NamedTuple

from msgspec.msgpack import encode
from msgspec.structs import replace

from tiendas.model.errors import BadInput, Facts, NoAnswer, ReasonCode, Refused, TiendasError
from tiendas.model.ids import printable
from tiendas.model.records import Caveat, Stamp, caveat_of
from tiendas.operator import back_room
from tiendas.operator.chain import Chain
from tiendas.operator.side_doors import stamp
from tiendas.settings.config import Config
from tiendas.tables.stock import StockTable, read_stock

MAX_STORE_BYTES = 44 * 2**20  # so that the command, and its longer answer, each fit in a message
CORRECTION_S = 12 * 3600


class Loaded(NamedTuple):
    name: str
    tables: dict[int, StockTable]
    skipped: list[str]
    notes: list[str]
    account: dict[str, object]  # the platform, the columns and the notes, for programs


class Outcome(NamedTuple):
    booked: list[back_room.Booked]
    failures: list[str]


def load(
    path: Path,
    config: Config,
    *,
    store: int | None = None,
    columns: Mapping[str, str] | None = None,
    skip_invalid: bool = False,
    is_count: bool = False,
) -> Loaded:
    """Checks the whole file. With `store`, the rows of other stores are left out."""
    network = config.network
    if store is not None:
        network.store(store)
    file = read_stock(
        path, stores=network.names, columns=columns, skip_invalid=skip_invalid, is_count=is_count
    )
    tables = {}
    for named, table in file.by_store.items():
        target = store if named is None else named
        if table.quantities and target is None:
            raise BadInput(f"{path} has no store column: say which store it is for, with --id ID")
        if table.quantities and target is not None and store in (None, target):
            tables[network.store(target).id] = table
        elif table.quantities:
            file.account.remark("The rows of other stores were left out", f"store {target}")
    if not tables and any(table.quantities for table in file.by_store.values()):
        raise BadInput(
            f"{path} has no rows for store {store}; --map store= ignores its store column"
        )
    for table in tables.values():
        if len(encode(table)) > MAX_STORE_BYTES:
            raise BadInput(f"{path} holds over 44 MiB of ids and names for one store: split it")
    name = printable(path.name)[:150].strip()
    return Loaded(name, tables, file.skipped, file.notes, file.as_json())


def book(
    chain: Chain,
    file: Loaded,
    kind: Literal["receive", "count"],
    *,
    author: str | None = None,
    reason: str | None = None,
    ref: str | None = None,
    taken_at: float | None = None,
    dry_run: bool = False,
    again: bool = False,
) -> Outcome:
    """Each store takes all of its rows or none. One that fails does not hold up the others.

    With no `ref`, the file's name and rows are the ref, unless it is to be booked `again`.
    """
    if again and ref is not None:
        raise BadInput("--again is for a file with no --ref; to book it anew, give another ref")
    by = stamp(author, reason or file.name, ref)
    if skipped := bool(file.skipped):
        by = replace(by, reason=f"{by.reason} (bad rows skipped)")
    own_refs = ref is None and not again
    _, silent = chain.readable(*file.tables) if file.tables else ([], [])
    booked, failures = [], []
    for store, table in sorted(file.tables.items()):
        if store in silent:
            continue
        prefix = f"{kind} {file.name} "
        its = replace(by, ref=prefix + _digest(table, kind)) if own_refs else by
        try:
            if kind == "count":
                done = back_room.count(chain, store, table, its, taken_at=taken_at, dry_run=dry_run)
            else:
                if own_refs:
                    _refuse_a_correction(chain, store, prefix, its)
                done = back_room.receive(
                    chain, store, table, its, dry_run=dry_run, rows_skipped=skipped
                )
            booked.append(done)
        except BadInput:
            raise
        except NoAnswer:
            silent.append(store)
        except TiendasError as error:
            failures.append(str(error))
    if silent:
        failures.append(str(chain.no_answer(silent, f"{file.name} is not finished")))
    if failures and (silent or booked) and not dry_run:
        how = f" with --ref {by.ref} in place of --again" if again else ""
        failures.append(f"Then run this again{how}: no store books the file twice.")
    return Outcome(booked, failures)


def _digest(table: StockTable, kind: str) -> str:
    """Of one store's rows, in any order. Other names or safety stocks make no new delivery."""
    rows = table if kind == "count" else table.quantities
    return blake2s(encode(rows, order="deterministic"), digest_size=8).hexdigest()


def _refuse_a_correction(chain: Chain, store: int, prefix: str, by: Stamp) -> None:
    """Mending the skipped rows and running the whole file would book the good rows twice."""
    entries = chain.ledger(store, prefix, CORRECTION_S)
    earlier = {(entry.stamp.ref, caveat_of(entry)) for entry in entries}
    in_part = [ref for ref, caveat in earlier if caveat is Caveat.ROWS_SKIPPED]
    if any(ref.startswith(prefix) for ref in in_part) and all(ref != by.ref for ref, _ in earlier):
        raise Refused(
            f"{chain.title(store)} has just received the good rows of a file of this name. Put the "
            "corrected rows in a file of their own, or add --again if all this is a new delivery",
            ReasonCode.CORRECTED_FILE,
            Facts(stores=(store,)),
        )
