"""How store databases and journals open SQLite, and how its errors are put to a person."""

import os
from collections.abc import Callable
from contextlib import AbstractContextManager, closing
from pathlib import Path
from typing import NamedTuple

import apsw

from tiendas.model.errors import StorageError
from tiendas.model.packing import Damaged

BUSY_TIMEOUT_MS = 30_000

_DAMAGE = Damaged, UnicodeDecodeError, apsw.CorruptError, apsw.NotADBError


class Format(NamedTuple):
    what: str
    application_id: int
    version: int
    schema: str
    remedy: str  # for a damaged file
    upgrade: Callable[[apsw.Connection], None] | None = None  # from the version before


def explain(error: Exception, path: object, form: Format) -> StorageError:
    no_shared_memory = getattr(error, "extendedresult", 0) == apsw.SQLITE_IOERR_SHMSIZE
    if isinstance(error, apsw.FullError) or no_shared_memory:
        return StorageError(f"the disk of {path} is full: make room, then start again")
    if isinstance(error, _DAMAGE):
        return StorageError(f"{path} is damaged ({error}): {form.remedy}")
    if isinstance(error, apsw.SQLError):
        return StorageError(
            f"SQLite refused a statement on {path} ({error}). The fault is in tiendas, so leave "
            "the file as it is, and report this message"
        )
    if isinstance(error, apsw.BusyError):
        return StorageError(f"another process keeps {path} locked: it may be stopped or stuck")
    return StorageError(f"cannot read or write {path} ({error}): check the disk and permissions")


class _Explained(NamedTuple):
    """Every step of a store enters it, and a generator would cost several times as much."""

    path: object
    form: Format

    def __enter__(self) -> None:
        pass

    def __exit__(self, _kind: object, error: BaseException | None, _trace: object) -> None:
        if error and isinstance(error, (apsw.Error, *_DAMAGE)):
            raise explain(error, self.path, self.form) from error


def explained(path: object, form: Format) -> AbstractContextManager[None]:
    """It may be entered any number of times."""
    return _Explained(path, form)


def connect(path: Path | None, form: Format, *, read_only: bool = False) -> apsw.Connection:
    """Opens a database, and makes it if it is new. With no path it is in memory."""
    flags = apsw.SQLITE_OPEN_READWRITE | (0 if read_only else apsw.SQLITE_OPEN_CREATE)
    with explained(path, form):
        db = apsw.Connection(str(path.absolute()) if path else ":memory:", flags=flags)
        db.set_busy_timeout(BUSY_TIMEOUT_MS)
        try:
            db.pragma("synchronous", "FULL")  # the first to read the file's header and schema
        except apsw.SQLError as error:
            raise Damaged(str(error)) from error
        db.pragma("fullfsync", True)  # macOS does not reach the disk otherwise
        db.pragma("query_only", read_only)
        if not read_only and not db.pragma("user_version"):
            _create(db, form)
        if db.pragma("application_id") != form.application_id:
            raise StorageError(f"{path} is not {form.what}")
        if form.upgrade and db.pragma("user_version") == form.version - 1:
            db = _upgraded(_scratch_copy(db) if read_only else db, form)
            db.pragma("query_only", read_only)
        if (version := db.pragma("user_version")) != form.version:
            raise StorageError(
                f"{path} has format {version}, and this tiendas reads {form.version}: upgrade it"
            )
        if not read_only:
            _use_wal(db)
    return db


def create(path: Path, form: Format) -> None:
    """Makes a database that appears whole or not at all. Nobody else may be making it."""
    draft = path.with_name(path.name + ".new")
    for leftover in (f"{path}-wal", f"{path}-shm", draft, f"{draft}-journal", f"{draft}-wal"):
        Path(leftover).unlink(missing_ok=True)
    with explained(path, form):
        connect(draft, form).close()
    os.replace(draft, path)


def _create(db: apsw.Connection, form: Format) -> None:
    db.execute("BEGIN IMMEDIATE")  # another process may be making it at this moment
    if not db.execute("SELECT count(*) FROM sqlite_schema").get:
        db.execute(form.schema)
        db.pragma("application_id", form.application_id)
        db.pragma("user_version", form.version)
    db.execute("COMMIT")


def _scratch_copy(db: apsw.Connection) -> apsw.Connection:
    """A reader must not change the file, which an older program may be writing."""
    copy = apsw.Connection("")  # a temporary file, which goes when it is closed
    with closing(db), copy.backup("main", db, "main") as copying:
        copying.step()
    return copy


def _upgraded(db: apsw.Connection, form: Format) -> apsw.Connection:
    assert form.upgrade
    try:
        db.execute("BEGIN IMMEDIATE")
        if db.pragma("user_version") < form.version:  # another process may have been first
            form.upgrade(db)
            db.pragma("user_version", form.version)
        db.execute("COMMIT")
    except BaseException:
        db.close()
        raise
    return db


def _use_wal(db: apsw.Connection) -> None:
    # Changing the mode can report "busy" without waiting, when two processes try at once.
    for tries_left in reversed(range(200)):
        try:
            db.pragma("journal_mode", "WAL")
            break
        except apsw.BusyError:
            if not tries_left:
                raise
            apsw.sleep(10)
    db.pragma("wal_autocheckpoint", 256)  # a sync costs double while the log's file still grows
    db.pragma("journal_size_limit", 64 * 2**20)
