"""The lock that gives a store's database one writer."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from tiendas.model.errors import Refused, StorageError
from tiendas.settings.config import Config
from tiendas.system.files import inherit_owner


class AlreadyRunning(Refused):
    pass


@contextmanager
def lock_database(config: Config, store: int, *, wait_s: float = 0.5) -> Iterator[None]:
    """Held while the store runs. The system frees it if the process dies."""
    config.make_data_folder()
    lock = FileLock(config.database(store).with_suffix(".lock"))
    try:
        lock.acquire(timeout=wait_s)  # `is_running` may have it for an instant
    except Timeout:
        raise AlreadyRunning(f"store {store} is already running on {config.folder}") from None
    except OSError as error:
        raise StorageError(f"cannot lock {lock.lock_file}: {error.strerror}") from None
    try:
        inherit_owner(Path(lock.lock_file))
        yield
    finally:
        lock.release()


def is_running(config: Config, store: int) -> bool:
    """Whether the store runs on this config folder."""
    if not config.data.is_dir():
        return False
    try:
        with lock_database(config, store, wait_s=0):
            return False
    except AlreadyRunning:
        return True
