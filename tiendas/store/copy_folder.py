"""The files in `data/copies`. Stores that share a folder each have their own."""

import time
from itertools import count
from pathlib import Path

from tiendas.settings.config import Config
from tiendas.store.database import Database

ENDINGS = ("-wal", "-shm", "")


def copies_of(config: Config, store: int) -> dict[int, Path]:
    """Those in this folder, by their holder. One that was set aside is left out."""
    paths = {each.id: CopyFolder(config, each.id).path(store) for each in config.network.stores}
    return {holder: path for holder, path in paths.items() if path.exists()}


class CopyFolder:
    def __init__(self, config: Config, holder: int) -> None:
        self._folder = config.data / "copies"
        self._holder = holder

    def has(self, store: int) -> bool:
        return self.path(store).exists()

    def open(self, store: int) -> Database:
        self._folder.mkdir(mode=0o700, exist_ok=True)
        return Database(self.path(store), store)

    def set_aside(self, store: int) -> str:
        stem = self._folder / f"old-store{store}-at{self._holder}-{time.strftime('%Y%m%d-%H%M%S')}"
        names = (Path(f"{stem}-{number}.db") for number in count(1))
        target = next(name for name in names if not name.exists())
        for ending in ENDINGS:
            if (file := Path(f"{self.path(store)}{ending}")).exists():
                file.rename(f"{target}{ending}")
        return str(target)

    def path(self, store: int) -> Path:
        return self._folder / f"store{store}-at{self._holder}.db"
