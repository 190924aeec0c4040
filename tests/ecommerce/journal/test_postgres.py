"""What only a journal in PostgreSQL has: a URL, a password, schemas and a connection."""

import sys
from contextlib import closing

import pytest

from ecommerce import BadInput, Client, Order, StorageError, TiendasError
from ecommerce.journal.journal import Journal
from ecommerce.journal.postgres import Postgres, schema_of
from tests.api_server import serving
from tests.ecommerce.ledgers import times_filled
from tests.support import wait_for


def journal_id(url, channel, fresh_id=1):
    with closing(Postgres(url, channel)) as sql:
        return Journal(sql, fresh_id).id


def test_channels_of_any_name_are_kept_apart(database_server):
    channels = ["a b", "a_b", "A_B", 'x"; DROP', "ñ" * 40, "ñ" * 39 + "é", "z" * 39, "z" * 40]
    for _ in range(2):
        ids = [journal_id(database_server.url, name, n) for n, name in enumerate(channels, 1)]
        assert ids == list(range(1, len(channels) + 1))


def test_another_format_or_a_strangers_schema_is_refused(database_server):
    journal_id(database_server.url, "newer")
    database_server.execute("UPDATE tiendas_newer.journal_format SET version = 99")
    with pytest.raises(StorageError, match=r"has format 99.*upgrade"):
        journal_id(database_server.url, "newer")
    database_server.execute("CREATE SCHEMA tiendas_taken CREATE TABLE theirs (a int)")
    with pytest.raises(StorageError, match="is not an ecommerce journal"):
        journal_id(database_server.url, "taken")


def test_format_1_is_upgraded_in_place(database_server):
    first = journal_id(database_server.url, "older")
    database_server.execute("UPDATE tiendas_older.journal_format SET version = 1")
    assert journal_id(database_server.url, "older") == first
    with closing(Postgres(database_server.url, "older")) as sql:
        assert sql.rows("SELECT version FROM journal_format") == [(2,)]


def test_a_user_needs_only_its_own_schema_and_gets_durable_commits(database_server):
    database_server.execute("CREATE USER modest PASSWORD 'pw'")
    database_server.execute("ALTER USER modest SET synchronous_commit = off")
    url = f"postgresql://modest:pw@127.0.0.1:{database_server.port}/postgres"
    with pytest.raises(StorageError, match="let its user create a schema"):
        journal_id(url, "modest")
    database_server.execute(f"CREATE SCHEMA {schema_of('modest')} AUTHORIZATION modest")
    with closing(Postgres(url, "modest")) as sql:
        for synced, setting in ((False, "off"), (True, "on")):
            sql.begin(synced=synced)
            assert sql.rows("SELECT current_setting('synchronous_commit')") == [(setting,)]
            sql.commit()


@pytest.mark.parametrize(
    ("url", "error"),
    [
        ("postgresql://shop:hush@{address}/postgres", StorageError),
        ("postgresql://shop@{address}/postgres?password=hush", StorageError),
        ("postgresql://shop:a@hush@{address}/postgres", BadInput),
        ("postgresql://shop:hush/hush@{address}/postgres", BadInput),
        ("postgresql://shop:hush%zz@{address}/postgres", BadInput),
        ("postgresql://shop:hush@{address}/postgres?hush=1", BadInput),
        ("mysql://shop:hush@{address}/shop", BadInput),
    ],
)
def test_no_message_shows_the_password(database_server, four_stores, url, error):
    with pytest.raises(error) as caught:
        Client(four_stores.folder, journal=url.format(address=f"127.0.0.1:{database_server.port}"))
    assert "hush" not in str(caught.value) and caught.value.__cause__ is None


def test_a_missing_extra_is_named(database_server, four_stores, monkeypatch):
    monkeypatch.setitem(sys.modules, "psycopg", None)
    with pytest.raises(TiendasError, match=r"install .\.\[postgres\]"):
        Client(four_stores.folder, journal=database_server.url)


def test_the_api_outlives_a_crash_of_the_database(database_server, web_shop):
    product = web_shop.product(10)
    words = "--channel", web_shop.channel, "--journal", database_server.url
    with serving(web_shop.shops, *words) as api:
        assert api.place("W1", {product: 1}).json()["status"] == "confirmed"
        database_server.stop()
        try:
            refusals = [api.place("W2", {product: 1}) for _ in range(2)]
        finally:
            database_server.start()
        assert [(r.status_code, r.headers["retry-after"]) for r in refusals] == [(503, "1")] * 2
        assert "check that PostgreSQL runs" in refusals[1].json()["error"]
        assert api.place("W1", {product: 1}).json()["replayed"]
        assert api.place("W2", {product: 1}).json()["status"] == "confirmed"
        assert database_server.password not in str(api.log) + refusals[0].text + refusals[1].text
    assert times_filled(web_shop) == {"W1": 1, "W2": 1}


def test_a_connection_lost_among_orders_fills_none_twice(database_server, web_shop):
    product, url = web_shop.product(10**5, 10**5), database_server.new_database()
    client = web_shop.enter_context(
        Client(web_shop.shops.folder, channel=web_shop.channel, journal=url)
    )
    orders = [Order(f"W{number}", {product: 1}) for number in range(12_000)]

    def with_a_break():
        yield from orders[:8_000]
        wait_for(lambda: web_shop.on_hand(product) != [10**5, 10**5, 0, 0], "some sales")
        database_server.execute(
            "SELECT pg_terminate_backend(pid, 30000) FROM pg_stat_activity "
            f"WHERE datname = '{url.rpartition('/')[2]}'"
        )
        yield from orders[8_000:]

    with pytest.raises(StorageError, match="the connection was lost"):
        list(client.place_many(with_a_break()))
    assert {each.status for each in client.place_many(orders)} == {"confirmed"}
    assert times_filled(web_shop) == {order.id: 1 for order in orders}


def test_a_channel_moves_from_sqlite_by_reconciling(database_server, web_shop):
    product, moved = web_shop.product(10), ("--journal", database_server.url)
    orders = web_shop.orders(("W1", product, 2))
    web_shop.ecommerce(orders, "--pickup", "later")
    assert "another journal" in web_shop.ecommerce(orders, *moved, status=1).stderr
    assert web_shop.ecommerce("reconcile", "--take-over", *moved).line["learnt"] == 1
    assert web_shop.ecommerce(orders, *moved).line["replayed"]
    assert web_shop.ecommerce("confirm", "W1", *moved).line["status"] == "confirmed"
    assert web_shop.levels(product)[0] == (8, 0)
