"""A throwaway chain of real stores on free loopback ports, for the demo, drills and tests."""

import json
import random
import socket
import subprocess
import time
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Self

from tiendas.model.errors import TiendasError
from tiendas.operator.side_doors import SideDoors
from tiendas.protocol.status import ReadStatus
from tiendas.settings.config import Config
from tiendas.settings.network import SIDE_DOOR_OFFSET
from tiendas.settings.scaffold import write_chain
from tiendas.store.launcher import child_command, stop_all, uninterrupted

# Below the range that systems hand to clients, which could take a cut store's port.
PORTS = range(20_000, 31_000)
SPARE_PORTS = 2  # for stores that are added later
START_S = 60.0


class ScratchChain:
    def __init__(self, folder: Path, stores: int = 4, max_quantity: int = 256) -> None:
        self._reservation = ExitStack()
        self.base_port = self._reserve_ports(stores + SPARE_PORTS)
        self.folder = write_chain(folder, stores, self.base_port, max_quantity).folder
        self.processes: dict[int, subprocess.Popen[bytes]] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def config(self) -> Config:
        return Config(self.folder, "orders", "admin")

    def home(self, store: int) -> Path:
        """The config folder that the store runs on."""
        return self.folder

    def write_stock(self, store: int, stock: Mapping[str, int]) -> None:
        (self.folder / f"stock{store}.json").write_text(json.dumps(stock))

    def log_file(self, store: int) -> Path:
        return self.folder / f"store{store}.log"

    def log(self, store: int) -> str:
        return self.log_file(store).read_text("utf-8", "replace")

    def start(self, stores: Iterable[int] | None = None, *, wait: bool = True) -> None:
        """Starts these stores, or all that are not running."""
        if stores is None:
            stores = [each.id for each in self.config.network.active if not self.runs(each.id)]
        stores = list(stores)
        for store in stores:
            with self.log_file(store).open("ab") as log, uninterrupted():
                command = child_command(self.home(store), store)
                self.processes[store] = subprocess.Popen(command, stdout=log, stderr=log)
        if wait:
            self.wait_until_up(stores)

    def runs(self, store: int) -> bool:
        return store in self.processes and self.processes[store].poll() is None

    def wait_until_up(self, stores: Iterable[int]) -> None:
        waiting, deadline = set(stores), time.monotonic() + START_S
        with SideDoors(self.config) as doors:
            while waiting:
                waiting -= doors.ask_each(dict.fromkeys(waiting, ReadStatus()), None, 0.3).keys()
                for store in waiting:
                    if not self.runs(store) or time.monotonic() > deadline:
                        raise TiendasError(
                            f"store {store} did not start:\n{self.log(store)[-2000:]}"
                        )

    def stop(self, *stores: int) -> None:
        stop_all([self.processes.pop(store) for store in stores])

    def kill(self, store: int) -> None:
        process = self.processes.pop(store)
        process.kill()
        process.wait()

    def close(self) -> None:
        self.stop(*self.processes)
        self._reservation.close()

    def _reserve_ports(self, count: int) -> int:
        """Holds the TCP ports of the same numbers, which keeps other scratch chains off them."""
        for base in random.SystemRandom().sample(PORTS[:-count], 200):
            ports = [base + n + offset for n in range(count) for offset in (0, SIDE_DOOR_OFFSET)]
            try:
                for port in ports:
                    self._reservation.enter_context(socket.socket()).bind(("127.0.0.1", port))
                    with socket.socket(type=socket.SOCK_DGRAM) as probe:
                        probe.bind(("127.0.0.1", port))
            except OSError:
                self._reservation.close()
            else:
                return base
        raise TiendasError(f"found no free ports from {PORTS.start} to {PORTS.stop}")
