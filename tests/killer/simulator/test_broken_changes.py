"""Broken rules for amendments, shipping and events."""

from msgspec.structs import replace

from ecommerce.journal import states
from killer.simulator.world import Promise
from tests.killer.simulator.breaking import NO_DISK_LOST, breaks
from tiendas.model.values import Handling
from tiendas.stock import channels
from tiendas.stock.ledger import Ledger

FUSSY = NO_DISK_LOST | {
    "storm_s": 5.0,
    "stores": 2,
    "channels": 1,
    "second_thoughts": 30,
    "faults": 0,
}


@breaks(Promise.ONE_OWNER, channels, "can_amend", seed=0, **FUSSY, plenty=4)
def test_an_amendment_adds_units_that_are_not_free(real, old, lines, free):
    return real(old, lines, lines)


@breaks(Promise.HONEST, channels, "amended", seed=5, **FUSSY, plenty=30, products=4)
def test_an_amendment_adds_and_drops_nothing(real, old, lines, sequence):
    return real(old, old.lines | lines, sequence)


@breaks(Promise.HONEST, states, "wish_for", seed=3, **FUSSY, plenty=4)
def test_a_refused_amendment_is_tried_again_with_the_next_wish(real, state, part):
    return replace(real(state, part), lines=state.new_lines)


@breaks(Promise.HONEST, Handling, "lets_expire", seed=2, **FUSSY, plenty=30)
def test_an_order_to_ship_expires(real, handling, status):
    return real(Handling(), status)


@breaks(Promise.DURABLE, Ledger, "unheard", seed=1, **FUSSY, plenty=30)
def test_an_answer_that_overtakes_the_feed_hides_its_events(real, ledger, token, present, heard):
    return []


@breaks(Promise.DURABLE, states, "_news_in", seed=1, **FUSSY, plenty=30)
def test_a_shipped_event_has_no_tracking(real, state, part, report):
    return real(state, part, replace(report, tracking=""))
