"""Files that version 1 of each format wrote. They must open, whole, in every later version.

What a date would change is read from a stopped store's file, or on simulated time.
"""

import lzma
import shutil
from contextlib import closing
from pathlib import Path
from typing import get_args

import msgspec
import pytest

from ecommerce import Client, Order
from ecommerce.api.bookmark import _Mark
from ecommerce.client.order_files import place_file
from ecommerce.journal.journal import Journal
from ecommerce.journal.postgres import Postgres
from ecommerce.journal.sqlite import Sqlite
from ecommerce.journal.states import status_of
from tests.jobs.stage import FIRST_UTC, Stage, does
from tests.operator.commands import Till
from tests.support import Shops, wait_for
from tiendas.jobs import Flow
from tiendas.jobs.model.records import Filter, Schedule
from tiendas.jobs.model.requests import ReadSchedules
from tiendas.jobs.model.worker_messages import Watching
from tiendas.jobs.rules.context import RowTable
from tiendas.jobs.runtime.database import JobsDatabase
from tiendas.model.records import Moved, Note, Record, Why
from tiendas.settings.credentials import password_matches
from tiendas.settings.keys import read_key_file
from tiendas.settings.network import read_network
from tiendas.settings.users_file import UsersFile
from tiendas.store.database import Database
from tiendas.store.high_water_mark import HighWaterMark
from tiendas.tables.orders import read_orders
from tiendas.tables.stock import read_stock

V1 = Path(__file__).with_name("v1")


def stored(name):
    return lzma.decompress((V1 / f"{name}.xz").read_bytes())


def unpacked(name, folder):
    (folder / name).write_bytes(stored(name))
    return folder / name


def with_data(shops):
    shops.config.make_data_folder()
    for name in ("store0.db", "store0.db-mark", "store1.db", "store1.db-mark", "journal-web.db"):
        unpacked(name, shops.config.data)
    return shops


@pytest.fixture
def stopped(open_shops):
    return with_data(open_shops({}, {}, start=False))


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    with Shops(tmp_path_factory.mktemp("v1"), 2) as shops:
        with_data(shops).start()
        yield shops


def test_every_kind_of_ledger_record_has_a_fixture(tmp_path):
    """For a new kind, add a small database that holds it, and leave the old ones as they are."""
    records = []
    for packed in V1.parent.glob("*/store*.db.xz"):
        path = tmp_path / f"{packed.parent.name}-{packed.stem}"
        path.write_bytes(lzma.decompress(packed.read_bytes()))
        with closing(Database(path, int(packed.stem[5:-3]), read_only=True)) as database:
            records += [entry.record for entry in database.newest_first()]
    assert set(map(type, records)) == set(get_args(Record))
    assert {each.why for each in records if isinstance(each, Moved)} == set(Why)
    news = {type(each.news) for each in records if isinstance(each, Note)}
    assert news == set(get_args(Note.__annotations__["news"]))


def test_a_stores_snapshot_ledger_and_mark_agree(stopped):
    path = stopped.config.database(0)
    with closing(Database(path, 0, read_only=True)) as database:
        books = database.load()
        assert books == database.load(from_the_start=True)
    with closing(HighWaterMark(path)) as witness:
        assert witness.last_seen == books.mark
    assert (books.position, books.on_hand, books.damaged) == (55, {"A": 89, "B": 24}, {"B": 1})
    assert (books.safety, books.names) == ({"B": 5}, {"B": "Yerba"})
    assert {it.order: (it.status, it.remaining) for it in books.open.values()} == {
        f"{channel}-{name}": state
        for channel in ("web", "app")
        for name, state in [
            ("held", ("held", {"A": 2})),
            ("reserved", ("reserved", {"A": 2, "B": 1})),
            ("split", ("reserved", {"B": 1})),
        ]
    }
    assert [each.order for each in books.to_put_back.values()] == ["app-dropped"]
    assert books.transfers["T0-6HZJSTA8J"].lines == {"B": 4}


