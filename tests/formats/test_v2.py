"""Files that version 2 of each format wrote. They must open, whole, in every later version."""

import lzma
import shutil
from contextlib import closing
from pathlib import Path

import pytest

from ecommerce.journal.journal import Journal
from ecommerce.journal.postgres import Postgres
from ecommerce.journal.sqlite import Sqlite
from ecommerce.journal.states import status_of
from tests.operator.commands import Till
from tiendas.jobs.runtime.database import JobsDatabase
from tiendas.settings.credentials import password_matches
from tiendas.settings.network import read_network
from tiendas.settings.users_file import UsersFile
from tiendas.store.database import Database

V2 = Path(__file__).with_name("v2")


def unpacked(name, folder):
    (folder / name).write_bytes(lzma.decompress((V2 / f"{name}.xz").read_bytes()))
    return folder / name


@pytest.mark.parametrize("name", ["store0.db", "backup.db", "copy.db"])
def test_a_database_its_backup_and_its_copy_have_the_same_books(name, tmp_path):
    with closing(Database(unpacked(name, tmp_path), 0, read_only=True)) as database:
        books = database.load(from_the_start=True)
        assert database.receipt("write-off")
    assert (books.on_hand["A"], books.on_hand["B"]) == (95, 46)
    assert [(it.order, it.lines) for it in books.open.values()] == [("amended", {"B": 2})] * 2


def test_the_stores_start_with_their_catalogue_refs_and_parcels(open_shops):
    shops = open_shops({}, {}, start=False)
    shops.config.make_data_folder()
    for name in ("store0.db", "store1.db"):
        unpacked(name, shops.config.data)
    shops.start()
    till = Till(shops)
    assert till.line("sell", "--id", 0, "A=3", "--ref", "sale")["replayed"]
    assert till.line("sell", "--id", 1, "036000291452=1", "GIFT=1")["status"] == "sold"
    assert (shops.level(1, "A"), shops.level(1, "P2599")) == ((10, 0), (1, 0))
    assert "Mate" in till.says("products", "mate")
    assert till.says("picklist", "--id", 0).count("fragile") == 2


@pytest.mark.parametrize("kind", ["sqlite", "postgres"])
def test_a_journal_has_its_orders_and_events(kind, tmp_path, request):
    if kind == "sqlite":
        sql = Sqlite(unpacked("journal-web.db", tmp_path))
    else:
        server = request.getfixturevalue("database_server")
        url = server.new_database()
        server.execute(unpacked("journal-app.sql", tmp_path).read_text(), url)
        sql = Postgres(url, "app")
    with closing(sql):
        journal = Journal(sql, 1)
        states = journal.states(["sold", "shipped", "amended"])
        events = [(it.kind, it.order, it.tracking) for it in journal.events(0, 10)]
    assert journal.id != 1 and events == [("shipped", "shipped", "T1")]
    assert [status_of(states[name]) for name in ("sold", "shipped")] == ["confirmed"] * 2
    assert (status_of(states["amended"]), states["amended"].lines) == ("reserved", {"B": 2})


def test_the_jobs_database_has_its_runs(tmp_path):
    with closing(JobsDatabase(unpacked("jobs0.db", tmp_path))) as database:
        events = [(it.flow, it.kind) for it in database.events(0, None, 100)]
    assert {("good", "run_ended"), ("open", "run_started")} <= set(events)


def test_the_users_and_the_network_file(tmp_path):
    file = UsersFile(tmp_path)
    shutil.copyfile(V2 / "users.json", file.path)
    (clerk,) = file.read().users.values()
    assert password_matches("an example password", clerk.password)
    assert read_network(V2 / "network.toml").names == {0: "Centro", 1: "Norte"}
