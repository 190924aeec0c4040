"""Starting and stopping stores, their files, and the sample chain."""

import json
import os
import re
import shutil
import signal
import socket
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from tests.operator.commands import Till
from tests.support import COMMANDS, ROOT, wait_for
from tests.web_shop import statuses
from tiendas.settings.config import Config
from tiendas.store.database_lock import is_running

SCRATCH_CHAIN = """
from pathlib import Path
from tiendas.demo.scratch import ScratchChain

ScratchChain(Path("scratch"), 1).start()
print("it is open", flush=True)
input()
"""


@contextmanager
def running(shops, *words, **options):
    with shops.spawn(*words, start_new_session=True, **options) as process:
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def read_until(process, text, times=1):
    said = ""
    while said.count(text) < times:
        line = process.stdout.readline()
        assert line, f"it ended before saying {text!r}:\n{said}{process.stderr.read()}"
        said += line
    return said


def run_until(shops, text, *options):
    """Runs store 0 until its log has this text, and returns the log."""
    with running(shops, "tiendas", "local", 0, *options) as process:
        said = read_until(process, text)
        process.terminate()
        return said + process.stdout.read()


@pytest.fixture
def sample(open_shops):
    """The chain in config/, moved to free ports."""
    shops = open_shops({}, {}, {}, {}, start=False)
    for path in shops.folder.iterdir():
        path.unlink()
    for pattern in ("*.toml", "*.json", "*.csv"):
        for path in (ROOT / "config").glob(pattern):
            shutil.copy(path, shops.folder)
    network = (shops.folder / "network.toml").read_text()
    assert re.findall(r"127\.0\.0\.1:(\d+)", network) == ["9000", "9001", "9002", "9003"]
    shops.file(
        "network.toml", re.sub(r":900(\d)", lambda m: f":{shops.base_port + int(m[1])}", network)
    )
    return shops


def test_the_sample_chain_works_with_one_store_and_says_how_to_start_the_rest(sample):
    with running(sample, "tiendas", "local", 0) as store:
        read_until(store, "pedidos0.json is done")
        ran = sample.run("ecommerce", sample.folder / "orders.json", status=1)
        assert "stores 1, 2 and 3 did not answer" in ran.stdout
        assert "`tiendas local 1`" in ran.stderr and "`tiendas up`" in ran.stderr
        assert re.search(r"orders.json#1 +(confirmed|expired) +0 ", ran.stdout)
        assert "is cut" in sample.run("asesino", "--id", 0, "-k").stdout


def test_the_sample_chain_shows_every_counter_outcome_and_ctrl_c_closes_it(sample):
    with running(sample, "tiendas", "up", "--json") as fleet:
        log = [json.loads(line) for line in read_until(fleet, ".json is done", 4).splitlines()]
        for store in range(4):
            events = {line["event"] for line in log if line["store"] == store}
            assert events >= {"sold", "insufficient_stock", "no_product"}
        found = statuses(sample.run("ecommerce", sample.folder / "orders.csv", "--json"))
        assert found.pop("W1006") == found.pop("W1007") == "out_of_stock"
        assert len(found) == 6 and set(found.values()) <= {"confirmed", "expired"}
        assert "already running" in sample.run("tiendas", "up", status=1).stderr
        os.killpg(fleet.pid, signal.SIGINT)  # a terminal signals the whole group
        out, err = fleet.communicate()
        assert (fleet.returncode, out.count('"stopped"'), err) == (0, 4, "")
    sample.run("tiendas", "audit")


@pytest.mark.parametrize(
    ("command", "how"),
    [
        ("local 0", signal.SIGINT),
        ("tiendas local 0", signal.SIGTERM),
        ("tiendas up", signal.SIGTERM),
        ("tiendas up", signal.SIGHUP),
    ],
)
def test_a_signal_stops_the_store_cleanly(open_shops, command, how):
    shops = open_shops({"A": 1}, start=False)
    with running(shops, *command.split()) as process:
        read_until(process, "is open")
        process.send_signal(how)
        out, err = process.communicate()
        assert (process.returncode, err) == (0, "") and "closed" in out
        assert not is_running(shops.config, 0)


@pytest.mark.parametrize("words", [("tiendas", "up"), ("python", "-c", SCRATCH_CHAIN)])
def test_stores_end_with_a_parent_that_is_killed(open_shops, tmp_path, words):
    shops = open_shops({"A": 1}, start=False)
    config = shops.config
    with running(shops, *words, cwd=tmp_path) as parent:
        read_until(parent, "is open")
        if words[0] == "python":
            config = Config(tmp_path / "scratch", "admin")
        assert is_running(config, 0)
        parent.kill()
        wait_for(lambda: not is_running(config, 0), "the store to stop")


def test_up_says_at_once_that_a_store_has_died(open_shops):
    with running(open_shops({"A": 1}, {"A": 1}, start=False), "tiendas", "up") as fleet:
        read_until(fleet, "is open", 2)
        children = Path(f"/proc/{fleet.pid}/task/{fleet.pid}/children").read_text().split()
        os.kill(int(children[0]), signal.SIGKILL)
        assert "store 0  error: died (signal 9)" in read_until(fleet, "died")
        assert fleet.poll() is None