def test_the_ledgers_pass_the_audit(stopped):
    audit = Till(stopped).line("audit")
    assert (audit["faults"], audit["notes"], audit["orders"]) == ([], [], 24)
    totals = [(it["on_hand"], it["reserved"], it["in_transit"]) for it in audit["stores"]]
    assert totals == [(113, 12, 4), (24, 4, 0)]
    assert Till(stopped).stock(1, "ñandú", "on_hand", "product") == (0, "ÑANDÚ")


def test_a_backup_is_restored(stopped, tmp_path):
    till = Till(stopped)
    assert till.line("restore", "--id", 0, unpacked("backup.db", tmp_path))["entries"] == 54
    assert till.stock(0, "A", "on_hand", "reserved") == (89, 8)
    till.audits_clean()


def test_an_upgraded_store_is_copied_with_its_old_refs(stopped):
    till = Till(stopped)
    stopped.start()
    stopped.wait_for_copy(0)
    stopped.kill(0)
    for path in stopped.config.data.glob("store0.db*"):
        path.unlink()
    assert till.line("restore", "--id", 0, "--complete")["holder"] == 1
    stopped.start()
    assert till.line("sell", "--id", 0, "A=3", "B=1", "--ref", "sale")["replayed"]
    assert till.stock(0, "A") == 89


@pytest.mark.parametrize(
    "command",
    [
        "receive --id 0 A=20 --ref delivery",
        "sell --id 0 A=3 B=1 --ref sale",
        "sell --id 1 Ñandú=1 --override --reason found --ref override",
        "return --id 1 sale A=1 --ref return",
        "count --id 0 B=40 --at now --ref count",
        "transfer send --id 0 --to 1 A=10 --ref send",
        "pickup --id 0 web-reserved --only A=1 --ref web-pickup",
    ],
)
def test_an_old_ref_is_replayed(running, command):
    till = Till(running)
    assert till.line(*command.split())["replayed"]
    assert [till.stock(*each) for each in [(0, "A"), (0, "B"), (1, "A")]] == [89, 24, 19]


def test_a_note_that_was_never_delivered_is(running):
    with running.operator() as chain:
        wait_for(lambda: not any(it.undelivered_notes for it in chain.statuses().values()))
    (transfer,) = Till(running).lines("transfer", "list", "--id", 1)
    assert (transfer["transfer"], transfer["sent"]) == ("T0-6HZJSTA8J", {"B": 4})


@pytest.fixture(params=["sqlite", "postgres"])
def channel(request, tmp_path):
    """A channel's name, and the database of its journal."""
    if request.param == "sqlite":
        return "web", "sqlite", Sqlite(unpacked("journal-web.db", tmp_path))
    server = request.getfixturevalue("database_server")
    url = server.new_database()
    server.execute(stored("journal-app.sql"), url)
    return "app", url, Postgres(url, "app")


def test_a_journal_has_its_orders_events_and_memos(channel):
    name, _, sql = channel
    statuses = dict.fromkeys(["first", "0", "4"], "confirmed") | {
        "none": "out_of_stock",
        "held": "held",
        "reserved": "reserved",
        "dropped": "cancelled",
        "split": "reserved",
        "waiting": "pending",
    }
    with closing(sql):
        journal = Journal(sql, 1)
        assert sql.rows("SELECT through FROM runs") == [(4,)]  # so ids are found both ways
        found = journal.states(f"{name}-{order}" for order in [*statuses, "never"])
        assert {order[4:]: status_of(state) for order, state in found.items()} == statuses
        parts = found[f"{name}-split"].parts
        assert [(it.store, it.lines) for it in parts] == [(0, {"B": 1}), (1, {"C": 1})]
        assert journal.waiting_for(1, 10) == [f"{name}-waiting"]
        assert [(it.kind, it.order[4:], it.lines) for it in journal.events(0, 10)] == [
            ("picked_up", "reserved", {"A": 1}),
            ("ready", "dropped", {"B": 2}),
        ]
        assert [journal.standing(store).generation for store in (0, 1)] == [1, 0]
        assert msgspec.json.decode(journal.memo("webhook example"), type=_Mark).cursor == 7


