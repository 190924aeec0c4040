"""Stores on separate addresses, in network namespaces of this test's own, under nftables."""

import json
import os
import re
import subprocess
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.support import COMMANDS, wait_for
from tiendas.settings.config import Config
from tiendas.settings.scaffold import write_chain
from tiendas.settings.users_file import UsersFile

pytestmark = pytest.mark.namespaces

ENVIRONMENT = {"PATH": f"{COMMANDS}:{os.environ['PATH']}:/usr/sbin:/sbin"}
WEB = "10.77.0.100"
HOSTS = ["10.77.0.1", "10.77.0.2", "10.77.0.3"]
UNITS = 1_000


class Machine:
    """A network namespace, which lasts while its `cat` does."""

    def __init__(self, stack, folder, *unshare):
        self._stack, self.folder = stack, folder
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        command = [*unshare, "sh", "-c", "echo ready; exec cat"]
        holder = stack.enter_context(subprocess.Popen(command, env=ENVIRONMENT, **pipes))
        stack.callback(holder.kill)
        assert holder.stdout.readline() == b"ready\n"
        self.pid = holder.pid
        self.enter = ["nsenter", f"--target={self.pid}", "-U", "-n", "--preserve-credentials"]

    def run(self, command, typed="", status=0):
        words = [*self.enter, *command.split()]
        options = {"capture_output": True, "text": True, "timeout": 150, **self._surroundings()}
        ran = subprocess.run(words, input=typed, **options)
        assert status in (None, ran.returncode), ran.stdout[-1000:] + ran.stderr
        return ran.stdout

    def lines(self, command, status=0):
        return list(map(json.loads, self.run(f"{command} --json", status=status).splitlines()))

    def start(self, command):
        words = [*self.enter, *command.split()]
        process = subprocess.Popen(words, stdout=subprocess.DEVNULL, **self._surroundings())
        self._stack.enter_context(process)
        self._stack.callback(process.kill)

    def drop(self, *matches):
        """Replaces the firewall with one that drops the UDP packets that match."""
        rules = "".join(f"ip protocol udp {match} counter drop;" for match in matches)
        chain = f"chain arriving {{ type filter hook input priority 0; {rules} }}"
        self.run("nft -f -", f"flush ruleset\ntable ip faults {{\n{chain}\n}}\n")

    def dropped(self):
        return sum(map(int, re.findall(r"packets (\d+)", self.run("nft list ruleset"))))

    def fragments_made(self):
        names, values = Path(f"/proc/{self.pid}/net/snmp").read_text().splitlines()[:2]
        return int(values.split()[names.split().index("FragCreates")])

    def _surroundings(self):
        return {"cwd": self.folder, "env": ENVIRONMENT | {"TIENDAS_CONFIG": str(self.folder)}}


def wire_up(stack, web_folder, folders):
    """The web shop's machine, which is also the switch, and then each store's."""
    web = Machine(stack, web_folder, "unshare", "--map-root-user", "--net")
    switch = f"link add switch mtu 1280 type bridge\naddr add {WEB}/24 dev switch\n"
    web.run("ip -batch -", switch + "link set switch up\n")
    stores = [Machine(stack, folder, *web.enter, "unshare", "--net") for folder in folders]
    for n, (host, store) in enumerate(zip(HOSTS, stores, strict=True)):
        cable = f"link add to{n} mtu 1280 type veth peer name eth0 mtu 1280 netns {store.pid}\n"
        web.run("ip -batch -", cable + f"link set to{n} master switch up\n")
        plug = f"addr add {host}/24 dev eth0\nlink set eth0 up\nlink set lo up\n"
        store.run("ip -batch -", plug)
    return web, stores


@pytest.fixture
def machines(tmp_path):
    network = write_chain(tmp_path, len(HOSTS), 9000).network_file
    for n, host in enumerate(HOSTS):
        network.write_text(network.read_text().replace(f"127.0.0.1:900{n}", f"{host}:9000"))
        (tmp_path / f"stock{n}.json").write_text(json.dumps({"ALL": UNITS, f"ONLY{n}": UNITS}))
    with ExitStack() as stack:
        web, stores = wire_up(stack, tmp_path, [tmp_path] * len(HOSTS))
        for n, store in enumerate(stores):
            store.start(f"local {n}")
        wait_for(lambda: {each["state"] for each in web.lines("tiendas status", None)} == {"up"})
        yield web, stores


@pytest.fixture
def bare_machines(tmp_path):
    """Each has an empty folder of its own."""
    web_folder, *folders = (tmp_path / name for name in ("web", *HOSTS))
    for folder in (web_folder, *folders):
        folder.mkdir()
    with ExitStack() as stack:
        yield wire_up(stack, web_folder, folders)


