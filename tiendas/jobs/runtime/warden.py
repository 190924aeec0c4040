"""A worker's parent. It runs no job, so it can always end whatever a job has started.

A process group does not hold what `setsid`, `timeout` or a double fork takes out of it. But Linux
hands orphans to the nearest ancestor that asks for them, so they all stay this one's descendants.
"""

import ctypes
import os
import signal
import sys
import threading
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from psutil import Process

_PR_SET_CHILD_SUBREAPER = 36  # of linux/prctl.h
DYING_S = 0.002


def fork_worker(descriptor: int) -> None:
    """Returns in the worker. The warden stays here until that ends, or its own input is closed."""
    _adopt_orphans(True)
    if not (worker := os.fork()):
        os.setpgid(0, 0)
        with open(os.devnull) as nothing:
            os.dup2(nothing.fileno(), 0)
        return
    os.close(descriptor)
    threading.Thread(target=_kill_when_let_go, args=(worker,), daemon=True).start()
    while (ended := os.wait())[0] != worker:
        pass
    kill_group(worker)
    _kill_descendants()
    if (code := os.waitstatus_to_exitcode(ended[1])) < 0:
        with suppress(OSError):  # SIGKILL has no handler to reset
            signal.signal(-code, signal.SIG_DFL)
        signal.raise_signal(-code)
    os._exit(code)


@contextmanager
def leaving_no_process() -> Iterator[None]:
    """In a worker: kills what is started meanwhile, and spares what earlier Python jobs keep."""
    earlier = set(_descendants())
    _adopt_orphans(True)
    try:
        yield
    finally:
        _kill_descendants(earlier)
        _adopt_orphans(False)


def kill_group(group: int) -> None:
    if group:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(group, signal.SIGKILL)


def _kill_when_let_go(worker: int) -> None:
    os.read(0, 1)
    with suppress(ProcessLookupError):
        os.kill(worker, signal.SIGKILL)


def _adopt_orphans(on: bool) -> None:
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, *map(ctypes.c_ulong, (on, 0, 0, 0)))


def _descendants() -> list["Process"]:
    if sys.platform != "linux":  # elsewhere only the process groups are killed
        return []
    try:  # most jobs leave none, and this is far cheaper than reading every process
        os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except ChildProcessError:
        return []
    import psutil

    return psutil.Process().children(recursive=True)


def _kill_descendants(spared: Collection["Process"] = ()) -> None:
    """Again and again, as they may fork meanwhile."""
    passed_over = set(spared)
    while found := [each for each in _descendants() if each not in passed_over]:
        import psutil

        for process in found:
            try:
                process.kill()
                with suppress(ChildProcessError):  # it is ours only once its parent has gone
                    os.waitpid(process.pid, os.WNOHANG)
                    continue
                if process.parent() in passed_over:
                    passed_over.add(process)
            except psutil.Error:  # it has gone, or is another user's, as under sudo
                passed_over.add(process)
        time.sleep(DYING_S)
