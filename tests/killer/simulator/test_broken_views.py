"""The checks on live stock can fail: each case breaks a rule, and some seed must catch it."""

import pytest

from ecommerce.rules.queue import Queue
from ecommerce.rules.searches import Search
from killer.simulator.run import run_seed
from killer.simulator.storefronts import Storefronts
from killer.simulator.world import Promise
from tiendas.model.values import Status
from tiendas.stock.change_log import ChangeLog


def a_store_keeps_web_sales_to_itself(real, log, products, *, from_the_web=False):
    real(log, () if from_the_web else products)


def the_view_decides(real, queue, batch, terms, *when):
    ring, view = queue._health.open_ring, queue._live.view
    if queue._live.is_loaded and not any(all(view.units(s, batch.baskets.products)) for s in ring):
        search = Search(batch, terms, ring, *when, said_no=ring)
        queue._offer_search._decider.conclude(search, Status.OUT_OF_STOCK)
    else:
        real(queue, batch, terms, *when)


@pytest.mark.parametrize(
    ("owner", "name", "broken"),
    [
        (ChangeLog, "add", a_store_keeps_web_sales_to_itself),
        (Queue, "_search", the_view_decides),
    ],
)
def test_a_broken_view_is_caught(monkeypatch, owner, name, broken):
    real = getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *given, **options: broken(real, *given, **options))
    failures = (run_seed(seed, extensions=[Storefronts]).failure for seed in range(100))
    assert any(each.startswith(Promise.HONEST) for each in filter(None, failures))