def test_a_chain_grows_by_codes_alone_and_changes_while_a_store_is_cut(bare_machines):
    web, stores = bare_machines
    centro, norte, sur = stores
    names = ["Centro", "Norte", "Sur"]

    def join(machine, host, invitation):
        (invited,) = host.lines(f"tiendas invite {invitation}")
        machine.run(f"tiendas join {invited['code']}")
        if invited["store"] is not None:
            open_store(machine, invited["store"])

    def open_store(machine, store):
        machine.start(f"local {store}")
        wait_for(lambda: machine.lines(f"tiendas receive --id {store} ONLY{store} 5 --ref a", None))

    def order(product):
        rows = f"order,product,quantity\n{product},{product},1\n"
        (web.folder / f"{product}.csv").write_text(rows)
        return web.lines(f"ecommerce {product}.csv", None)[0]

    def edit(machine, old, new):
        path = machine.folder / "network.toml"
        path.write_text(path.read_text().replace(old, new))

    def users(machine):
        return set(UsersFile(machine.folder).read().users)

    def has_it_all(machine):
        network = Config(machine.folder).network
        said = network.max_quantity, network.pickup, list(network.names.values())
        commented = "# Agreed in May" in (machine.folder / "network.toml").read_text()
        return commented and users(machine) == {"bo"} and said == (99, "later", names)

    centro.run(f"tiendas init --address {HOSTS[0]}:9000")
    open_store(centro, 0)
    centro.run("tiendas user add ana --no-password")
    join(norte, centro, f"Norte --address {HOSTS[1]}:9000")
    join(web, norte, "--web")
    assert not (web.folder / "admin.key").exists()
    old_copy = (centro.folder / "network.toml").read_text()

    norte.drop(f"ip saddr != {HOSTS[1]}")
    for machine in (centro, sur):
        machine.drop(f"ip saddr {HOSTS[1]}")
    centro.run("tiendas user remove ana")
    join(sur, centro, f"Sur --address {HOSTS[2]}:9000")
    edit(sur, "max_quantity = 256", "# Agreed in May\nmax_quantity = 99")
    norte.run("tiendas user edit ana --grant admin")
    norte.run("tiendas user add bo --no-password")
    edit(norte, 'pickup = "now"', 'pickup = "later"')
    assert order("ONLY2")["stores"] == [2]  # of which the web server has never been told
    assert (users(centro), users(norte)) == (set(), {"ana", "bo"})

    for machine in stores:
        machine.drop()
    (centro.folder / "network.toml").write_text(old_copy)
    wait_for(lambda: all(map(has_it_all, stores)), "every folder to agree")
    assert order("ONLY1")["stores"] == [1]
    assert Config(web.folder).network == Config(norte.folder).network


def test_orders_add_up_through_loss_and_partitions(machines, tmp_path):
    web, stores = machines
    sold = Counter()

    def place(name, products, options="", status=0):
        rows = "".join(f"{name}{n},{product},1\n" for n, product in enumerate(products))
        (tmp_path / f"{name}.csv").write_text("order,product,quantity\n" + rows)
        return web.lines(f"ecommerce {name}.csv {options}", status)

    def settle(name, products, options=""):
        """Runs the file until no order is open, as a shop would."""

        def attempt():
            lines = place(name, products, options, None)
            return {line["status"] for line in lines} <= {"confirmed", "out_of_stock"} and lines

        lines = wait_for(attempt, timeout_s=120)
        assert len(lines) == len(products)
        for line in lines:
            product = products[int(line["order"].removeprefix(name))]
            sold.update((store, product) for store in line["stores"])
        return Counter(line["status"] for line in lines)

    for machine in (web, *stores):
        machine.drop("numgen random mod 100 < 15")
    products = ["ALL"] * 3_200 + ["ONLY0", "ONLY1", "ONLY2"] * 300
    assert settle("lossy", products) == {"confirmed": 3_900, "out_of_stock": 200}
    assert all(machine.dropped() for machine in (web, *stores))

    # The stores cannot hear each other, so the web shop has to ask each one itself.
    web.drop()
    for store in stores:
        store.drop(f"ip saddr != {WEB}")
    assert settle("apart", ["ONLY1", "ONLY2"] * 20, "--entry 0") == {"confirmed": 40}
    assert stores[1].dropped()

    # Store 2 hears only its own counter, although what it sends gets out.
    stores[0].drop()
    stores[1].drop()
    stores[2].drop(f"ip saddr != {HOSTS[2]}")
    lines = {line["order"]: line for line in place("alone", ["ONLY1", "ONLY2"], status=1)}
    assert lines["alone0"]["status"] == "confirmed"
    assert lines["alone1"]["status"] == "unavailable" and "store 2" in lines["alone1"]["reason"]
    assert stores[2].lines("tiendas sell --id 2 ONLY2 5")[0]["status"] == "sold"
    sold[2, "ONLY2"] += 5

    stores[2].drop()
    assert settle("alone", ["ONLY1", "ONLY2"]) == {"confirmed": 2}
    stock = {(row["store"], row["product"]): row["on_hand"] for row in web.lines("tiendas stock")}
    assert stock == {key: UNITS - sold[key] for key in stock} and len(stock) == 6
    web.run("tiendas audit")
    assert not any(machine.fragments_made() for machine in (web, *stores))