def test_up_under_nohup_outlives_its_terminal(open_shops):
    shops = open_shops({"A": 1}, start=False)
    nohup = {"preexec_fn": lambda: signal.signal(signal.SIGHUP, signal.SIG_IGN)}
    with running(shops, "tiendas", "up", **nohup) as process:
        read_until(process, "is open")
        os.killpg(process.pid, signal.SIGHUP)
        assert shops.run("tiendas", "sell", "--id", 0, "A", 1, "--json").line["status"] == "sold"
        assert process.poll() is None


def test_a_running_store_is_read_by_someone_shut_out_of_its_data_folder(open_shops):
    shops = open_shops({"A": 3})
    as_anyone = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"] * (os.getuid() == 0)
    command = [*as_anyone, COMMANDS / "tiendas", "stock", "--json", "--config", shops.folder]
    shops.config.data.chmod(0)
    try:
        assert json.loads(subprocess.check_output(command))["on_hand"] == 3
    finally:
        shops.config.data.chmod(0o700)


def test_all_stores_down(open_shops):
    shops = open_shops({"A": 1}, {"A": 1}, start=False)
    file = shops.file("orders.csv", "order,product,quantity\nW1,A,1")
    ran = shops.run("ecommerce", file, "--json", status=1)
    assert ran.line["status"] == "unavailable"
    assert ran.line["reason"] == "stores 0 and 1 did not answer"
    assert "`tiendas up`" in ran.stderr
    assert "did not answer" in shops.run("asesino", "--id", 0, "-k", status=1).stderr


@pytest.mark.parametrize("door", ["network_address", "side_address"])
def test_a_port_in_use_is_named(open_shops, door):
    shops = open_shops({"A": 1}, start=False)
    address = getattr(shops.config.network.store(0), door)
    with socket.socket(type=socket.SOCK_DGRAM) as rival:
        rival.bind(address)
        said = shops.run("tiendas", "local", 0, status=1).stderr
    assert f"port {address[1]}" in said and "in use" in said


def test_the_same_store_started_twice_leaves_the_first_alone(open_shops):
    shops = open_shops({"A": 1})
    assert "store 0 is already running" in shops.run("local", 0, status=1).stderr
    assert shops.level(0, "A") == (1, 0) and shops.runs(0)


def test_an_edited_stock_file_is_not_applied(open_shops):
    shops = open_shops({"A": 5}, start=False)
    run_until(shops, "is open")
    shops.write_stock(0, {"A": 500})
    said = run_until(shops, "is open")
    assert "not applied" in said and "tiendas count" in said and "tiendas reset" in said
    assert shops.level(0, "A") == (5, 0)


def test_the_counter_file_runs_once_may_grow_and_needs_again_to_change(open_shops):
    shops = open_shops({"A": 100}, start=False)

    def run_sales(quantities, until, *options):
        shops.file("pedidos0", [{"id_producto": "a", "cantidad": units} for units in quantities])
        return run_until(shops, until, *options), shops.level(0, "A")[0]

    assert run_sales([1, 2], "is done: 2 sold")[1] == 97
    assert run_sales([1, 2, 4], "is done: 2 already done, 1 sold")[1] == 93
    said, left = run_sales([1, 10], "--again")
    assert "is open" in said and left == 93
    assert run_sales([1, 10], "is done: 2 sold", "--again")[1] == 82
    assert run_sales([1, 10], "is done: 2 already done")[1] == 82
    said, left = run_sales([1, 10, 5, 0], "row 4")
    assert "--skip-invalid" not in said and left == 82


def test_the_counter_file_goes_by_the_catalogue(open_shops):
    shops = open_shops({"CHEESE": 1_000, "HAT": 3})
    till = Till(shops)
    till.says("product", "CHEESE", "--max-quantity", 500, "--barcode", "036000291452")
    till.says("product", "HAT", "--rename", "CAP")
    till.says("product", "HAT-S", "--parent", "CAP")
    till.says("product", "GIFT", "--untracked")
    shops.stop(0)
    shops.file("pedidos0.csv", "product,quantity\n0036000291452,350\ncap,1\nHAT-S,1\nGIFT,9\n")
    run_until(shops, "is done: 4 sold")
    assert (till.stock(0, "CHEESE"), till.stock(0, "HAT")) == (650, 1)


def test_a_store_killed_in_its_counter_file_shares_the_stock_and_repeats_nothing(open_shops):
    shops = open_shops({"A": 20_000}, start=False)
    shops.file("pedidos0.csv", "product,quantity\n" + "A,1\n" * 10_000)
    with running(shops, "tiendas", "local", 0) as process:
        read_until(process, ": sold")
    wait_for(lambda: not is_running(shops.config, 0))
    assert shops.level(0, "A")[0] < 20_000
    online = shops.file("orders.csv", "product,quantity\n" + "A,1\n" * 10_000)
    with running(shops, "tiendas", "local", 0) as process:
        read_until(process, "is open")
        assert "10,000 confirmed" in shops.run("ecommerce", online).stdout
        assert "no_product" not in read_until(process, "pedidos0.csv is done")
        assert shops.level(0, "A") == (0, 0)


def test_a_restored_store_does_not_say_that_a_dead_one_answers(open_shops):
    shops = open_shops({}, {}, {}, start=False)
    shops.start([0])
    wait_for(lambda: shops.log(0).count("does not answer") == 2, "the first suspicions")
    shops.run("asesino", "--id", 0, "-k", "--for", "0.1s")
    wait_for(lambda: "is restored" in shops.log(0), "the end of the cut")
    shops.start([2])
    wait_for(lambda: "store 2 answers again" in shops.log(0), "the news of store 2")
    assert "store 1 answers again" not in shops.log(0)
