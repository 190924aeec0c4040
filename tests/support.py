"""What tests on real processes share: a chain of stores, the installed commands, and waiting."""

import json
import os
import socket
import subprocess
import sysconfig
import time
from pathlib import Path

from tiendas.demo.scratch import ScratchChain
from tiendas.operator.chain import Chain
from tiendas.protocol.status import ReadStatus

COMMANDS = Path(sysconfig.get_path("scripts"))
ROOT = Path(__file__).parent.parent


class Ran(subprocess.CompletedProcess):
    @property
    def lines(self):
        return [json.loads(line) for line in self.stdout.splitlines()]

    @property
    def line(self):
        (line,) = self.lines
        return line


def spawn(command, *arguments, config=None, **options):
    environment = {key: text for key, text in os.environ.items() if not key.startswith("TIENDAS_")}
    environment |= {"TIENDAS_CONFIG": str(config)} if config else {}
    environment |= options.pop("env", {})
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    words = [str(COMMANDS / command), *map(str, arguments)]
    return subprocess.Popen(words, env=environment, text=True, **(pipes | options))


def run(command, *arguments, status=0, typed="", **options):
    """Runs an installed command to its end. `status=None` accepts any exit status."""
    with spawn(command, *arguments, **options) as process:
        try:
            out, err = process.communicate(typed, timeout=150)
        except BaseException:
            process.kill()
            raise
    assert "Traceback" not in err, err
    assert status in (None, process.returncode), f"exit {process.returncode}\n{out[-2000:]}\n{err}"
    return Ran(process.args, process.returncode, out, err)


def wait_for(condition, what="the condition", timeout_s=60):
    """Returns the condition's first true value."""
    deadline = time.monotonic() + timeout_s
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.02)
    return value


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def memory_mb(pid, field="VmRSS"):
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return sum(int(line.split()[1]) for line in lines if line.startswith(field)) / 1024


class Shops(ScratchChain):
    def run(self, command, *arguments, **options):
        return run(command, *arguments, config=self.folder, **options)

    def spawn(self, command, *arguments, **options):
        return spawn(command, *arguments, config=self.folder, **options)

    def operator(self):
        return Chain(self.config)

    def status(self, store):
        with self.operator() as chain:
            return chain.doors.ask(store, ReadStatus()).outcome

    def wait_for_copy(self, store):
        """Until its copy has all that its ledger has now."""
        with self.operator() as chain:

            def status():
                return chain.doors.ask(store, ReadStatus()).outcome

            end = status().position
            wait_for(lambda: (it := status().copy).copied and it.position >= end, "the copy")

    def level(self, store, product):
        """On hand, and reserved (which counts locks)."""
        with self.operator() as chain:
            rows = list(chain.stock(store, [product]))
        return (rows[0].on_hand, rows[0].reserved + rows[0].locked) if rows else (0, 0)

    def file(self, name, content):
        path = self.folder / name
        path.write_text(content if isinstance(content, str) else json.dumps(content), "utf-8")
        return path
