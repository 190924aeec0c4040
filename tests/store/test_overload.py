"""A store's queues and tables are bounded, and what a bound turns away is served later.

tests/transport has the link's own bounds.
"""

import os
import signal
import sys
import time
from random import Random

import pytest

from tests.protocol.shapes import OPERATOR
from tests.stock.lone_store import CLAIM, LoneStore
from tests.support import wait_for
from tests.transport.wire import HERE, KEYS, STORES, Forger, order
from tiendas.model.baskets import Baskets
from tiendas.model.records import Stamp
from tiendas.model.values import Mark, Status
from tiendas.protocol import codec
from tiendas.protocol.commands import Command, Sell
from tiendas.protocol.messages import (
    Denial,
    Denied,
    Hello,
    Keep,
    OrderBatch,
    Origin,
    Query,
    Release,
)
from tiendas.protocol.peers import ecommerce_peer, operator_peer, side_door
from tiendas.protocol.status import ReadStatus
from tiendas.ring import router
from tiendas.stock import channels, locks
from tiendas.stock.ledger import Writes
from tiendas.stock.stockroom import Step
from tiendas.store import side_door as door
from tiendas.store.log import BURST_LINES, MAX_UNWRITTEN_LINES, Log
from tiendas.system import udp
from tiendas.transport.bad_link import MAX_DELAYED, BadLink
from tiendas.transport.fragments import split
from tiendas.transport.link import Link


def flooded(message, times, first=()):
    board = router.Router(0, bytes(16), KEYS, STORES)
    forger, number = Forger(board.link), 0
    forger.deliver = lambda datagram: board.receive(datagram, HERE, 0)
    for index, each in enumerate([*first, *[message] * times]):
        for piece in split(codec.encode(each), number):
            forger.send([piece])
            number += 1
        if index < len(first):
            board.take_work()
    return board


def steps_of(board):
    return list(iter(board.take_work, []))


@pytest.mark.parametrize(("size", "id_chars"), [(4_000, 4), (500, 200)])
def test_orders_past_the_bound_are_shed_and_the_rest_go_a_step_at_a_time(size, id_chars):
    board = flooded(order(1, size, id_chars), 50)
    steps = steps_of(board)
    waited = sum(map(len, steps)) * size
    assert 0 < waited <= router.MAX_WAITING_LINES and waited * id_chars < 4 * 2**20
    assert waited + board.counts["orders_shed"] == 50 * size
    assert max(map(len, steps)) * size <= router.LINES_A_STEP + size


@pytest.mark.parametrize(("places", "times"), [(None, 3_000), ([*range(10_000)], 100)])
def test_requests_are_bounded_in_number_and_in_bytes(places, times):
    board = flooded(release := Release((1, 1), places), times)
    waited = sum(map(len, steps_of(board)))
    assert waited + board.counts["requests_shed"] == times
    assert 0 < waited <= router.MAX_WAITING_REQUESTS
    assert (waited - 1) * len(codec.encode(release)) < router.MAX_WAITING_REQUEST_BYTES


@pytest.mark.parametrize(
    ("size", "wish", "steps"),
    [(4_000, Status.RESERVED, 20), (4_000, Status.CONFIRMED, 1), (1, Status.RESERVED, 1)],
)
def test_large_batches_are_reserved_one_a_step(size, wish, steps):
    keep = Query(1, "web", 1, 0, None, Keep(1, (1, 1), None, wish, 60))
    assert len(steps_of(flooded(keep, 20, first=[order(1, size, 4)]))) == steps


def test_delegations_and_mail_for_a_slow_store_are_bounded():
    board, batch = flooded(order(1), 0), order(1, 1_000)
    origin = Origin(ecommerce_peer(bytes(16)), *HERE)
    onward = OrderBatch(1, "web", 1, batch.ids, batch.baskets, (1,), origin=origin)
    for _ in range(50):
        board.post(1, bytes(100_000))
    assert 0 < board.link.queued_bytes(1) < router.MAX_MAIL_BACKLOG_BYTES + 110_000
    board.dispatch(Step(Writes([], {}), [], [], [onward] * 50, 0))
    assert board.link.queued_bytes(1) < router.MAX_DELEGATED_BYTES + 110_000
    assert board.delegated[1] and board.delegated[1] + board.counts["orders_shed"] == 50_000


@pytest.mark.parametrize(("size", "most"), [(1, door.MAX_WAITING_COMMANDS), (2**20, 5), (2**26, 1)])
def test_waiting_commands_are_bounded_in_number_and_in_bytes(size, most):
    waiting = door.CommandQueue()
    assert sum(waiting.admit((OPERATOR, number), size) for number in range(2_000)) == most
    assert waiting.leave() == (OPERATOR, 0) and waiting.admit((OPERATOR, 0), size)


