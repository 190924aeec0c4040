"""Reads the files that this store's jobs have offered, for whoever downloads one."""

import os
from pathlib import Path

from tiendas.jobs.define.context import described_file, inside
from tiendas.jobs.model.requests import ReadFile
from tiendas.jobs.rules.context import EngineContext, EnginePart
from tiendas.model.errors import ReasonCode, Refused

PIECE_BYTES = 2**18


class OfferedFiles(EnginePart):
    def __init__(self, context: EngineContext, work_folder: Path) -> None:
        super().__init__(context)
        self.requests = {ReadFile: self._read}
        self._folder = work_folder

    def _read(self, asked: ReadFile) -> bytes:
        name, store = asked.file.name, self.context.store
        try:
            # A pipe in the file's place must not hold this process up.
            descriptor = os.open(inside(self._folder, name), os.O_RDONLY | os.O_NONBLOCK)
            try:
                if described_file(name, os.fstat(descriptor)) == asked.file:
                    return os.pread(descriptor, PIECE_BYTES, asked.start)
            finally:
                os.close(descriptor)
        except OSError as error:
            raise Refused(f"store {store} cannot read {name}: {error.strerror}") from None
        raise Refused(f"{name} has been written again since that run", ReasonCode.STALE)