def test_old_orders_are_replayed_and_not_filled_again(running, channel):
    name, location, _ = channel
    file = read_orders(running.file("list.csv", "product,quantity\nA,1\nB,1\n"), max_quantity=9)
    with Client(running.folder, channel=name, journal=location) as client:
        results = [client.place(Order(f"{name}-3", {"A": 1, "B": 1}))]
        for batch in place_file(client, "list.csv", file, {}, again=False):
            results += batch
        assert [(it.status, it.stores, it.replayed) for it in results] == 3 * [
            ("confirmed", (0,), True)
        ]
        assert client.place(Order("new", {"Z": 1})).status == "out_of_stock"
    assert Till(running).stock(0, "A") == 89


def test_a_pickup_code_stays_the_same(stopped):
    rows = Till(stopped).lines("picklist", "--all", "--id", 0)
    assert {row["order"]: row["code"] for row in rows}["web-reserved"] == "44E7MF"


@pytest.fixture
def stage(tmp_path):
    """Store 0 is down, on the old database, a minute after that was made."""
    stage = Stage(2)
    stage.crash(0)
    stage.first_utc = FIRST_UTC + 100
    stage.config = [Watching({"office": Filter(events=["run_ended"])}, {"office": "log"})]
    with closing(JobsDatabase(unpacked("jobs0.db", tmp_path))) as stage.databases[0]:
        yield stage


def test_every_row_of_a_jobs_database_is_read(stage, monkeypatch):
    tables, make = {}, RowTable.__init__

    def noting(table, context, name, kind):
        make(table, context, name, kind)
        tables[name] = table

    monkeypatch.setattr(RowTable, "__init__", noting)
    kinds = stage.databases[0]._sql.execute("SELECT DISTINCT kind FROM rows").get
    stage.start(0)
    assert len(kinds) == 16
    for kind in kinds:
        tables[kind].scan()
    assert [value for _, value in tables["memos"].scan()] == [[7]]


def test_runs_a_schedule_and_a_watcher_carry_on(stage):
    stage.start(0)
    (schedule,) = stage.ask(0, ReadSchedules(), list[Schedule])
    assert (schedule.id, schedule.name, schedule.when.cron) == ("s0-1", "nightly", "30 2 * * *")
    assert stage.submit(Flow("good").step("a", **does(1, outputs={"rows": 3})), key="once") == "0-1"
    stage.pass_time(24 * 3600)
    assert [stage.result(f"0-{number}") for number in range(1, 6)] == [
        ("ok", {"a": "ok"}),
        ("failed", {"a": "failed"}),
        ("failed", {"a": "unreachable"}),
        ("ok", {"a": "ok", "b": "ok"}),
        ("ok", {"a": "ok"}),
    ]
    told = [event.flow for _, event in stage.sent["office"]]
    assert told == ["bad", "lost", "open", "nightly"]


def test_the_users_file(tmp_path):
    file = UsersFile(tmp_path)
    shutil.copyfile(V1 / "users.json", file.path)
    directory = file.read()
    assert password_matches("an example password", directory.users["clerk"].password)
    assert directory.grants_of("clerk") == {"view", "counter:1"}
    assert directory.owner_of_token("tnd_example") == "clerk"
    assert directory.owner_of_slack_id("U012AB3CD") == "clerk"


def test_the_keys_the_network_file_and_an_export():
    assert read_key_file(V1 / "keys.txt") == {bytes(32): "", bytes(range(32)): "old"}
    network = read_network(V1 / "network.toml")
    assert (network.names, network.max_quantity) == ({0: "Centro", 1: "Norte"}, 256)
    stock = read_stock(V1 / "export.csv", stores=network.names).by_store
    assert (stock[0].quantities, stock[0].safety.get("B")) == ({"A": 89, "B": 24}, 5)
    assert stock[1].quantities == {"A": 19, "C": 5, "ÑANDÚ": 0}
