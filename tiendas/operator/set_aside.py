"""Data is never deleted: a reset or a restore moves it into a dated folder."""

import shutil
import time
from collections.abc import Sequence
from contextlib import ExitStack, closing
from itertools import count
from pathlib import Path

import apsw

from tiendas.errors import Refused
from tiendas.files.config import Config
from tiendas.files.durable import sync
from tiendas.operator.chain import Chain
from tiendas.store.tenancy import is_running, sole_tenant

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
            locks.enter_context(sole_tenant(config, store.id))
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
