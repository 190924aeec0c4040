"""Verified copies of a store's database: taking one while it trades, and bringing one back."""

import os
import re
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path

import apsw
from msgspec import Struct

from tiendas import storage
from tiendas.errors import BadInput, NoAnswer, Refused, StorageError
from tiendas.files.config import Config
from tiendas.files.durable import sync
from tiendas.operator.chain import Chain
from tiendas.operator.set_aside import BACKUPS, database_files, set_aside
from tiendas.packing import Damaged
from tiendas.protocol.commands import Done, ReadStatus
from tiendas.protocol.records import Remembered, Stamp
from tiendas.store.database import FORMAT, Database
from tiendas.store.tenancy import is_running, sole_tenant

MEMO = "last backup"  # its text is the time, by the store's clock
_WHEN = "%Y%m%dT%H%M%S.%fZ"


class Backup(Struct, frozen=True):
    store: int
    file: str
    entries: int
    last_entry_at: datetime
    bytes: int
    removed: list[str] = []  # older backups, beyond those to keep


class Restored(Struct, frozen=True):
    store: int
    file: str
    entries: int
    last_entry_at: datetime
    set_aside: str | None  # the folder with the files that it replaced


def local_stores(config: Config) -> list[int]:
    return [each.id for each in config.network.active if config.database(each.id).exists()]


def backups_of(config: Config, store: int, folder: Path | None = None) -> list[Path]:
    """Those that `backup` named itself, oldest first."""
    own = re.compile(rf"store{store}-\d{{8}}T\d{{6}}\.\d{{6}}Z\.db")
    found = (folder or config.data / BACKUPS).glob(f"store{store}-*.db")
    return sorted(path for path in found if own.fullmatch(path.name))


def taken_at(backup_file: Path) -> float:
    when = datetime.strptime(backup_file.stem.partition("-")[2], _WHEN)
    return when.replace(tzinfo=UTC).timestamp()


def backup(
    chain: Chain, store: int, by: Stamp, *, to: Path | None = None, keep: int | None = None
) -> Backup:
    """`to` is a folder, or a new file's name that ends in .db. `keep` prunes the folder."""
    config = chain.config
    source = config.database(config.network.store(store, retired_too=True).id)
    if not source.exists():
        raise Refused(f"there is no {source}: back up {chain.title(store)} on its own machine")
    named = to is not None and names_a_file(to)
    if keep is not None and (keep < 1 or named):
        raise BadInput("--keep takes a number from 1 up, and a folder to keep the backups in")
    now = datetime.now(UTC)
    target = (
        to if to and named else (to or config.data / BACKUPS) / f"store{store}-{now:{_WHEN}}.db"
    )
    if target.exists():
        raise Refused(f"{target} exists already: choose another name")
    target.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with _verified_copy(source, store, target.parent) as (draft, entries, last_at):
        _put_in_place(draft, target)
    if is_running(config, store):
        with suppress(NoAnswer):  # the backup is good even so
            chain.write(store, Remembered(MEMO, f"{now.timestamp():.0f}"), by, Done)
    older = [each for each in backups_of(config, store, target.parent) if each != target]
    removed = older[: max(0, len(older) + 1 - keep)] if keep else []
    for path in removed:
        path.unlink(missing_ok=True)
    size = target.stat().st_size
    return Backup(store, str(target), entries, last_at, size, list(map(str, removed)))


def names_a_file(path: Path) -> bool:
    return not path.is_dir() and (path.exists() or path.suffix in (".db", ".sqlite", ".bak"))


def restore(chain: Chain, store: int, source: Path | None = None) -> Restored:
    """From a file, or the newest backup in a folder. The store freezes when it next starts."""
    config = chain.config
    target = config.database(config.network.store(store).id)
    if source is None or source.is_dir():
        if not (found := backups_of(config, store, source)):
            where = source or config.data / BACKUPS
            raise BadInput(f"{where} has no backup of store {store}: name the file to restore")
        source = found[-1]
    if not source.is_file():
        raise BadInput(f"there is no file {source}")
    running = Refused(f"{chain.title(store)} is running: stop it, then restore it")
    if is_running(config, store):
        raise running
    with sole_tenant(config, store):
        if chain.doors.ask_each({store: ReadStatus()}, silence_s=0.5):
            raise running  # from another folder, or on another machine
        with _verified_copy(source, store, config.data) as (draft, entries, last_at):
            aside = set_aside(database_files(config, store), config.data / f"replaced-store{store}")
            _put_in_place(draft, target)
    return Restored(store, str(source), entries, last_at, str(aside) if aside else None)


@contextmanager
def _verified_copy(source: Path, store: int, folder: Path) -> Iterator[tuple[Path, int, datetime]]:
    """A draft in `folder`, with its number of entries and the time of the last."""
    descriptor, name = tempfile.mkstemp(".part", ".tiendas-", folder)  # mode 0600
    os.close(descriptor)
    draft = Path(name)
    try:
        with closing(Database(source, store, read_only=True)) as original:
            _copy(original, draft)
        with closing(Database(draft, store, read_only=True)) as copy:
            try:
                entries, last_at = _verify(copy)
            except (apsw.Error, Damaged) as error:
                raise StorageError(
                    f"{source} is damaged ({error}): use an earlier backup"
                ) from None
        yield draft, entries, datetime.fromtimestamp(int(last_at), UTC)
    finally:
        for ending in ("", "-journal", "-wal", "-shm"):
            Path(f"{draft}{ending}").unlink(missing_ok=True)


def _copy(original: Database, draft: Path) -> None:
    try:
        with closing(apsw.Connection(str(draft.absolute()))) as copy:
            with copy.backup("main", original.sql, "main") as copying:
                copying.step()  # all in one read transaction, which no writer waits for
            copy.pragma("journal_mode", "DELETE")  # so that it is one file, wherever it is opened
            copy.execute("REPLACE INTO facts VALUES ('backup', ?)", (time.time(),))
    except apsw.Error as error:
        at_fault = draft.parent if isinstance(error, apsw.FullError) else original.path
        raise storage.explain(error, at_fault, FORMAT) from None


def _verify(copy: Database) -> tuple[int, float]:
    if (verdict := copy.sql.execute("PRAGMA integrity_check(1)").get) != "ok":
        raise Damaged(verdict)
    books = copy.load(from_the_start=True)
    if copy.fact("snapshot") and copy.load() != books:
        raise Damaged("its snapshot differs from its ledger")
    if not books.position:
        raise Damaged("its ledger is empty")
    for (ref,) in copy.sql.execute("SELECT ref FROM receipts"):
        copy.receipt(ref)
    return books.position, copy.sql.execute(
        "SELECT at FROM ledger ORDER BY position DESC LIMIT 1"
    ).get


def _put_in_place(draft: Path, target: Path) -> None:
    sync(draft)
    draft.replace(target)
    sync(target.parent)
