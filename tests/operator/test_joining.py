"""Machines join by a code. Each has a folder of its own, on loopback."""

import asyncio
import shutil
import stat
import subprocess
import time
from types import SimpleNamespace

import pytest
from msgspec.structs import replace

from ecommerce import AsyncClient, Client, Order
from tests.operator.commands import Till
from tests.support import Shops, run, wait_for
from tiendas import __version__
from tiendas.model.errors import BadInput
from tiendas.operator.admin import joining, services
from tiendas.settings import invitations
from tiendas.settings.config import Config
from tiendas.settings.users_file import UsersFile
from tiendas.store.launcher import child_command, stop_all
from tiendas.transport.join_codes import SECRET_BYTES, parse_code


@pytest.fixture(scope="module")
def shops(tmp_path_factory):
    with Shops(tmp_path_factory.mktemp("first"), 1) as shops:
        shops.start()
        yield shops


def machine(folder):
    return Till(SimpleNamespace(folder=folder))


def test_a_code_works_once_is_kept_nowhere_and_gives_a_web_server_only_its_key(shops, tmp_path):
    Till(shops).says("user", "add", "till", "--no-password")
    code = Till(shops).line("invite", "--web")["code"]
    secret = parse_code(code).secret
    assert len(secret) == SECRET_BYTES >= 16
    web = tmp_path / "web"
    assert "mistyped" in machine(web).rejects("join", code[:-1] + "ab"[code[-1] == "a"])
    assert machine(web).line("join", "-", typed=f" {code.upper()}\n")["store"] is None
    assert {path.name for path in web.glob("*.key")} == {"orders.key"}
    assert stat.S_IMODE((web / "orders.key").stat().st_mode) == 0o600
    assert "has been used" in machine(tmp_path / "second").refuses("join", code)
    assert not list((tmp_path / "second").iterdir())
    for path in (*shops.folder.rglob("*"), *web.rglob("*")):
        held = path.read_bytes() if path.is_file() else b""
        assert not any(
            each in held for each in (code[-17:].encode(), secret, secret.hex().encode())
        )


def test_a_code_lapses_and_one_with_another_secret_gets_no_answer(shops, tmp_path, monkeypatch):
    code = parse_code(Till(shops).line("invite", "--web")["code"])
    monkeypatch.setattr(joining, "PATIENCE_S", 0.3)
    wrong = code._replace(secret=bytes(SECRET_BYTES)).text
    assert "no answer" in machine(tmp_path).refuses("join", wrong)
    monkeypatch.undo()
    old = replace(invitations.read_invitation(shops.config, code.gate), made_at=time.time() - 901)
    invitations.write_invitation(shops.config, code.gate, old)
    assert "has lapsed" in machine(tmp_path).refuses("join", code.text)


def test_a_slip_uses_no_code_up_and_harms_no_other_chain(shops, tmp_path):
    till, other = Till(shops), tmp_path / "other"
    for words in ([], ["--web", "--id", 0], ["Far", "--address", "10.77.0.9:9000"], ["--id", 7]):
        till.rejects("invite", *words)
    assert "Far" not in shops.config.network_file.read_text()
    code = till.line("invite", "--web")["code"]
    machine(other).says("init", "--stores", 1)
    key = (other / "orders.key").read_text()
    assert "another chain's keys" in machine(other).refuses("join", code)
    assert (other / "orders.key").read_text() == key
    (other / "orders.key").unlink()
    assert "exists already" in machine(other).refuses("join", code)
    machine(tmp_path / "web").says("join", code)


