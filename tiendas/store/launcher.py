"""Runs every store of this machine, each in a process of its own."""

import os
import signal
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from tiendas.model.errors import Refused, TiendasError
from tiendas.settings.config import Config
from tiendas.store.database_lock import is_running
from tiendas.system.log_line import log_line

STOP_S = 1.8
PARENT_CHECK_S = 0.5
CHILD_CHECK_S = 0.1
CLEAN = (0, 130, -signal.SIGTERM, -signal.SIGINT)  # the last three: stopped while starting


def store_command(folder: Path, store: int, *options: str) -> list[str]:
    # -P: a folder named `tiendas` in the working directory must not be taken for the package.
    start = [sys.executable, "-P", "-m", "tiendas"]
    return [*start, "local", str(store), "--config", str(folder), *options]


def child_command(folder: Path, store: int, *options: str) -> list[str]:
    """For a store that must not outlive this process, even if it is killed outright."""
    return store_command(folder, store, "--parent", str(os.getpid()), *options)


def stop_with(parent: int) -> None:
    """Stops this process, as a SIGTERM does, once `parent` is no longer its parent."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(PARENT_CHECK_S)
        signal.pthread_kill(main_thread, signal.SIGTERM)

    main_thread = threading.get_ident()
    threading.Thread(target=watch, name="parent", daemon=True).start()


def is_this_machine(host: str) -> bool:
    with suppress(OSError), socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as probe:
        probe.bind((host, 0))
        return True
    return False


@contextmanager
def interruptible() -> Iterator[None]:
    """Inside, any signal to stop is a Ctrl-C. After it none is, so the cleaning up finishes."""
    numbers = [signal.SIGINT, signal.SIGTERM]
    if signal.getsignal(signal.SIGHUP) is not signal.SIG_IGN:  # as it is under nohup
        numbers.append(signal.SIGHUP)
    try:
        for number in numbers:
            signal.signal(number, signal.default_int_handler)
        yield
    finally:
        for number in numbers:
            signal.signal(number, signal.SIG_IGN)


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Puts off a Ctrl-C, which inside `Popen` would leave a child that nobody knows of."""
    caught: list[int] = []
    numbers = [
        number
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
        if signal.getsignal(number) is signal.default_int_handler
        and threading.current_thread() is threading.main_thread()
    ]
    for number in numbers:
        signal.signal(number, lambda number, _: caught.append(number))
    try:
        yield
    finally:
        for number in numbers:
            signal.signal(number, signal.default_int_handler)
    if caught:
        raise KeyboardInterrupt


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


def run_stores(config: Config, *options: str, as_json: bool) -> None:
    """One store's failure does not close the others; it is reported at once, and at the end."""
    here = [
        store.id for store in config.network.active if is_this_machine(store.network_address[0])
    ]
    if not here:
        raise Refused("no store in network.toml has an address of this machine")
    stopped = [store for store in here if not is_running(config, store)]
    if not stopped:
        raise Refused("every store of this machine is already running")
    processes: dict[int, subprocess.Popen[bytes]] = {}
    try:
        with suppress(KeyboardInterrupt), interruptible():
            for store in stopped:
                command = child_command(config.folder, store, *options, *["--json"] * as_json)
                with uninterrupted():
                    processes[store] = subprocess.Popen(command)
            _report_deaths(processes, as_json=as_json)
    finally:
        stop_all(list(processes.values()))
    if failed := [str(store) for store, each in processes.items() if each.returncode not in CLEAN]:
        raise TiendasError(f"these stores ended in failure: {', '.join(failed)}")


def _report_deaths(processes: "dict[int, subprocess.Popen[bytes]]", *, as_json: bool) -> None:
    """Returns when all have ended. A store that is killed cannot say so itself."""
    running = dict(processes)
    while running:
        time.sleep(CHILD_CHECK_S)
        for store in [store for store, each in running.items() if each.poll() is not None]:
            if (status := running.pop(store).returncode) not in CLEAN:
                how = f"signal {-status}" if status < 0 else f"exit status {status}"
                text = f"died ({how}): `tiendas up` in another terminal starts it again"
                line = log_line("error", "died", text, {}, as_json=as_json, store=store)
                print(line, flush=True)
