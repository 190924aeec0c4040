"""Broken rules for live stock."""

from ecommerce.rules.queue import Queue
from ecommerce.rules.searches import Search
from killer.simulator.storefronts import Storefronts
from killer.simulator.world import Promise
from tests.killer.simulator.breaking import NO_DISK_LOST, breaks
from tiendas.model.values import Status
from tiendas.stock.change_log import ChangeLog

VIEWED = NO_DISK_LOST | {"storm_s": 2.0, "views_share": 1}


@breaks(
    Promise.HONEST,
    ChangeLog,
    "add",
    Storefronts,
    seed=1,
    **VIEWED,
    plenty=30,
    tasks=0,
    faults=0,
    products=4,
)
def test_a_store_keeps_web_sales_to_itself(real, log, products, *, from_the_web=False):
    real(log, () if from_the_web else products)


@breaks(Promise.HONEST, Queue, "_search", Storefronts, seed=0, **VIEWED)
def test_the_view_decides(real, queue, batch, terms, *when):
    ring, view = queue._health.open_ring, queue._live.view
    if queue._live.is_loaded and not any(all(view.units(s, batch.baskets.products)) for s in ring):
        search = Search(batch, terms, ring, *when, said_no=ring)
        queue._offer_search._decider.conclude(search, Status.OUT_OF_STOCK)
    else:
        real(queue, batch, terms, *when)
