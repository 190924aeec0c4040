"""What made the files beside it, at release 0.2.0: `python -m tests.formats.v2.make FOLDER`.

They are never made again, since they stand for data that users have. Their passwords guard nothing.
"""

import lzma
import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from ecommerce import Client, Order
from tests.jobs.stage import Stage, does
from tests.operator.commands import tiendas
from tests.postgres import postgres
from tests.support import Shops, wait_for
from tiendas.jobs import Flow
from tiendas.jobs.runtime.database import JobsDatabase
from tiendas.settings.credentials import hash_password
from tiendas.settings.users_file import UsersFile
from tiendas.store.database import Database
from tiendas.store.durable_stock import DurableStock
from tiendas.system import clock


def make_chain(shops, url):
    def do(words):
        return tiendas(shops, *words.split(), "--json").lines[-1]

    def is_open():
        return all(each["web"] == "open" for each in tiendas(shops, "status", "--json").lines)

    shops.write_stock(0, {"A": 100, "B": 50})
    shops.write_stock(1, {"A": 10})
    shops.start()
    do("sell --id 0 A=3 --ref sale")
    shops.wait_for_copy(0)
    shops.stop(0)
    do("restore --id 0")
    shops.start()
    do("vouch --id 0")
    wait_for(is_open, "the web to reopen")
    do("product A --name Mate --barcode 036000291452 --rename MATE")
    do("product GIFT --name Card --untracked")
    do("return --id 1 sale A=1 --ref return")
    do("write-off --id 0 B=2 --reason broken --ref write-off")
    rows = "".join(f"P{number},1\n" for number in range(2_600))
    do(f"receive --id 1 {shops.file('long.csv', 'product,quantity' + chr(10) + rows)}")
    transfer = do("transfer send --id 0 --to 1 B=5 --ref send")["transfer"]
    do(f"transfer cancel --id 0 {transfer} --ref call-back")
    for channel, journal in (("web", None), ("app", url)):
        with Client(shops.folder, channel=channel, journal=journal) as client:
            client.place(Order("sold", {"0036000291452": 1, "GIFT": 1}), stores=[0])
            for name in ("shipped", "amended"):
                client.place(Order(name, {"B": 1}), pickup="ship", stores=[0], note="fragile")
            client.amend("amended", {"B": 2})
            do(f"ship --id 0 shipped --channel {channel} --tracking T1 --ref ship-{channel}")
            client.event_page()
    with UsersFile(shops.folder).editing() as directory:
        directory.add_user("clerk").password = hash_password("an example password")
        directory.add_user("gone")
    do("user remove gone")
    do(f"backup --id 0 {shops.folder / 'backup.db'}")
    for store in (0, 1):
        shops.wait_for_copy(store)
    for store in (0, 1):
        shops.stop(store)
    with closing(DurableStock(Database(shops.config.database(1), 1), 1, now := clock.now())) as it:
        it.step([], now._replace(utc=now.utc + 3600))
        it.step([], now)


def make_jobs(path):
    stage = Stage(1)
    stage.crash(0)
    stage.databases[0] = JobsDatabase(path)
    stage.start(0)
    stage.run(Flow("good").step("a", **does(1, outputs={"rows": 3})), key="once")
    stage.submit(Flow("open").step("a", **does(600) | {"job": "safe"}))
    stage.pass_time(5)
    stage.databases[0].close()


def dump(url):
    command = ["pg_dump", "--inserts", "--no-owner", "--schema", "tiendas_app", url]
    lines = subprocess.run(command, check=True, capture_output=True).stdout.splitlines(True)
    return b"".join(line for line in lines if line.strip() and not line.startswith((b"--", b"\\")))


def main(target):
    os.environ["TIENDAS_AUTHOR"] = "clerk"
    with (
        tempfile.TemporaryDirectory(prefix="chain") as scratch,
        Shops(Path(scratch), 2) as shops,
        postgres() as server,
    ):
        folder, data = shops.folder, shops.config.data
        make_chain(shops, server.url)
        make_jobs(folder / "jobs0.db")
        (folder / "journal-app.sql").write_bytes(dump(server.url))
        assert not [log for log in data.rglob("*-wal") if log.stat().st_size]
        stored = [*data.glob("store?.db"), data / "journal-web.db", data / "network.cards"]
        for path in stored + [folder / it for it in ("backup.db", "jobs0.db", "journal-app.sql")]:
            (target / f"{path.name}.xz").write_bytes(lzma.compress(path.read_bytes()))
        copy = data / "copies" / "store0-at1.db"
        (target / "copy.db.xz").write_bytes(lzma.compress(copy.read_bytes()))
        shutil.copyfile(folder / "access.key", target / "users.json")
        shutil.copyfile(folder / "network.toml", target / "network.toml")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
