"""Verified copies of a store's database: taking one while it trades, and setting data aside."""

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
from typing import NamedTuple

import apsw
from msgspec import Struct

from tiendas.model.errors import BadInput, NoAnswer, Refused, StorageError
from tiendas.model.packing import Damaged
from tiendas.model.records import Remembered, Stamp
from tiendas.operator.chain import Chain
from tiendas.protocol.commands import Done
from tiendas.protocol.copies import CopyEnd
from tiendas.settings.config import Config
from tiendas.stock.books import Books
from tiendas.store.copy_pages import Pages
from tiendas.store.database import FORMAT, Database
from tiendas.store.database_lock import is_running, lock_database
from tiendas.system import storage
from tiendas.system.files import inherit_owner, sync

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
        config.forget_starts()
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
    inherit_owner(folder)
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
    same_disk: bool = False  # as the store's database, so that it would be lost with it


class Draft(NamedTuple):
    path: Path
    books: Books
    end: CopyEnd


def local_stores(config: Config) -> list[int]:
    return [each.id for each in config.network.active if config.database(each.id).exists()]


def backups_of(config: Config, store: int, folder: Path | None = None) -> list[Path]:
    """Those that `backup` named itself, oldest first: in this folder, or in the usual two."""
    own = re.compile(rf"store{store}-\d{{8}}T\d{{6}}\.\d{{6}}Z\.db")
    folders = [folder] if folder else [config.data / BACKUPS, config.folder / BACKUPS]
    found = [path for each in folders for path in each.glob(f"store{store}-*.db")]
    return sorted((path for path in found if own.fullmatch(path.name)), key=lambda it: it.name)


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
    if target.parent.absolute().parent in (config.data, config.folder):
        inherit_owner(target.parent)
    with verified_copy(source, store, target.parent) as draft:
        put_in_place(draft.path, target)
    if is_running(config, store):
        with suppress(NoAnswer):  # the backup is good even so
            chain.write(store, Remembered(MEMO, f"{now.timestamp():.0f}"), by, Done)
    older = [each for each in backups_of(config, store, target.parent) if each != target]
    removed = older[: max(0, len(older) + 1 - keep)] if keep else []
    for path in removed:
        path.unlink(missing_ok=True)
    file, last_at = target.stat(), datetime.fromtimestamp(int(draft.end.at), UTC)
    same_disk = file.st_dev == source.stat().st_dev
    gone = list(map(str, removed))
    return Backup(store, str(target), draft.end.position, last_at, file.st_size, gone, same_disk)


def names_a_file(path: Path) -> bool:
    return not path.is_dir() and (path.exists() or path.suffix in (".db", ".sqlite", ".bak"))


@contextmanager
def verified_copy(source: Path, store: int, folder: Path) -> Iterator[Draft]:
    """A draft in `folder`, of a store's database, a backup or a neighbour's copy."""
    descriptor, name = tempfile.mkstemp(".part", ".tiendas-", folder)  # mode 0600
    os.close(descriptor)
    draft = Path(name)
    try:
        with closing(Database(source, store, read_only=True)) as original:
            _copy(original, draft)
        with closing(Database(draft, store)) as copy:
            try:
                books, end = _verify(copy)
                copy.sql.pragma("journal_mode", "DELETE")  # one file, wherever it is opened
            except (apsw.Error, Damaged) as error:
                raise StorageError(
                    f"{source} is damaged ({error}): use an earlier backup"
                ) from None
        yield Draft(draft, books, end)
    finally:
        for ending in ("", "-journal", "-wal", "-shm"):
            Path(f"{draft}{ending}").unlink(missing_ok=True)


def _copy(original: Database, draft: Path) -> None:
    try:
        with closing(apsw.Connection(str(draft.absolute()))) as copy:
            with copy.backup("main", original.sql, "main") as copying:
                copying.step()  # all in one read transaction, which no writer waits for
            copy.execute("REPLACE INTO facts VALUES ('backup', ?)", (time.time(),))
    except apsw.Error as error:
        at_fault = draft.parent if isinstance(error, apsw.FullError) else original.path
        raise storage.explain(error, at_fault, FORMAT) from None


def _verify(copy: Database) -> tuple[Books, CopyEnd]:
    if (verdict := copy.sql.execute("PRAGMA integrity_check(1)").get) != "ok":
        raise Damaged(verdict)
    pages = Pages(copy)
    pages.finish()
    books = copy.load(from_the_start=True)
    if copy.fact("snapshot") and copy.load() != books:
        raise Damaged("its snapshot differs from its ledger")
    if not books.position:
        raise Damaged("its ledger is empty")
    for (ref,) in copy.sql.execute("SELECT ref FROM receipts"):
        copy.receipt(ref)
    return books, pages.end(books.era)


def put_in_place(draft: Path, target: Path) -> None:
    sync(draft)
    draft.replace(target)
    inherit_owner(target)
    sync(target.parent)
