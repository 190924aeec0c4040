"""`asesino drill` as a command, on real processes."""

import json
import os
import pty
import signal
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from killer.drill.plan import DrillPlan, FaultKind
from tests.support import run, spawn, wait_for
from tiendas.operator.side_doors import SideDoors, stamp
from tiendas.protocol.commands import Receive
from tiendas.settings.config import Config

SMALL = "--seed", 1, "--stores", 2, "--ecommerces", 2, "--rate", 100


@contextmanager
def drill(tmp_path, *options, **pipes):
    scratch = {"TMPDIR": str(tmp_path), "TERM": "xterm", "COLUMNS": "100"}
    words = "asesino", "drill", *SMALL, *options
    with spawn(*words, env=scratch, start_new_session=True, **pipes) as process:
        try:
            yield process
            process.wait()
            with pytest.raises(ProcessLookupError):  # nothing of its group is left
                os.killpg(process.pid, 0)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def until(process, **wanted):
    return next(line for line in map(json.loads, process.stdout) if wanted.items() <= line.items())


def test_a_short_drill_passes_and_reports_its_orders_faults_and_recoveries(tmp_path):
    with drill(tmp_path, "--for", "4s", "--json") as process:
        report = until(process, event="report")
    assert report["violations"] == [] and report["ok"] and process.returncode == 0
    ends = [report.get(each, 0) for each in ("confirmed", "cancelled", "expired", "out_of_stock")]
    assert sum(ends) + report.get("partial", 0) == report["orders"] > 400
    of_stores = [row for row in report["faults"] if row["process"] == "store"]
    assert {row["fault"] for row in of_stores} == set(FaultKind)
    assert all(row["worst_recovery_s"] >= row["median_recovery_s"] > 0 for row in of_stores)
    assert not list(tmp_path.iterdir())


def test_a_drill_whose_stock_is_meddled_with_fails_and_keeps_its_folder(tmp_path):
    with drill(tmp_path, "--for", "3s", "--json", "--ecommerces", 1) as process:
        folder = Path(until(process, event="start")["folder"])
        until(process, event="progress", phase="under load")
        with SideDoors(Config(folder, "admin")) as doors:
            by = stamp()
            wait_for(lambda: doors.ask_each({0: Receive({"SMUGGLED": 3})}, by, 0.1))
        report = until(process, event="report")
        assert "seed 1 found 1 violation" in process.stderr.read()
    assert report["violations"] == ["store 0 has 3 of SMUGGLED, and by its sales it should have 0"]
    assert process.returncode == 1 and not report["ok"] and (folder / "store0.log").exists()


def test_ctrl_c_at_a_terminal_leaves_nothing_although_a_process_is_stopped(tmp_path):
    screen, terminal = pty.openpty()
    with drill(tmp_path, "--for", "1m", stdout=terminal) as process:
        shown = b""
        while b"\x1b[31mSIGSTOP" not in shown:  # in red, on the live panel
            shown += os.read(screen, 65_536)
        os.killpg(process.pid, signal.SIGINT)
        said = process.stderr.read()
    os.close(screen), os.close(terminal)
    assert said == "asesino: the drill was interrupted before its audit; nothing is left running\n"
    assert process.returncode == 1 and not list(tmp_path.iterdir())


def test_a_closed_pipe_ends_it_and_leaves_nothing(tmp_path):
    with drill(tmp_path, "--for", "1m") as process:
        assert process.stdout.readline().startswith("Drill with seed 1: 2 stores")
        process.stdout.close()
        assert "Traceback" not in process.stderr.read()
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("words", ["--for 0s", "--for 1d"])
def test_a_drill_that_is_too_short_or_too_large_is_refused(words):
    assert "--for" in run("asesino", "drill", *words.split(), status=2).stderr


def test_a_seed_fixes_the_plan():
    def drawn(seed):
        plan = DrillPlan(seed, 30, 4, 3, 100)
        return plan.stock(), plan.orders("shop0", 5), plan.faults()

    assert drawn(1) == drawn(1)
    assert all(one != other for one, other in zip(drawn(1), drawn(2), strict=True))