def test_a_new_store_is_found_by_an_old_web_server_and_shares_users(shops, tmp_path):
    till, new, web = Till(shops), tmp_path / "new", tmp_path / "web"
    machine(web).says("join", till.line("invite", "--web")["code"])
    outdated = (web / "network.toml").read_text()
    till.says("user", "add", "ana", "--no-password")
    invite = "invite", "Puerto", "--address", f"127.0.0.1:{shops.base_port + 1}"
    till.says(*invite)
    assert "invite --id 1 --address 127.0.0.1:1" in till.refuses(*invite[:3], "127.0.0.1:1")
    again = till.line(*invite)
    assert again["store"] == 1
    assert machine(new).line("join", again["code"])["next"] == "service"
    process = subprocess.Popen(child_command(new, 1), stdout=subprocess.DEVNULL)
    try:
        shops.processes[1] = process
        shops.wait_until_up([1])
        assert [it["version"] for it in till.lines("status")] == [__version__] * 2
        assert machine(new).lines("stock", "--id", 1) == []
        machine(new).says("receive", "--id", 1, "A", 5)
        for order in ("W1", "W2"):
            (web / "network.toml").write_text(outdated)
            with Client(web) as client:
                assert client.place(Order(order, {"A": 1})).stores == (1,)
            assert Config(web).network.names[1] == "Puerto"
        (web / "network.toml").write_text(outdated)
        with Client(web) as client:
            assert client.availability(["A"]).stores[1] == {"A": 3}
        (web / "network.toml").write_text(outdated)
        for path in web.glob("data/*"):
            path.unlink()
        with Client(web) as client:
            assert client.reconcile(take_over=True).learnt == 2

        async def alone(client):
            return await client.place(Order("W4", {"A": 1}), entry=1)

        async def many(client):
            (result,) = [it async for it in client.place_many([Order("W5", {"A": 1})], stores=[1])]
            return result

        async def with_new_client(place):
            async with AsyncClient(web) as client:
                return await place(client)

        (web / "network.toml").write_text(outdated)
        with Client(web) as client:
            assert client.place(Order("W3", {"A": 1}), stores=[1]).stores == (1,)
            with pytest.raises(BadInput, match="no store 2"):
                client.place(Order("W9", {"A": 1}), stores=[2])
        for place in (alone, many):
            (web / "network.toml").write_text(outdated)
            assert asyncio.run(with_new_client(place)).stores == (1,)
        machine(new).says("receive", "--id", 1, "B", 1)
        (web / "network.toml").write_text(outdated)
        (web / "orders.csv").write_text("order,product,quantity\nW6,B,1\n")
        file = shops.config.network_file
        file.write_text(file.read_text().replace('pickup = "now"', 'pickup = "later"'))
        wait_for(lambda: Config(new).network.pickup == "later", "the new setting")
        placed = run("ecommerce", web / "orders.csv", "--store", 1, "--json", config=web)
        assert '"status":"reserved","stores":[1]' in placed.stdout

        machine(new).says("user", "remove", "ana")
        wait_for(lambda: "ana" not in UsersFile(shops.folder).read().users, "the removal")
        office = tmp_path / "office"  # no store runs here, and its users are out of date
        shutil.copytree(new, office, ignore=shutil.ignore_patterns("data"))
        till.says("user", "add", "bo", "--no-password")
        wait_for(lambda: "bo" in UsersFile(new).read().users, "the new user")
        machine(office).says("user", "remove", "bo")
        wait_for(lambda: "bo" not in UsersFile(new).read().users, "the office's removal")
    finally:
        stop_all([shops.processes.pop(1)])
    spare = machine(tmp_path / "spare")
    assert "tiendas restore --id 1" in spare.says("join", till.line("invite", "--id", 1)["code"])


def test_a_web_server_that_missed_two_changes_of_keys_joins_its_folder_again(tmp_path):
    web = tmp_path / "web"
    with Shops(tmp_path / "shop", 1) as shops:
        shops.start()
        till = Till(shops)
        machine(web).says("join", till.line("invite", "--web")["code"])
        for step in ("add", "promote", "drop") * 2:
            till.says("keys", step)
        machine(web).says("join", till.line("invite", "--web")["code"])
        assert Config(web, "orders").keyring == Config(shops.folder, "orders").keyring


def test_a_store_starts_with_a_half_saved_network_file_and_mends_a_lost_one(tmp_path):
    with Shops(tmp_path / "shop", 1) as shops:
        shops.start()
        file, network = shops.config.network_file, shops.config.network
        office = shutil.copytree(shops.folder, tmp_path / "office", ignore=lambda *_: ["data"])
        shops.stop(0)
        file.write_text(file.read_text().partition("address")[0])
        shops.processes[0] = subprocess.Popen(
            child_command(shops.folder, 0), stdout=subprocess.DEVNULL
        )
        wait_for(lambda: machine(office).line("status", status=None)["state"] == "up", "the store")
        file.unlink()
        wait_for(file.exists, "the file")
        assert Config(shops.folder).network == network


@pytest.mark.systemd
def test_systemd_accepts_the_units(tmp_path):
    odd = machine(tmp_path / 'a "shop" at 100% $HOME')
    odd.says("init", "--stores", 1)
    words = "service", "--id", 0, "--console", "--shop", "--dir", tmp_path / "units"
    files = [line["file"] for line in odd.lines(*words)]
    assert len(files) == 3
    check = subprocess.run(["systemd-analyze", "verify", *files], capture_output=True, text=True)
    assert (check.returncode, check.stderr) == (0, "")
    with open(files[0]) as unit:
        assert (
            '"local" "0" "--config" "' + str(tmp_path) + r'/a \"shop\" at 100%% $$HOME"'
            in unit.read()
        )


def test_service_starts_this_machines_stores_or_else_its_web_shop(tmp_path, monkeypatch):
    started = []
    monkeypatch.setattr(services, "SYSTEM_UNITS", tmp_path)
    monkeypatch.setattr(services, "start", lambda units: started.append([it.name for it in units]))
    till = machine(tmp_path / "config")
    till.says("init", "--stores", 2)
    till.says("service")
    (tmp_path / "config" / "admin.key").unlink()
    till.says("service")
    assert started == [
        ["tiendas-store0.service", "tiendas-store1.service"],
        ["tiendas-shop.service"],
    ]


def test_the_version():
    assert run("tiendas", "--version").stdout == f"tiendas {__version__}\n"
