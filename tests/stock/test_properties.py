"""The stock rules against a plain model of them, and under any message that can be decoded."""

from contextlib import suppress
from dataclasses import dataclass
from random import Random

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule

from tests.protocol.shapes import WEB
from tests.stock.lone_store import LoneStore
from tests.stock.odd_messages import feed, odd_payload
from tests.transport.wire import seeded
from tiendas.model.values import LIVE, WISHES, Status, total
from tiendas.protocol.commands import Failure, Pickup, Receive, Sell
from tiendas.protocol.drops import BadDatagram
from tiendas.protocol.messages import DesiredState, Release, Want
from tiendas.stock.locks import LOCK_S

OPENING = {"A": 9, "B": 4, "C": 1}
BASKETS = st.dictionaries(st.sampled_from("ABCD"), st.integers(1, 3), min_size=1, max_size=2)
WHICH = st.integers(0, 5)  # counted from the newest claim
LOCKED, HOLD_S = "locked", 30


@dataclass
class Claim:
    order: str
    token: tuple
    place: int
    lines: dict
    ends_at: float
    state: str = LOCKED
    sequence: int = 0


class StoreAndModel(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.store = LoneStore(OPENING)
        self.delivered, self.sold, self.claims, self.sales = [OPENING], [], [], []

    def units(self, product, *states):
        return sum(each.lines.get(product, 0) for each in self.claims if each.state in states)

    def on_hand(self, product):
        left = total(*self.delivered).get(product, 0) - total(*self.sold).get(product, 0)
        return left - self.units(product, Status.CONFIRMED)

    def fits(self, lines):
        return all(
            units <= self.on_hand(product) - self.units(product, LOCKED, *LIVE)
            for product, units in lines.items()
        )

    def claim(self, which):
        return self.claims[-1 - which % len(self.claims)]

    @rule(baskets=st.lists(BASKETS, min_size=1, max_size=3), twice=st.booleans())
    def order(self, baskets, twice):
        named = {f"W{len(self.claims)}-{slot}": lines for slot, lines in enumerate(baskets)}
        offers, slots = self.store.offers(named), []
        for slot, (order, lines) in enumerate(named.items()):
            if self.fits(lines):
                ends_at = self.store.now.steady + LOCK_S
                self.claims.append(Claim(order, offers[0].token, len(slots), lines, ends_at))
                slots.append(slot)
        assert [slot for each in offers for slot in each.slots or range(len(named))] == slots
        if twice:
            assert [each.token for each in self.store.offers(named)] == [o.token for o in offers]

    @precondition(lambda self: self.claims)
    @rule(which=WHICH, wish=st.sampled_from(WISHES), sequence=st.integers(1, 3))
    def want(self, which, wish, sequence):
        claim = self.claim(which)
        wanted = DesiredState(
            claim.order, claim.token, claim.place, wish, HOLD_S, sequence, 1, None
        )
        report = self.store.ask(Want([wanted])).reservations[-1]
        if claim.state == LOCKED and wish is Status.CANCELLED:
            claim.state = Status.GONE
        elif claim.state in (LOCKED, *LIVE) and sequence > claim.sequence:
            claim.state = (
                wish if claim.state == LOCKED else max(claim.state, wish, key=WISHES.index)
            )
            claim.sequence, claim.ends_at = sequence, self.store.now.steady + HOLD_S
        assert report.status == claim.state

    @precondition(lambda self: self.claims)
    @rule(which=WHICH)
    def release(self, which):
        claim = self.claim(which)
        self.store.step((WEB, Release(claim.token, [claim.place])))
        claim.state = Status.GONE if claim.state == LOCKED else claim.state

    @precondition(lambda self: self.claims)
    @rule(which=WHICH)
    def pick_up(self, which):
        claim = self.claim(which)
        refused = isinstance(self.store.do(Pickup(claim.order)), Failure)
        assert refused == (claim.state != Status.RESERVED)
        claim.state = claim.state if refused else Status.CONFIRMED

    @rule(lines=BASKETS)
    def sell(self, lines):
        ref = f"sale {len(self.sales)}"
        sale = self.store.do(Sell(lines), ref)
        assert (sale.status == "sold") == self.fits(lines)
        self.sold += [lines] if sale.status == "sold" else []
        self.sales.append((Sell(lines), ref, sale))

    @precondition(lambda self: self.sales)
    @rule(which=WHICH)
    def repeat_a_sale(self, which):
        *asked, answer = self.sales[which % len(self.sales)]
        assert self.store.do(*asked) == answer

    @rule(lines=BASKETS)
    def receive(self, lines):
        self.store.do(Receive(lines))
        self.delivered.append(lines)

    @rule(seconds=st.sampled_from([1, LOCK_S - 1, HOLD_S - 1]))
    def wait(self, seconds):
        self.store.wait(seconds)
        for claim in self.claims:
            if claim.state in (LOCKED, *LIVE) and claim.ends_at <= self.store.now.steady:
                claim.state = Status.GONE if claim.state == LOCKED else Status.EXPIRED

    @rule()
    def restart(self):
        self.store.restart()
        for claim in self.claims:
            claim.state = Status.GONE if claim.state == LOCKED else claim.state

    @invariant()
    def they_agree(self):
        self.store.check()
        for product, row in self.store.rows().items():
            modelled = self.on_hand(product), self.units(product, *LIVE)
            assert (row.on_hand, row.reserved) == modelled
            assert row.locked == self.units(product, LOCKED)


TestAgainstAModel = StoreAndModel.TestCase
TestAgainstAModel.settings = settings(seeded(50), stateful_step_count=30)


@pytest.mark.parametrize("first_seed", range(0, 200, 50))
def test_no_message_that_decodes_can_stop_a_store_or_break_its_books(first_seed):
    for seed in range(first_seed, first_seed + 50):
        random, store = Random(seed), LoneStore({"A": 5, "B": 2})
        print("seed", seed)
        for _ in range(60):
            with suppress(BadDatagram):
                feed(store, *odd_payload(random.choice))
            store.wait(random.choice([0, 0, 0, 0.7]))
        store.check()
