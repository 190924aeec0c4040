"""A small file beside a store's database that says how far its ledger has gone.

SQLite takes a damaged or missing write-ahead log for a short one, and drops commits in silence.
This is written after each commit and never synced, so it can lag the ledger but not lead it.
"""

import os
import struct
import zlib
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from tiendas.model.values import Mark

_MARK = struct.Struct("!QQ")


def _checked(body: bytes) -> bytes:
    return body + zlib.crc32(body).to_bytes(4)


def _beside(database: Path) -> Path:
    return database.with_name(database.name + "-mark")


def has_seen(database: Path) -> bool:
    return _beside(database).exists()


def forget(database: Path) -> None:
    """For a database that is about to be made anew."""
    _beside(database).unlink(missing_ok=True)


class HighWaterMark:
    """It only ever adds a warning, so its own failures stop nothing."""

    def __init__(self, database: Path) -> None:
        self._file: BinaryIO | None = None
        self.last_seen: Mark | None = None
        path = _beside(database)
        with suppress(OSError):
            path.touch()
            self._file = path.open("r+b", buffering=0)
            written = self._file.read(_MARK.size + 4)
            if len(written) > _MARK.size and written == _checked(written[: _MARK.size]):
                self.last_seen = Mark(*_MARK.unpack_from(written))

    def see(self, mark: Mark) -> None:
        if self._file and mark != self.last_seen:
            self.last_seen = mark
            with suppress(OSError):
                os.pwrite(self._file.fileno(), _checked(_MARK.pack(mark.boot, mark.position)), 0)

    def close(self) -> None:
        if self._file:
            self._file.close()
