"""Runs every store of this machine, each in a process of its own."""

import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

from tiendas.errors import Refused, TiendasError
from tiendas.files.config import Config
from tiendas.store.tenancy import is_running

STOP_S = 1.8


def store_command(folder: Path, store: int, *options: str) -> list[str]:
    # -P: a folder named `tiendas` in the working directory must not be taken for the package.
    start = [sys.executable, "-P", "-m", "tiendas"]
    return [*start, "local", str(store), "--config", str(folder), *options]


def is_this_machine(host: str) -> bool:
    with suppress(OSError), socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as probe:
        probe.bind((host, 0))
        return True
    return False


def stop_all(processes: "list[subprocess.Popen[bytes]]") -> None:
    for process in processes:
        process.terminate()
    deadline = time.monotonic() + STOP_S
    for process in processes:
        try:
            process.wait(max(0.0, deadline - time.monotonic()))
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()


def run_fleet(config: Config, *, as_json: bool) -> None:
    """One store's failure does not close the others; it is reported when all have stopped."""
    here = [
        store.id for store in config.network.active if is_this_machine(store.network_address[0])
    ]
    if not here:
        raise Refused("no store in network.toml has an address of this machine")
    stopped = [store for store in here if not is_running(config, store)]
    if not stopped:
        raise Refused("every store of this machine is already running")
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    options = ["--json"] if as_json else []
    processes: dict[int, subprocess.Popen[bytes]] = {}
    try:
        for store in stopped:
            command = store_command(config.folder, store, *options)
            processes[store] = subprocess.Popen(command)
        for process in processes.values():
            process.wait()
    except KeyboardInterrupt:
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, signal.SIG_IGN)
    finally:
        stop_all(list(processes.values()))
    clean = (0, 130, -signal.SIGTERM, -signal.SIGINT)  # the last three: stopped while starting
    if failed := [str(store) for store, each in processes.items() if each.returncode not in clean]:
        raise TiendasError(f"these stores ended in failure: {', '.join(failed)}")
