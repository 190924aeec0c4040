"""Real stores whose wall clock is set while they run, or while they are stopped."""

import os
import time

import pytest

from ecommerce import Client, Order
from tests.operator.commands import Till
from tests.support import wait_for
from tiendas.operator.counter import parcels

HOUR, YEAR = 3600, 365 * 86400
SITE = """
import pathlib, time
right, wrong_s = time.time, pathlib.Path(__file__).with_name("wrong_s")
time.time = lambda: right() + float(wrong_s.read_text())
"""


@pytest.fixture
def set_clock(tmp_path, monkeypatch):
    """Of every process that is started from here on."""

    def set_it(wrong_s):
        (tmp_path / "next").write_text(str(wrong_s))
        (tmp_path / "next").replace(tmp_path / "wrong_s")

    set_it(0)
    (tmp_path / "sitecustomize.py").write_text(SITE)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    return set_it


@pytest.mark.parametrize("restart", [False, True])
def test_a_clock_that_is_put_right_leaves_nothing_behind(set_clock, open_shops, restart):
    set_clock(3 * HOUR)
    shops = open_shops({"A": 100, "B": 100, "C": 5})
    till = Till(shops)
    till.says("sell", "--id", 0, "A=10")
    till.says("count", "--id", 0, "B=50", "--at", "now")
    with Client(shops.folder) as client:
        assert client.place(Order("R", {"C": 1}), pickup="later", hold="48h").status == "reserved"
        set_clock(YEAR)
        assert client.place(Order("H", {"C": 1}), pickup="checkout", hold="15m").status == "held"
        assert client.place(Order("S", {"C": 1}), pickup="checkout", hold="2s").status == "held"
    if restart:
        shops.stop(0)
    set_clock(0)
    shops.start()
    till.says("count", "--id", 0, "A=90", "B=20", "--at", "now")
    assert (till.stock(0, "A"), till.stock(0, "B")) == (90, 20)

    wait_for(lambda: till.stock(0, "C", "reserved") == 2, "the short hold to end")
    with shops.operator() as chain:
        left_s = {it.order: it.expires_at.timestamp() - time.time() for it in parcels(chain, 0)}
    assert left_s == pytest.approx({"R": 48 * HOUR, "H": 900}, abs=120)

    sold = {"store": 0, "product": "A", "counter": 10, "web": 0, "returned": 0}
    assert till.lines("report", "sales", "--since", "10m", "--until", "now") == [sold]
    assert till.lines("report", "sales", "--since", "now") == []
    assert till.lines("history", "A", "--since", "now") == []
    events = [each["event"] for each in till.lines("history", "A", "--since", "10m")]
    assert events == ["opening", "sale", "count"]
    till.audits_clean()
