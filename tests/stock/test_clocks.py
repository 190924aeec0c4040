"""A clock that is wrong, and then put right, changes no count, hold or reading of the ledger."""

import pytest

from tests.stock.lone_store import LoneStore
from tiendas.model.records import Moved, Why
from tiendas.model.values import Now, Status
from tiendas.protocol.commands import Count, ReadLedger, Sell
from tiendas.protocol.messages import Keep

HOUR, DAY, YEAR = 3600, 86400, 365 * 86400
WRONG = pytest.mark.parametrize("wrong_s", [3 * HOUR, -3 * HOUR, YEAR, -YEAR])


class Shop(LoneStore):
    """Its machine's clock can be set, while the store runs or not."""

    def __init__(self):
        super().__init__({"A": 100, "B": 100})
        self.true_utc, self.wrong_s = self.now.utc, 0
        self.reboot(0)

    def set_clock(self, wrong_s):
        self.wrong_s = wrong_s
        self.now = self.now._replace(utc=self.true_utc + wrong_s)

    def wait(self, seconds):
        self.true_utc += seconds
        self.now = self.now._replace(steady=self.now.steady + seconds)
        self.set_clock(self.wrong_s)
        self.step()

    def reboot(self, off_s, wrong_s=0):
        self.true_utc += off_s
        self.now = Now(0.0, 0.0, machine=self.now.machine + 1)
        self.set_clock(wrong_s)
        self.restart()

    def put_right(self, how):
        if how == "reboot":
            return self.reboot(1)
        self.set_clock(0)
        return self.restart() if how == "restart" else self.step()

    def hold(self, order, hold_s):
        (offer,) = self.offers({order: {"A": 1}})
        assert self.ask(Keep(1, offer.token, None, Status.RESERVED, hold_s)).kept

    def holds(self):
        return {each.order for each in self.books.open.values()}

    def sale_times(self, since_s=None):
        entries = self.do(ReadLedger(since_s=since_s)).entries
        return [e.at for e in entries if isinstance(e.record, Moved) and e.record.why is Why.SALE]


@WRONG
@pytest.mark.parametrize("how", ["step", "restart", "reboot"])
def test_a_count_after_the_clock_is_put_right_stands(how, wrong_s):
    shop = Shop()
    shop.set_clock(wrong_s)
    shop.do(Sell({"A": 10}))
    shop.do(Count({"B": 50}, 0))
    shop.wait(5)
    shop.put_right(how)
    shop.wait(5)
    shop.do(Count({"A": 90, "B": 20}, 0))
    assert shop.books.on_hand == {"A": 90, "B": 20}
    shop.check()


@WRONG
@pytest.mark.parametrize("how", ["step", "restart"])
def test_holds_and_times_are_as_if_the_clock_had_been_right(how, wrong_s):
    shop, sold_at = Shop(), []
    for order in ("before", "during"):
        shop.hold(order, 900)
        shop.do(Sell({"B": 1}))
        sold_at.append(shop.true_utc)
        shop.set_clock(wrong_s)
        shop.wait(100)
    shop.put_right(how)
    assert shop.sale_times() == pytest.approx(sold_at, abs=0.01)
    assert shop.sale_times(150) == pytest.approx(sold_at[1:], abs=0.01)
    for wait_s, open_ in ((699, {"before", "during"}), (2, {"during"}), (100, set())):
        shop.wait(wait_s)
        assert shop.holds() == open_
    shop.check()


def test_a_hold_from_a_year_ahead_does_not_last_a_year_after_a_reboot():
    shop = Shop()
    shop.reboot(60, wrong_s=YEAR)
    shop.hold("checkout", 900)
    shop.reboot(60)
    assert shop.holds() == {"checkout"}
    shop.wait(901)
    assert not shop.holds()


@pytest.mark.parametrize("how", ["step", "reboot"])
def test_a_boot_with_a_flat_battery_leaves_the_days_before_it_alone(how):
    shop = Shop()
    shop.wait(DAY)
    shop.do(Sell({"B": 1}))
    sold_at = shop.true_utc
    shop.reboot(60, wrong_s=-25 * YEAR)
    shop.do(Sell({"B": 1}))
    shop.wait(60)
    shop.put_right(how)
    first, second = shop.sale_times()
    assert first == pytest.approx(sold_at, abs=0.01)
    assert first <= second <= shop.true_utc


def test_time_that_passes_while_the_machine_sleeps_or_is_off_ends_a_hold():
    shop = Shop()
    shop.hold("short", HOUR)
    shop.hold("long", 3 * HOUR)
    shop.true_utc += 2 * HOUR
    shop.now = shop.now._replace(utc=shop.true_utc, asleep_s=2 * HOUR)
    shop.step()
    assert shop.holds() == {"long"}
    shop.reboot(2 * HOUR)
    assert not shop.holds()
