"""A store's jobs process: it drives the rules with a database, a pool and the store's socket."""

import os
import select
import socket
import sys
import time
from contextlib import closing, suppress
from math import inf

from filelock import FileLock
from msgspec.msgpack import Decoder, encode

from tiendas import clock
from tiendas.access.file import AccessFile
from tiendas.errors import TiendasError
from tiendas.files.config import Config
from tiendas.frames import Frames
from tiendas.jobs import installing
from tiendas.jobs.access import guard
from tiendas.jobs.database import JobsDatabase
from tiendas.jobs.letters import Message
from tiendas.jobs.pool import Pool
from tiendas.jobs.rules.engine import Engine
from tiendas.jobs.signals import Installed
from tiendas.operator.set_aside import sync
from tiendas.protocol.mail import Call, Posted, Said

HOUSEKEEPING_S = 10.0

_from_store: Decoder[Posted | Call] = Decoder(Posted | Call)


class JobsProcess:
    def __init__(self, config: Config, store: int, frames: Frames, database: JobsDatabase) -> None:
        self._config, self._store = config, store
        self._frames = frames
        self._database = database
        self._pool = Pool(config, store)
        self._engine = Engine(store, database, os.urandom(16), clock.now())
        guard(self._engine, AccessFile(config.folder).read)
        self._installed: list[object] | None = None
        self._flag = config.jobs_flag(store)
        self._is_flagged = self._flag.exists()
        self._housekeeping_at = self._deadline = -inf

    def serve(self) -> None:
        """Until the store closes its end."""
        with closing(self._pool), suppress(EOFError):
            self._step(self._look_at_config())
            while True:
                self._turn()
        self._unflag_if_idle()

    def _turn(self) -> None:
        now, frames = time.monotonic(), self._frames
        deadline = min(self._pool.hand_out(now), frames.deadline(now))
        wait_s = max(0.0, min(deadline, self._deadline, self._housekeeping_at) - now)
        readable, _, _ = select.select([frames, *self._pool.sources(now)], [], [], wait_s)
        now = time.monotonic()
        inputs: list[Posted | Call | Message] = [*self._pool.read(readable, now)]
        if frames in readable:
            came = list(map(_from_store.decode, frames.read()))
            inputs += [*self._look_at_config(), *came]
        if now >= self._housekeeping_at:
            self._housekeeping_at = now + HOUSEKEEPING_S
            inputs += self._look_at_config()
            self._database.prune(time.time())
            self._unflag_if_idle()
        self._step(inputs)

    def _step(self, inputs: list[Posted | Call | Message]) -> None:
        now = clock.now()
        turn = self._engine.step(inputs, now)
        if not self._is_flagged and self._engine.busy:
            self._flag.touch()
            sync(self._flag.parent)
            self._is_flagged = True
        self._database.commit(turn.writes)
        for action in turn.actions:
            self._pool.act(action, now.steady)
        for message in turn.sends:
            self._frames.send(encode(message))
        self._frames.flush()
        self._deadline = turn.deadline

    def _unflag_if_idle(self) -> None:
        if self._is_flagged and not self._engine.busy:
            self._flag.unlink(missing_ok=True)
            self._is_flagged = False

    def _look_at_config(self) -> list[Posted | Call | Message]:
        """Before anything is asked of it, so that an edit counts from the moment it is saved."""
        config, store = self._config, self._store
        with suppress(TiendasError):  # the store tells of a broken network file
            config.reload()
        stores = [each.id for each in config.network.active]
        seen = [stores, *installing.fingerprint(config.folder, store)]
        if seen == self._installed:
            return []
        self._installed = seen
        self._pool.renew()
        catalogue = installing.read_catalogue(config.folder, store, stores, self._pool.describe)
        if catalogue.is_broken:  # open runs must go on asking the same keepers
            catalogue.locks = self._engine.desk.catalogue.locks
        for problem in catalogue.problems:
            self._frames.send(encode(Said(problem, warning=True)))
        return [Installed(catalogue, stores)]


def main(folder: str, store: int) -> None:
    frames = Frames(socket.socket(fileno=sys.stdin.fileno()))
    frames.socket.setblocking(False)
    try:
        config = Config(folder)
        path = config.jobs_database(store)
        # The process of a store that was killed may still be ending its workers.
        lock = FileLock(path.with_suffix(".lock"))
        with lock, closing(JobsDatabase(path)) as database, database.explained():
            JobsProcess(config, store, frames, database).serve()
    except (TiendasError, OSError) as error:
        frames.socket.setblocking(True)
        frames.send(encode(Said(str(error), fatal=True)))
        frames.flush()
        sys.exit(1)


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))