def test_a_delayed_link_holds_a_bounded_number_of_datagrams():
    link = BadLink(Random(0))
    link.set(0, 1.0)
    assert not link.carry([(b"", HERE)] * 2 * MAX_DELAYED, 0)
    assert len(link.carry([], 1)) == MAX_DELAYED


def test_locks_are_bounded_and_leave_nothing_behind(monkeypatch):
    monkeypatch.setattr(locks, "MAX_LOCKED_LINES", 1_000)
    store = LoneStore({"A": 10**6})
    batches = [{f"{batch}-{n}": {"A": 1} for n in range(100)} for batch in range(30)]
    assert 0 < sum(len(store.offers(batch)) for batch in batches) <= 10
    store.wait(locks.LOCK_S)
    # An emptied table keeps its size, and there is one for each of up to a thousand channels.
    assert sys.getsizeof(store.durable_stock.stockroom.locks._by_order["web"]) == sys.getsizeof({})
    assert store.offers(batches[-1])


@pytest.mark.parametrize(("bound", "most"), [("MAX_OPEN_RESERVATIONS", 2), ("MAX_OPEN_LINES", 3)])
def test_a_store_full_of_reservations_says_so_and_opens_again(monkeypatch, bound, most):
    monkeypatch.setattr(channels, bound, most)
    store = LoneStore({"A": 9, "B": 1})
    (offer,) = store.offers({"W1": {"A": 1}, "W2": {"A": 1, "B": 1}})
    assert store.ask(Keep(1, offer.token, None, Status.RESERVED, 60)).kept
    assert not store.offers({"W3": {"A": 1}})
    assert "open reservations" in store.ask(Hello(True)).closed
    assert store.do(Sell({"A": 1})).status == "sold"
    store.wait(60)
    assert store.offers({"W3": {"A": 1}}) and not store.ask(Hello(True)).closed


def test_channels_are_bounded_and_a_mere_question_makes_none(monkeypatch):
    monkeypatch.setattr(channels, "MAX_CHANNELS", 5)
    store = LoneStore({"A": 99})
    for number in range(20):
        store.ask(Hello(), f"other{number}", Mark(99, 99))
    assert ([*store.books.bindings], store.books.awaiting) == (["web"], set())
    answers = [store.ask(CLAIM, f"shop{number}") for number in range(20)]
    assert len(store.books.bindings) == 5 and answers[-1] == Denied(Denial.TOO_MANY_CHANNELS)


def test_a_log_that_nobody_reads_costs_lines_and_never_waits():
    reading, writing = os.pipe()
    log = Log(0, as_json=False, descriptor=writing)
    for _ in range(5 * MAX_UNWRITTEN_LINES):
        log.say("event", "x" * 200)
    assert sum(log.has_room("sale", 1) for _ in range(10_000)) == BURST_LINES
    assert log._lines.qsize() <= MAX_UNWRITTEN_LINES
    os.close(reading)
    wait_for(log._lines.empty)
    log.close()
    log._writer.join()
    os.close(writing)


def test_a_customer_at_the_counter_goes_before_orders_that_came_earlier(open_shops):
    products = [f"P{number}" for number in range(7)]
    shops = open_shops(dict.fromkeys(products, 1))
    keys, network, process = shops.config.keyring, shops.config.network, shops.processes[0]
    sessions = os.urandom(16), os.urandom(16)
    web = Link(ecommerce_peer(sessions[0]), sessions[0], keys, network.addresses)
    till = Link(operator_peer(sessions[1]), sessions[1], keys, network.side_addresses)

    def turn():
        for datagram, source in udp.read(sock):
            for link in (web, till):
                link.receive(datagram, source, time.monotonic())
        for link in (web, till):
            udp.write(sock, link.flush(time.monotonic(), hurry=True))
        return web.idle and till.idle

    with udp.bind_client(True) as sock:
        web.send(0, Query(1, "web", 1, 0, None, CLAIM))
        till.send(side_door(0), Command(0, ReadStatus(), Stamp("ana")))
        for product in products:
            wait_for(turn)
            process.send_signal(signal.SIGSTOP)
            os.waitpid(process.pid, os.WUNTRACED)
            web.send(0, OrderBatch(1, "web", 1, [product], Baskets.of([{product: 1}]), (0,)))
            till.send(side_door(0), Command(1, Sell({product: 1}), Stamp("ana", ref=product)))
            turn()
            process.send_signal(signal.SIGCONT)
        wait_for(turn)
    # Not all: on a starved machine the server may stop waiting for the Employee.
    assert sum(shops.level(0, product) == (0, 0) for product in products) > len(products) / 2
