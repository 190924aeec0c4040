"""Verified copies of a store's database: taking one while it trades, and bringing one back."""

import os
import re
import shutil
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from datetime import UTC, datetime
from itertools import count
from pathlib import Path

import apsw
from msgspec import Struct

from tiendas.model.errors import BadInput, NoAnswer, Refused, StorageError
from tiendas.model.packing import Damaged
from tiendas.model.records import Remembered, Stamp
from tiendas.operator.chain import Chain
from tiendas.protocol.commands import Done, ReadStatus
from tiendas.settings.config import Config
from tiendas.store.database import FORMAT, Database
from tiendas.store.database_lock import is_running, lock_database
from tiendas.system import storage
from tiendas.system.files import sync

BACKUPS = "backups"


def refuse_reset_if_running(chain: Chain) -> None:
    config = chain.config
    running = [each.id for each in config.network.stores if is_running(config, each.id)]
    # A store on another machine counts too: it would remember what the journals here forget.
    if running := running or list(chain.statuses(silence_s=0.5)):
        raise Refused(f"still running: {chain.title(*running)}. Stop every store, then reset")


def resettable(config: Config) -> list[Path]:
    found = sorted(config.data.iterdir()) if config.data.is_dir() else []
    return [path for path in found if path.name != BACKUPS and path.suffix != ".lock"]


def reset(chain: Chain) -> Path | None:
    """Moves all data but the backups aside, and returns where to. None if there was none."""
    config = chain.config
    refuse_reset_if_running(chain)
    with ExitStack() as locks:
        for store in config.network.stores:
            locks.enter_context(lock_database(config, store.id))
        for path in config.data.glob("*.db"):
            if _is_open_elsewhere(path):
                raise Refused(
                    f"{path} is in use: stop every ecommerce, job and console, then reset"
                )
        return set_aside(resettable(config), config.folder / "data")


def database_files(config: Config, store: int) -> list[Path]:
    # The log goes first: left behind, it would be applied to the next database of that name.
    endings = ("-wal", "-shm", "-journal", "-mark", "")
    return [path for end in endings if (path := Path(f"{config.database(store)}{end}")).exists()]


def set_aside(paths: Sequence[Path], stem: Path) -> Path | None:
    if not paths:
        return None
    dated = f"{stem}-{time.strftime('%Y%m%d-%H%M%S')}"
    names = (Path(f"{dated}-{number}" if number > 1 else dated) for number in count(1))
    folder = next(name for name in names if not name.exists())
    folder.mkdir(mode=0o700)
    for path in paths:
        shutil.move(path, folder / path.name)  # the data folder may be a disk of its own
    sync(folder)
    sync(paths[0].parent)
    return folder


def _is_open_elsewhere(database: Path) -> bool:
    try:
        with closing(apsw.Connection(str(database), flags=apsw.SQLITE_OPEN_READWRITE)) as db:
            db.execute("PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE; COMMIT").fetchall()
    except apsw.Error as error:  # a damaged file is a good reason to reset
        return isinstance(error, apsw.BusyError)
    return False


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
    with lock_database(config, store):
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
