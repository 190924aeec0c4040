"""A file of deliveries or counts, for one store or for many. Running it again repeats nothing."""

import shlex
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from hashlib import blake2s
from pathlib import Path
from typing import Literal, NamedTuple

from msgspec.msgpack import encode
from msgspec.structs import replace

from tiendas.model.errors import BadInput, Facts, NoAnswer, ReasonCode, Refused, TiendasError
from tiendas.model.ids import printable, product_key
from tiendas.model.products import ProductEdit
from tiendas.model.records import Caveat, Moved, Why, caveat_of
from tiendas.model.values import drawn
from tiendas.operator import back_room, products
from tiendas.operator.chain import Chain
from tiendas.operator.side_doors import stamp
from tiendas.operator.uploads import is_used
from tiendas.settings.config import Config
from tiendas.system.output import local_time
from tiendas.tables.stock import StockTable, read_stock

CORRECTION_S = 12 * 3600
SIMILAR_S = 31 * 24 * 3600  # how far back a delivery is compared with others


class Loaded(NamedTuple):
    name: str
    tables: dict[int, StockTable]
    skipped: list[str]
    notes: list[str]
    account: dict[str, object]  # the platform, the columns and the notes, for programs
    edits: Sequence[ProductEdit] = ()  # barcodes, and the products that it gives no stock


class Outcome(NamedTuple):
    booked: list[back_room.Booked]
    failures: list[str]
    catalogue: products.LoadedProducts  # of what the file has beside its stock


@dataclass
class _Delivery:
    """An earlier file, and how many of its rows a new one has too."""

    at: float
    caveat: Caveat
    rows: int = 0
    shared: int = 0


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
    name = printable(path.name)[:150].strip()
    stocked = {key for table in file.by_store.values() for key in table.quantities}
    edits = file.details.edits(booked=stocked)
    return Loaded(name, tables, file.skipped, file.notes, file.as_json(), edits)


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
    confirmed: bool = False,
) -> Outcome:
    """Each store takes all of its rows or none. One that fails does not hold up the others.

    With no `ref`, the file's name and rows are the ref, unless it is to be booked `again`.
    `taken_at` is when the count was taken, or when the delivery arrived.
    """
    if again and ref is not None:
        raise BadInput("--again is for a file with no --ref; to book it anew, give another ref")
    prefix = f"{kind} {file.name} "
    by = stamp(author, reason or file.name, ref)
    if again:  # later files are compared with this one too
        by = replace(by, ref=prefix + by.ref)
    if skipped := bool(file.skipped):
        by = replace(by, reason=f"{by.reason} (bad rows skipped)")
    own_refs = ref is None and not again
    _, silent = chain.readable(*file.tables) if file.tables else ([], [])
    booked, failures = [], []
    for store, table in sorted(file.tables.items()):
        if store in silent:
            continue
        its = replace(by, ref=prefix + _digest(table, kind)) if own_refs else by
        try:
            if kind == "count":
                done = back_room.count(
                    chain,
                    store,
                    table,
                    its,
                    taken_at=taken_at,
                    dry_run=dry_run,
                    confirmed=confirmed,
                )
            else:
                if own_refs and not is_used(chain, store, its.ref):
                    rows = drawn(table.quantities, products.draws(chain, store, table.quantities))
                    _refuse_a_repeat(chain, store, prefix, rows)
                done = back_room.receive(
                    chain,
                    store,
                    table,
                    its,
                    arrived_at=taken_at,
                    dry_run=dry_run,
                    rows_skipped=skipped,
                    confirmed=confirmed,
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
        how = f" with --ref {shlex.quote(by.ref)} in place of --again" if again else ""
        failures.append(f"Then run this again{how}: no store books the file twice.")
    described = products.LoadedProducts([], [])
    if file.edits and (booked or not file.tables):
        asked = booked[0].store if booked else None
        if dry_run:
            described.new.extend(_new_without_stock(chain, file, asked))
        else:
            described = products.load(chain, file.edits, author, asked)
    return Outcome(booked, failures, described)


def _new_without_stock(chain: Chain, file: Loaded, store: int | None) -> list[str]:
    named = {product_key(each.product): each.product for each in file.edits}
    keys = [key for key in named if not any(key in it.quantities for it in file.tables.values())]
    known = products.look_up(chain, keys, store)
    return [named[key] for key in keys if key not in known]


def _digest(table: StockTable, kind: str) -> str:
    """Of one store's rows, in any order. Other names or safety stocks make no new delivery."""
    rows = table if kind == "count" else table.quantities
    return blake2s(encode(rows, order="deterministic"), digest_size=8).hexdigest()


def _refuse_a_repeat(chain: Chain, store: int, prefix: str, rows: dict[str, int]) -> None:
    """A file that was renamed, mended or added to would book its old rows a second time."""
    earlier: dict[str, _Delivery] = {}
    for entry in chain.ledger(store, "receive ", SIMILAR_S):
        ref, record = entry.stamp.ref, entry.record
        if ref.startswith("receive ") and isinstance(record, Moved) and record.why is Why.DELIVERY:
            it = earlier.setdefault(ref, _Delivery(entry.at, caveat_of(entry)))
            for lines in (record.changes, record.counted):
                it.rows += sum(map(bool, lines.values()))
                it.shared += sum(rows.get(key) == units > 0 for key, units in lines.items())
    size, where = sum(map(bool, rows.values())), Facts(stores=(store,))
    for ref, it in reversed(earlier.items()):
        same_name = ref.startswith(prefix)
        if same_name and it.caveat is Caveat.ROWS_SKIPPED and time.time() - it.at < CORRECTION_S:
            raise Refused(
                f"{chain.title(store)} has just received the good rows of a file of this name. Put "
                "the corrected rows in a file of their own, or add --again if all this is a new "
                "delivery",
                ReasonCode.CORRECTED_FILE,
                where,
            )
        most_of_both = 2 * it.shared >= max(size, it.rows)
        if it.shared and (most_of_both or (same_name and it.shared == it.rows)):
            name = ref.removeprefix("receive ").rpartition(" ")[0]
            when = local_time(datetime.fromtimestamp(it.at, UTC))
            raise Refused(
                f"{chain.title(store)} received {it.shared:,} of these {size:,} rows on {when}, in "
                f"{name}. Nothing was booked. Put any new rows in a file of their own, or add "
                "--again if all this is a new delivery",
                ReasonCode.SIMILAR_DELIVERY,
                where,
            )
