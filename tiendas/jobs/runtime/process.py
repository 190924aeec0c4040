"""A store's jobs process: it drives the rules with a database, a pool and the store's socket."""

import os
import socket
import sys
import time
from collections.abc import Iterable
from contextlib import closing, suppress
from math import inf

from filelock import FileLock
from msgspec.msgpack import Decoder, encode

from tiendas.jobs.define.catalogue import fingerprint, read_catalogue, versions
from tiendas.jobs.define.flow_files import load_flows, project_files
from tiendas.jobs.model.peer_messages import Message
from tiendas.jobs.model.worker_messages import (
    Contact,
    Ended,
    EventsSent,
    Filed,
    Installed,
    SendEvents,
    Watching,
)
from tiendas.jobs.notify.notifier import Notifier
from tiendas.jobs.notify.watchers_file import read_watchlist
from tiendas.jobs.rules.engine import JobsEngine
from tiendas.jobs.runtime.database import JobsDatabase
from tiendas.jobs.runtime.guards import guard
from tiendas.jobs.runtime.offered_files import OfferedFiles
from tiendas.jobs.runtime.pool import Pool, work_folder
from tiendas.model.errors import TiendasError
from tiendas.protocol.mail import Call, InTouch, Posted, Said
from tiendas.settings.config import Config, own_file
from tiendas.settings.users_file import UsersFile
from tiendas.system import clock, waiting
from tiendas.system.files import sync
from tiendas.system.frames import Frames
from tiendas.system.udp import Waker

HOUSEKEEPING_S = 10.0

_from_store: Decoder[Posted | Call | InTouch] = Decoder(Posted | Call | InTouch)


class JobsProcess:
    def __init__(self, config: Config, store: int, frames: Frames, database: JobsDatabase) -> None:
        self._config, self._store = config, store
        self._frames = frames
        self._database = database
        self._pool = Pool(config, store)
        self._engine = JobsEngine(store, database, os.urandom(16), clock.now())
        self._engine.add(OfferedFiles(self._engine.context, work_folder(config, store)))
        guard(self._engine, UsersFile(config.folder).read)
        self._notifier = Notifier(config, store)
        self._versions: dict[str, list[object]] = {}  # of the files that it has read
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
        sources: list[Frames | Waker] = [frames, self._notifier.waker, *self._pool.sources(now)]
        readable = waiting.readable(sources, wait_s)
        now = time.monotonic()
        inputs: list[Posted | Call | Message] = [*self._pool.read(readable, now)]
        if any(isinstance(each, Ended) for each in inputs):
            inputs += self._pool.linger()
        if frames in readable:
            came = list(map(_from_store.decode, frames.read()))
            is_asked = any(isinstance(each, Call) for each in came)
            inputs += self._look_at_config() if is_asked else self._look_at_jobs()
            inputs += [
                Contact(it.is_cut, it.silent, it.copied) if isinstance(it, InTouch) else it
                for it in came
            ]
        for news in self._notifier.read() if self._notifier.waker in readable else ():
            inputs.append(news)
            if isinstance(news, EventsSent) and news.problem:
                self._warn([f"watcher {news.watcher} will try again: {news.problem}"])
        if now >= self._housekeeping_at:
            self._housekeeping_at = now + HOUSEKEEPING_S
            inputs += self._look_at_config()
            self._database.prune(time.time(), self._engine.watchers.oldest_place)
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
            if isinstance(action, SendEvents):
                self._notifier.send(action)
            else:
                self._pool.act(action, now.steady)
        for event in turn.writes.events:
            if event.kind == "schedule_refused":
                self._warn([f"schedule {event.data['id']} started no {event.flow}: {event.text}"])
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
        return [*self._look_at_jobs(), *self._look_at_watchers(), *self._look_at_flows()]

    def _look_at_jobs(self) -> list[Posted | Call | Message]:
        config, store = self._config, self._store
        with suppress(TiendasError):  # the store tells of a broken network file
            config.reload()
        stores = [each.id for each in config.network.active]
        if not self._has_changed("jobs", [stores, *fingerprint(config.folder, store)]):
            return []
        self._pool.renew()
        catalogue = read_catalogue(config.folder, store, stores, self._pool.describe)
        if catalogue.is_broken:  # open runs must go on asking the same keepers
            catalogue.locks = self._engine.context.catalogue.locks
        self._warn(catalogue.problems)
        return [Installed(catalogue, stores)]

    def _look_at_watchers(self) -> list[Message]:
        path = own_file(self._config.folder, "watchers", self._store)
        if not self._has_changed("watchers", versions([path])):
            return []
        found = read_watchlist(path, self._store)
        self._notifier.configure(found)
        self._warn(found.problems)
        kinds = {name: each.destination for name, each in found.watchers.items()}
        return [Watching({**found.watchers}, kinds, found.problems[0] if found.is_broken else "")]

    def _look_at_flows(self) -> list[Message]:
        folder, first = self._config.folder, [each.id for each in self._config.network.active[:1]]
        if not self._has_changed("flows", [first, *versions(project_files(folder))]):
            return []
        flows, problems = load_flows(folder)
        self._warn(problems.values())
        return [Filed({name: flow.graph().plan for name, flow in flows.items()}, problems)]

    def _has_changed(self, what: str, version: list[object]) -> bool:
        before, self._versions[what] = self._versions.get(what), version
        return version != before

    def _warn(self, problems: Iterable[str]) -> None:
        for problem in problems:
            self._frames.send(encode(Said(problem, warning=True)))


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
