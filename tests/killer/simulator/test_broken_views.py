"""The checks on live stock can fail: each case breaks a rule, and some seed must catch it."""

import pytest

from ecommerce.rules.queue import Queue
from killer.simulator.run import run_seed
from killer.simulator.storefronts import Storefronts
from killer.simulator.world import Promise
from tiendas.stock.change_log import ChangeLog


def a_store_keeps_web_sales_to_itself(real, log, products, *, from_the_web=False):
    real(log, () if from_the_web else products)


def an_order_is_sent_only_where_the_view_points(real, queue, terms, entry):
    route = real(queue, terms, entry)
    return route[:1] if queue._live.is_loaded and not terms.stores else route


@pytest.mark.parametrize(
    ("owner", "name", "broken"),
    [
        (ChangeLog, "add", a_store_keeps_web_sales_to_itself),
        (Queue, "_route", an_order_is_sent_only_where_the_view_points),
    ],
)
def test_a_broken_view_is_caught(monkeypatch, owner, name, broken):
    real = getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *given, **options: broken(real, *given, **options))
    failures = (run_seed(seed, extensions=[Storefronts]).failure for seed in range(300))
    assert next(filter(None, failures)).startswith(Promise.HONEST)
