"""What made the files beside it: `python -m tests.formats.v1.make FOLDER`.

They are never made again, since they stand for data that users have. Their keys and passwords
guard nothing.
"""

import asyncio
import lzma
import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path
from unittest.mock import patch

from ecommerce import AsyncClient, Client, Order
from ecommerce.api.bookmark import Bookmark
from ecommerce.file_runs import place_file
from tests.jobs.stage import Stage, does
from tests.operator.commands import tiendas
from tests.postgres import postgres
from tests.support import Shops, wait_for
from tiendas.access.credentials import hash_password, hash_token
from tiendas.access.file import AccessFile
from tiendas.files.keys import write_keys
from tiendas.files.orders import read_orders
from tiendas.jobs import Flow, RunOptions, When
from tiendas.jobs.database import JobsDatabase
from tiendas.jobs.records import Filter, Schedule, Task
from tiendas.jobs.requests import AddSchedule
from tiendas.jobs.signals import Contact, Low, Remember, Watching
from tiendas.packing import pack
from tiendas.store.database import Database


def make_chain(shops, url):
    """Two stores, and two channels that do the same: web on SQLite and app on PostgreSQL."""

    def do(words):
        return tiendas(shops, *words.split(), "--json").line

    def clients():
        return Client(shops.folder), Client(shops.folder, channel="app", journal=url)

    def wait_for_notes():
        with shops.operator() as chain:
            wait_for(lambda: not any(it.undelivered_notes for it in chain.statuses().values()))

    shops.write_stock(0, {"A": 100, "B": 50})
    shops.write_stock(1, {"A": 10, "C": 5})
    shops.start()
    for client in clients():
        with client:
            client.place(Order(f"{client.core.channel}-first", {"A": 1}), stores=[0])
    do("backup --id 0")
    shops.stop(0)
    do("restore --id 0")
    shops.start()
    for client in clients():
        with client:
            client.reconcile()
    do("receive --id 0 A=20 --ref delivery")
    do("product --id 0 B --safety 5 --name Yerba --ref product")
    do("sell --id 0 A=3 B=1 --ref sale")
    do("sell --id 1 Ñandú=1 --override --reason found --ref override")
    do("return --id 1 sale A=1 --ref return")
    do("return --id 0 sale B=1 --damaged --ref damaged")
    do("count --id 0 B=40 --at now --ref count")
    transfer = do("transfer send --id 0 --to 1 A=10 --ref send")["transfer"]
    do(f"transfer receive --id 1 {transfer} A=8 --damaged A=1 --ref arrival")
    do(f"transfer close --id 1 {transfer} --ref close")
    for client in clients():
        with client:
            trade(client, do, shops.file("list.csv", "product,quantity\nA,1\nB,1\n"))
        asyncio.run(bookmark(shops, client.core))
    do("putback --id 0 web-dropped --ref putback")
    wait_for_notes()
    shops.stop(1)
    do("transfer send --id 0 --to 1 B=4 --ref unheard")
    for client in clients():
        with client:
            client.cancel(f"{client.core.channel}-waiting", timeout=0.5)
    shops.stop(0)
    with closing(Database(shops.config.database(0), 0)) as database:
        database.set_fact("snapshot", pack(database.load()))
    shops.start([0])
    do("sell --id 0 A=2 --ref after-the-snapshot")
    do(f"backup --id 0 {shops.folder / 'backup.db'}")
    shops.stop(0)
    do(f"export {shops.folder / 'export.csv'}")


def trade(client, do, file):
    def named(name):
        return f"{client.core.channel}-{name}"

    def place(name, lines, **options):
        client.place(Order(named(name), lines), **{"stores": [0]} | options)

    list(client.place_many([Order(named(n), {"A": 1, "B": 1}) for n in range(5)], stores=[0]))
    place("none", {"A": 250})
    place("held", {"A": 2}, pickup="checkout")
    place("reserved", {"A": 3, "B": 1}, pickup="later")
    place("dropped", {"B": 2}, pickup="later")
    place("split", {"B": 1, "C": 1}, pickup="later", stores=[0, 1], split=True)
    place("waiting", {"A": 1}, pickup="later", stores=[1])
    do(f"pickup --id 0 {named('reserved')} --only A=1 --ref {named('pickup')}")
    do(f"ready --id 0 {named('dropped')} --ref {named('ready')}")
    client.event_page()
    client.cancel(named("dropped"))
    orders = read_orders(file, max_quantity=256)
    list(place_file(client, file.name, orders, {"stores": [0]}, again=False))


