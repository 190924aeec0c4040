"""Whether a store's config gives its jobs process work that no command will announce."""

import re
from contextlib import suppress

from tiendas.settings.config import Config, own_file

MAX_READ_BYTES = 2**20

_SCHEDULE = re.compile(rb"""^(?:\xef\xbb\xbf)?[ \t]*\[?[ \t]*["']?schedule\b""", re.MULTILINE)
_HOME = re.compile(rb"^home[ \t]*=[ \t]*([0-9]{1,9})\b")


class ScheduleProbe:
    """It only skims the files, as selling waits meanwhile. A wrong yes costs an idle process."""

    def __init__(self, config: Config, store: int) -> None:
        self._config, self._store = config, store
        self._without: set[object] = set()  # versions of files that hold no schedule for it

    def exists(self) -> bool:
        if own_file(self._config.folder, "watchers", self._store).exists():
            return True
        known, self._without = self._without, set()
        for path in self._config.folder.glob("flows/**/*.toml"):
            with suppress(OSError):
                status = path.stat()
                version = path, status.st_ino, status.st_mtime_ns, status.st_size
                is_readable = path.is_file() and status.st_size <= MAX_READ_BYTES
                if version not in known and is_readable and self._is_mine(path.read_bytes()):
                    return True
                self._without.add(version)
        return False

    def _is_mine(self, flow: bytes) -> bool:
        if not _SCHEDULE.search(flow):
            return False
        top = flow.partition(b"\n[")[0].splitlines()
        return all(int(home[1]) == self._store for home in map(_HOME.match, top) if home)
