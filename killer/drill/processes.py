"""A drill's processes: starts them, signals them, and leaves none behind."""

import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec

from ecommerce.model import Result
from killer.drill.observations import Observations
from killer.drill.plan import DrillPlan, Target, channel_of
from killer.drill.shopper import Brief
from tiendas.demo.scratch import ScratchChain
from tiendas.model.errors import TiendasError
from tiendas.operator.admin.backups import database_files
from tiendas.store.copy_folder import ENDINGS, CopyFolder

_results = msgspec.json.Decoder(list[Result])


class DrillProcesses:
    """Any thread may use it. Once it is closed it starts nothing."""

    def __init__(self, folder: Path, plan: DrillPlan, told: Observations) -> None:
        self.chain = ScratchChain(folder, plan.stores)
        self.began = 0.0
        self.heard_at: dict[Target, float] = {}  # when each ecommerce last had an answer
        self.closed = threading.Event()
        self.restoring = threading.Lock()
        self.tills = [threading.Lock() for _ in range(plan.stores)]  # held during each write
        self._plan = plan
        self._told = told
        self._processes: dict[Target, subprocess.Popen[bytes]] = {}
        self._listeners: list[threading.Thread] = []
        self._lock = threading.Lock()

    def start(self, target: Target) -> None:
        with self._open():
            if target.role == "store":
                self.chain.start([target.id], wait=False)
                self._processes[target] = self.chain.processes[target.id]
            else:
                self._start_ecommerce(target)

    def signal(self, target: Target, number: int) -> None:
        with self._open():
            self._processes[target].send_signal(number)

    def kill(self, target: Target) -> None:
        with self._open():
            self._check(target)
            process = self._processes.pop(target)
            process.kill()
            process.wait()

    def destroy_disk(self, store: int) -> None:
        """Of a store that is not running: its database, and the copies that it holds."""
        config = self.chain.config
        held = CopyFolder(config, store)
        copies = [f"{held.path(other)}{end}" for other in config.network.names for end in ENDINGS]
        with self._open():
            for path in (*database_files(config, store), *map(Path, copies)):
                path.unlink(missing_ok=True)

    def check(self) -> None:
        """Raises if a process has failed by itself."""
        with self._open():
            for target in self._processes:
                self._check(target)

    def is_running(self, target: Target) -> bool:
        with self._open():
            return target in self._processes and self._processes[target].poll() is None

    @property
    def is_shopping(self) -> bool:
        return any(listener.is_alive() for listener in self._listeners)

    def close(self) -> None:
        with self._lock:
            self.closed.set()
            for process in self._processes.values():
                process.kill()  # one that is stopped would not see a gentler signal
            for process in self._processes.values():
                process.wait()
            self.chain.close()
        with self.restoring:  # it would write into a folder that is being removed
            pass

    @contextmanager
    def _open(self) -> Iterator[None]:
        with self._lock:
            if self.closed.is_set():
                raise TiendasError("the drill is over")
            yield

    def _log_file(self, target: Target) -> Path:
        return self.chain.folder / f"{target.role}{target.id}.log"

    def _check(self, target: Target) -> None:
        status = self._processes[target].poll()
        if status or (status == 0 and target.role == "store"):
            last_words = self._log_file(target).read_text("utf-8", "replace").splitlines()[-1:]
            raise TiendasError(": ".join([f"{target} ended with status {status}", *last_words]))

    def _start_ecommerce(self, target: Target) -> None:
        brief = Brief(str(self.chain.folder), channel_of(target.id), self._plan, self.began)
        command = [sys.executable, "-P", "-m", "killer.drill.shopper"]
        with self._log_file(target).open("ab") as log:
            process = self._processes[target] = subprocess.Popen(
                [*command, msgspec.json.encode(brief)],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
            )
        listener = threading.Thread(target=self._listen, args=(target, process), daemon=True)
        listener.start()
        self._listeners.append(listener)

    def _listen(self, target: Target, process: "subprocess.Popen[bytes]") -> None:
        with process:
            for line in process.stdout or ():
                if line.endswith(b"\n"):  # a kill can cut the last one short
                    self._told.hear(_results.decode(line))
                    self.heard_at[target] = time.monotonic()
            process.wait()  # before its input closes, which would end it with status 0
