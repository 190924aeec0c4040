"""Each thing that `doctor` names."""

import shutil
import socket
import time
from types import SimpleNamespace

import pytest

from ecommerce import Client
from tests.operator.commands import Till
from tests.support import wait_for
from tiendas.operator.admin import doctor
from tiendas.protocol.commands import Cut, Reconnect
from tiendas.settings.keys import new_key, write_keys


def findings(shops, *options):
    *found, summary = Till(shops).lines("doctor", *options, status=None)
    assert summary["faults"] == sum(each["status"] == "fault" for each in found)
    return {(each["check"], each["store"]): each["message"] for each in found}


def another_machine(shops, folder):
    shutil.copytree(shops.folder, folder, ignore=shutil.ignore_patterns("data"))
    return SimpleNamespace(folder=folder)


@pytest.fixture
def no_probing(monkeypatch):
    monkeypatch.setattr(doctor, "PROBE_S", 0)


def test_backups_a_stopped_store_and_a_restored_one(open_shops, tmp_path, no_probing, monkeypatch):
    shops = open_shops({})
    till = Till(shops)
    assert "no backup" in findings(shops)["backup", 0]
    till.says("doctor", "--strict", status=1)
    till.says("backup", tmp_path)
    assert "there is no other store" in findings(shops)["copy", 0]
    assert "0 faults, 1 warning" in till.says("doctor")
    wait_for(lambda: "old" in findings(shops, "--backup-age", "1ms").get(("backup", 0), ""))
    shops.stop(0)
    monkeypatch.setattr(doctor, "MIN_FREE_BYTES", 2**62)
    assert findings(shops).keys() == {("down", 0), ("disk", None)}
    till.says("restore", "--id", 0, tmp_path)
    shops.start()
    assert "tiendas vouch" in findings(shops)["uncounted", 0]


def test_a_cut_a_bad_link_and_news_that_waits(web_shop, till, no_probing):
    web_shop.write(1, Cut())
    web_shop.write(2, Reconnect(delay_s=0.001))
    till.says("transfer", "send", "--id", 0, "--to", 1, web_shop.product(1), 1)
    found = findings(web_shop.shops)
    assert "is cut" in found["link", 1] and "on purpose" in found["link", 2]
    assert "yet to reach" in found["notes", 0]


def test_a_wrong_key_and_a_differing_network_file(web_shop, tmp_path, no_probing):
    other = another_machine(web_shop.shops, tmp_path / "other")
    write_keys(other.folder / "orders.key", [new_key()], replace=True)
    (other.folder / "admin.key").chmod(0o644)
    network = other.folder / "network.toml"
    network.write_text(network.read_text().replace("= 256", "= 100"))
    found = findings(other)
    assert "orders.key differs" in found["key", 3] and "chmod 600" in found["key", None]
    assert "differs" in found["network file", 3]


def test_half_saved_files_elsewhere_and_a_web_server_with_an_old_key(open_shops, tmp_path):
    shops = open_shops({}, {})
    here, web = (another_machine(shops, tmp_path / name) for name in ("here", "web"))
    write_keys(web.folder / "orders.key", [new_key()], replace=True)
    file = shops.config.network_file
    whole = file.read_text()
    shops.file("half", whole.partition("address")[0]).replace(file)
    with Client(web.folder):
        found = findings(here)
    assert "network.toml" in found["folder", 1] and "Mend it" in found["folder", 1]
    assert "wrong key" in found["key", None]
    shops.file("whole", whole).replace(file)
    assert not findings(here).keys() & {("folder", 0), ("folder", 1), ("key", None)}


def test_a_skewed_clock(web_shop, monkeypatch):
    slow = SimpleNamespace(time=lambda: time.time() - 600, sleep=lambda _: None)
    monkeypatch.setattr(doctor, "time", slow)
    assert "10 minutes ahead of" in findings(web_shop.shops)["clock", 0]


def test_a_dead_link_between_two_running_stores(open_shops, tmp_path):
    shops = open_shops({}, {})
    here = another_machine(shops, tmp_path / "here")
    with socket.socket(type=socket.SOCK_DGRAM) as nowhere:
        nowhere.bind(("127.0.0.1", 0))
        store = shops.config.network.store(1)
        wrong = f'"127.0.0.1:{nowhere.getsockname()[1]}"\nside_port = {store.side_address[1]}'
        text = shops.config.network_file.read_text().replace(f'"{store.address}"', wrong)
        shops.file("edited", text).replace(shops.config.network_file)
        said = wait_for(lambda: findings(here).get(("link", 0)), "store 0 to give up")
    assert "Dead link" in said and "store 1 (Norte)" in said
