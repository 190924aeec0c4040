"""Broken rules for lost stores, and second journals."""

from unittest.mock import patch

from msgspec.structs import replace

from ecommerce.journal.journal import Journal
from ecommerce.rules.offer_search import OfferSearch
from ecommerce.rules.store_health import StoreHealth
from killer.simulator.world import Promise
from tests.killer.simulator.breaking import NO_DISK_LOST, breaks
from tiendas.protocol.messages import Greeting
from tiendas.stock import offers
from tiendas.stock.channels import Channels
from tiendas.stock.ledger import Ledger
from tiendas.stock.losses import Losses

SMALL = NO_DISK_LOST | {"stores": 2, "channels": 1, "faults": 0, "loss": 0, "plenty": 30}
RESTORED = SMALL | {"storm_s": 5.0, "lost_stores": 2, "visits": 18}
CLONED = SMALL | {"storm_s": 14.0, "clones": 3, "visits": 18}
PUT_BACK = SMALL | {"storm_s": 5.0, "lost_journals": 2, "old_journal_share": 1, "visits": 18}


@breaks((Promise.DURABLE, Promise.SETTLES), Losses, "record", seed=1, **RESTORED)
def test_a_restored_store_carries_on(real, losses, **how):
    pass


@breaks(Promise.ONE_FILL, Channels, "answer", seed=0, **CLONED)
def test_a_store_has_no_fence_against_the_journal_that_a_clone_replaced(real, channels, query):
    binding = channels._books.bindings.get(query.channel)
    if binding is None:
        return real(channels, query)
    holders = channels.__dict__.setdefault("holders", {})
    holders[binding.incarnation.id] = binding.holder
    old = holders.get(query.incarnation)
    if old is None or old.incarnation.home == binding.incarnation.home:
        return real(channels, query)
    answer = real(channels, replace(query, incarnation=binding.incarnation.id))
    return replace(answer, holder=old, copied=[]) if isinstance(answer, Greeting) else answer


@breaks(Promise.ONE_FILL, Journal, "end_of", seed=0, **CLONED)
def test_a_journal_takes_any_incarnation_for_its_own(real, journal, incarnation):
    return 2**60


@breaks(Promise.VOUCHED, offers, "set_apart", seed=1, **RESTORED)
def test_what_nobody_has_counted_goes_on_the_web(real, order, *_):
    return order, []


@breaks(Promise.HONEST, OfferSearch, "take_no_stock", seed=1, **RESTORED)
def test_an_uncounted_product_is_out_of_stock(real, offer_search, answer):
    real(offer_search, replace(answer, unsure=()))


@breaks(
    Promise.DURABLE,
    Losses,
    "make_up_for",
    seed=5,
    **RESTORED | {"storm_s": 14.0},
    early_count_share=1,
    products=1,
)
def test_a_replay_takes_again_what_a_count_saw_gone(real, losses, leaving, stamp):
    with patch.object(Ledger, "counted_since", return_value=False):
        real(losses, leaving, stamp)


@breaks(Promise.SETTLES, StoreHealth, "_take_greeting", seed=0, **SMALL, storm_s=2.0)
def test_a_shop_greets_a_store_without_end(real, health, store, reply):
    real(health, store, reply)
    health.ask_after([store])


@breaks(Promise.ONE_FILL, Journal, "end_of", seed=5, **PUT_BACK)
def test_an_old_journal_takes_later_decisions_for_its_own(real, journal, incarnation):
    return None if real(journal, incarnation) is None else 2**60
