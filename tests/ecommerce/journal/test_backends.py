"""One suite for a journal in SQLite and in PostgreSQL."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from itertools import count

import pytest

from ecommerce import Client, Order, Status, StorageError
from ecommerce.journal import index, states
from ecommerce.journal.journal import Journal
from ecommerce.journal.postgres import Postgres
from ecommerce.journal.records import Decision, Standing
from ecommerce.journal.sqlite import Sqlite
from ecommerce.model import Change
from tests.ecommerce.ledgers import times_filled
from tiendas.model.baskets import Baskets
from tiendas.protocol import commands

AT = 1_800_000_000.123456  # too fine for a 32-bit float


@pytest.fixture
def connect(location, tmp_path):
    """Each call is another process's connection to the same journal."""
    with ExitStack() as stack:

        def connect():
            is_file = location == "sqlite"
            sql = Sqlite(tmp_path / "j.db") if is_file else Postgres(location, str(tmp_path))
            return stack.enter_context(closing(sql))

        yield connect


def decide(journal, ids, store=1):
    journal.lock()
    decision = Decision(
        AT, Baskets.of([{"Ñ": 2}] * len(ids)), Status.RESERVED, 60.0, store, (2**61, 5)
    )
    return journal.add_decision(ids, decision)


def test_processes_that_start_together_agree_on_one_journal(connect):
    with ThreadPoolExecutor(6) as pool:
        ids = set(
            pool.map(lambda sql, n: Journal(sql, n).id, [connect() for _ in range(6)], count(1))
        )
    assert len(ids) == 1


def test_only_what_is_committed_is_seen_or_kept(connect):
    sql = connect()
    writer, reader = Journal(sql, 1), Journal(connect(), 2)
    decide(writer, ["kept"])
    assert reader.states(["kept"]) == {}
    writer.commit()
    decide(writer, ["lost"])
    sql.close()
    reader.commit()
    assert list(reader.states(["kept", "lost"])) == ["kept"]
    assert decide(reader, ["next"]) == 2


def test_the_lock_makes_a_compare_and_set(connect):
    def claim(journal):
        won = []
        for order in map(str, range(40)):
            journal.lock()
            if not journal.states([order]):
                decide(journal, [order])
                won.append(order)
            journal.commit()
        return won

    with ThreadPoolExecutor(4) as pool:
        shares = pool.map(claim, [Journal(connect(), 1) for _ in range(4)])
    assert sorted(int(order) for share in shares for order in share) == list(range(40))


def test_a_decision_is_pending_until_it_is_cleared(connect):
    journal = Journal(connect(), 1)
    number = decide(journal, ["a", "b?%s'"])
    journal.commit()
    assert journal.pending_decisions() == [(number, 1, AT)]
    assert states.status_of(journal.states(["a"])["a"]) == "pending"
    journal.lock(synced=False)
    journal.clear_pending(number)
    journal.commit()
    state = Journal(connect(), 2).states(["b?%s'"])["b?%s'"]
    assert (states.status_of(state), state.lines) == ("reserved", {"Ñ": 2})


def test_wishes_are_found_by_the_store_that_they_wait_for(connect):
    journal = Journal(connect(), 1)
    number = decide(journal, ["a", "b", "c"], store=7)
    journal.clear_pending(number)
    changed = list(journal.states(["a", "b"]).values())
    journal.save([])
    journal.save(changed)
    assert journal.awaited_stores() == []
    assert all(states.make_wish(state, Change(Status.CANCELLED, 0)) for state in changed)
    journal.save(changed)
    journal.commit()
    assert (journal.awaited_stores(), journal.rows_in(number)) == ([7], 2)
    assert sorted(journal.waiting_for(7, 10)) == ["a", "b"]


def test_events_memos_and_standings_keep_64_bits(connect):
    journal = Journal(connect(), 2**62 - 1)
    decide(journal, ["a", "b"])
    journal.impose(["a", "b"], 1, Status.UNKNOWN, AT)
    journal.set_standing(1, Standing(cursor=2**40))
    journal.set_memo("file 'a?%'", "old")
    journal.set_memo("file 'a?%'", "new")
    journal.commit()
    other = Journal(connect(), 1)
    first, second = other.events(0, 10)
    assert first.cursor > 2**32 and other.events(first.cursor, 10) == [second]
    assert (other.id, other.standing(1).cursor) == (2**62 - 1, 2**40)
    assert (other.memo("file 'a?%'"), other.memo("none")) == ("new", None)


def test_old_ids_are_found_through_the_index(connect, monkeypatch):
    monkeypatch.setattr(index, "RUN_IDS", 100)
    journal, ids = Journal(connect(), 1), [f"W{number}" for number in range(1050)]
    for start in range(0, len(ids), 70):
        decide(journal, ids[start : start + 70])
    journal.commit()
    assert sorted(Journal(connect(), 2).states([*ids, "absent"])) == sorted(ids)


def test_ids_with_one_hash_are_told_apart(connect, monkeypatch):
    monkeypatch.setattr(index, "RUN_IDS", 2)
    monkeypatch.setattr(index, "xxh3_64_intdigest", lambda _: 2**64 - 1)
    journal = Journal(connect(), 1)
    for ids in (["A", "B"], ["C", "A"], ["D", "E"]):
        decide(journal, ids)
    found, newest = journal.states([*"ABCDEF"]), {"A": 2, "B": 1, "C": 2, "D": 3, "E": 3}
    assert {order: state.decision for order, state in found.items()} == newest


def test_the_index_finds_decisions_past_the_bits_that_it_keeps(monkeypatch):
    monkeypatch.setattr(index, "RUN_IDS", 1)
    decisions, known = [5, index.LOTS, index.LOTS + 5], index.Index()
    for decision in decisions:
        known.add(decision, [f"W{decision}"])
        known.fold()
    found = known.candidates([f"W{decision}" for decision in decisions])
    assert all(decision in found[place] for place, decision in enumerate(decisions))


def test_a_damaged_value_is_reported_and_not_used(web_shop, location):
    settings = {"channel": web_shop.channel, "journal": location}
    with Client(web_shop.shops.folder, **settings) as client:
        sql = client.core._open_journal()
    with closing(sql):
        sql.write("UPDATE memos SET memo = ? WHERE name = 'id'", [(b"scrambled",)])
    with pytest.raises(StorageError, match="is damaged"):
        Client(web_shop.shops.folder, **settings)


def test_two_clients_share_a_channel(web_shop, location):
    product, settings = (
        web_shop.product(300, 300),
        {"channel": web_shop.channel, "journal": location},
    )
    one, two = (web_shop.enter_context(Client(web_shop.shops.folder, **settings)) for _ in "12")
    orders = [Order(f"W{number}", {product: 1}) for number in range(250)]
    with ThreadPoolExecutor() as pool:
        shares = list(pool.map(lambda each: list(each.place_many(orders)), (one, two)))
    assert {result.status for share in shares for result in share} == {"confirmed"}
    assert times_filled(web_shop) == {order.id: 1 for order in orders}
    (store,) = one.hold(Order("H", {product: 1})).stores
    web_shop.write(store, commands.Pickup(two.reserve("H").code))
    assert next(one.events(follow=True)) == next(two.events(follow=True))
