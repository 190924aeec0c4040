import shutil

from msgspec.structs import replace

from tiendas.model.records import Entry, Moved, Stamp, Why
from tiendas.monitor.ledger_reader import LedgerReader
from tiendas.monitor.sales import SPANS, Sales, SalesTotal, series
from tiendas.monitor.sampler import StatusSampler
from tiendas.operator.side_doors import stamp
from tiendas.protocol import commands
from tiendas.protocol.status import StoreStatus, Traffic
from tiendas.settings.network import Network, Store

NETWORK = Network((Store(0, "127.0.0.1:9000"),))


def answer(at, orders):
    traffic = Traffic(
        False, 0, 0, "", {}, [], {}, {1: orders // 2}, {}, {"orders_received": orders}, "0"
    )
    return {0: replace(StoreStatus(at, 0, 0, 0, 0, [], [], 0, {}), traffic=traffic)}


def test_rates_survive_a_lost_answer_and_a_restart():
    sampler = StatusSampler()

    def take(answers):
        vitals = sampler.take(NETWORK, answers)[0]
        return vitals.state, vitals.orders_per_s, vitals.delegated_per_s

    assert take({}) == ("down", 0, {})
    assert take(answer(0, 1000)) == ("up", 0, {})
    assert take(answer(2, 1200)) == ("up", 100, {1: 50})
    assert take({}) == ("up", 100, {1: 50})
    assert take(answer(4, 10)) == ("up", 0, {})
    take({})
    assert take({}) == ("down", 0, {})


def test_sales_fall_into_steps_and_old_ones_are_let_go():
    sales, hour = Sales(), SPANS["hour"]
    for at in range(0, 3 * 3600, 30):
        sales.add(Entry(1, at, Stamp("clerk"), Moved(Why.SALE, {"A": -2})))
        sales.add(Entry(1, at, Stamp("clerk"), Moved(Why.COUNT, {"A": -5})))
    steps = series([sales, sales], hour, 3 * 3600)
    assert list(steps.values()) == [SalesTotal(counter=8)] * 59 + [SalesTotal()]
    assert sales.during(hour, 0) == SalesTotal()


def test_the_follower_reads_only_what_is_new_and_starts_again_after_a_reset(open_shops):
    stock = {f"P{number}": 50 for number in range(16_000)}  # several pages
    shops, follower = open_shops(stock), LedgerReader()

    def sell_and_follow(sales):
        with shops.operator() as chain:
            for _ in range(sales):
                chain.write(0, commands.Sell({"P1": 1}), stamp(), commands.Sale)
            status, read, questions = chain.statuses()[0], chain.read, []
            chain.read = lambda *asked: questions.append(asked) or read(*asked)
            while follower.advance(chain, {0: status}):
                assert not follower.has_caught_up([0])
        steps = series(follower.sales([0]), SPANS["day"], status.at)
        return sum(step.counter for step in steps.values()), len(questions)

    assert sell_and_follow(2)[0] == 2
    assert sell_and_follow(1) == (3, 1)
    assert sell_and_follow(0) == (3, 0)
    shops.stop(0)
    shutil.rmtree(shops.config.data)
    shops.start()
    assert sell_and_follow(5)[0] == 5
    assert follower.has_caught_up([0])