async def bookmark(shops, core):
    async with AsyncClient(shops.folder, channel=core.channel, journal=core.journal) as client:
        await Bookmark(client, "webhook example", 7).read()


def make_jobs(path):
    """On the rules alone, so that it can stop in the middle of a run."""
    stage = Stage(2)
    stage.crash(0)
    stage.databases[0] = JobsDatabase(path)
    stage.start(0)
    stage.configure(Watching({"office": Filter(events=["run_ended"])}, {"office": "log"}))
    stage.run(Flow("good").step("a", **does(1, outputs={"rows": 3})), key="once")
    stage.dead.add("office")
    stage.submit(Flow("bad").step("a", **does(1, fails=1)))
    stage.submit(Flow("visit").step("a", **does(1), on=0), home=1)
    stage.pass_time(10)
    stage.cut = {1}
    stage.submit(Flow("lost").step("a", **does(1), on=1, reach=5))
    stage.pass_time(30)
    flow = Flow("open").step("a", **does(1))
    stage.submit(flow.step("b", **does(600) | {"job": "safe"}, after="a", locks=["van"]))
    tasks = [Task(Flow("nightly").step("a", **does()).graph().plan)]
    when = When("30 2 * * *", timezone="UTC")
    stage.ask(0, AddSchedule(tasks, when, RunOptions(key="added")), Schedule)
    stage.pass_time(40)
    key = stage.launches[-1][2].start.key
    stage._step(0, Remember(key, 1, "plan", [7]), Contact(False, [1]), Low({"A": 2}))
    stage.databases[0].close()


def make_users(folder):
    with AccessFile(folder).editing() as directory:
        directory.groups["floor"] = {"counter:1"}
        clerk = directory.add_user("clerk")
        clerk.password, clerk.slack_id = hash_password("an example password"), "U012AB3CD"
        clerk.grants, clerk.groups = {"view"}, {"floor"}
        clerk.tokens["till"] = hash_token("tnd_example")


def dump(url):
    command = ["pg_dump", "--inserts", "--no-owner", "--schema", "tiendas_app", url]
    lines = subprocess.run(command, check=True, capture_output=True).stdout.splitlines(True)
    return b"".join(line for line in lines if line.strip() and not line.startswith((b"--", b"\\")))


def main(target):
    os.environ["TIENDAS_AUTHOR"] = "clerk"
    target.mkdir(exist_ok=True)
    with (
        tempfile.TemporaryDirectory() as scratch,
        Shops(Path(scratch), 2) as shops,
        postgres() as server,
        patch("ecommerce.journal.index.RUN_IDS", 8),
    ):
        folder, data = shops.folder, shops.config.data
        make_chain(shops, server.url)
        make_jobs(folder / "jobs0.db")
        make_users(folder)
        (folder / "journal-app.sql").write_bytes(dump(server.url))
        assert not [log for log in data.glob("*-wal") if log.stat().st_size]
        stored = [*data.glob("store?.db"), *data.glob("*-mark"), data / "journal-web.db"]
        for path in stored + [folder / it for it in ("backup.db", "jobs0.db", "journal-app.sql")]:
            (target / f"{path.name}.xz").write_bytes(lzma.compress(path.read_bytes()))
        shutil.copyfile(folder / "access.key", target / "users.json")
        for name in ("network.toml", "export.csv"):
            shutil.copyfile(folder / name, target / name)
    write_keys(target / "keys.txt", {bytes(32): "", bytes(range(32)): "old"}, replace=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
