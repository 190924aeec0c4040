"""An ecommerce's own `Tracker` and `Journal`, driven as its engine drives them."""

from collections.abc import Callable
from dataclasses import dataclass, field
from random import Random
from typing import Any

from ecommerce.journal.journal import Journal
from ecommerce.model import Change, Result, Terms
from ecommerce.rules.requests import (
    AmendOrder,
    Asked,
    ChainSettings,
    ChangeOrders,
    LookUpOrders,
    PlaceOrders,
    Reconfigure,
    RunProcedure,
    StartProcedure,
    TrackerRequest,
)
from ecommerce.rules.ring_news import Learnt
from ecommerce.rules.tracker import Tracker
from killer.simulator.journal_disk import JournalConnection, JournalDisk
from killer.simulator.process import Process
from killer.simulator.wire import Wire
from killer.simulator.world import Promise, Script, Violation, World
from tiendas.model.baskets import Baskets
from tiendas.model.values import Status
from tiendas.protocol.peers import Datagram
from tiendas.transport.sealing import SESSION_BYTES

CALL_S = 90.0  # longer than any timeout that the workload gives


@dataclass(eq=False)
class ShopCall:
    """One call of a client's method, and what came of it."""

    channel: str
    what: str
    at: float
    ids: list[str] = field(default_factory=list)
    baskets: list[dict[str, int]] = field(default_factory=list)
    terms: Terms | None = None
    results: list[Result] = field(default_factory=list)
    ending: Any = None  # a procedure's value, or an exception
    is_over: bool = False

    @property
    def has_failed(self) -> bool:
        return isinstance(self.ending, BaseException)


class Channel:
    def __init__(self, name: str, home: str = "its server") -> None:
        self.name = name
        self.disk = JournalDisk(home)
        self.shops: list[SimulatedShop] = []


class SimulatedShop(Process):
    def __init__(
        self, world: World, wire: Wire, channel: Channel, host: str, chain: ChainSettings
    ) -> None:
        super().__init__(world, wire, f"{channel.name} {len(channel.shops)}", (host, 40_000))
        self.channel = channel
        self.observers: list[Callable[[ShopCall, Result], None]] = []  # of what callers are told
        self.on_learnt: Callable[[Learnt], None] = lambda _: None
        self._chain = chain
        self._waiting: list[Asked] = []
        self._calls: list[ShopCall] = []
        channel.shops.append(self)

    def boot(self) -> None:
        random = self.world.random
        self.address = self.address[0], self.address[1] + 1
        self._sql = JournalConnection(self.channel.disk, self, self._give_way)
        self.journal = Journal(self._sql, random.getrandbits(62))
        chance = random.randbytes(SESSION_BYTES), Random(random.random())
        self.tracker = Tracker(self.channel.name, self._chain, self.journal, *chance, self.now)

    def step(self, datagrams: list[Datagram]) -> float:
        requests, self._waiting = self._waiting, []
        output = self.tracker.step(requests, datagrams, self.now)
        self.wire.send(self.address, output.datagrams)
        for call, results in output.results.items():
            for result in results if isinstance(call, ShopCall) else ():
                assert isinstance(call, ShopCall)
                self._tell(call, result)
        for call, ending in output.endings:
            if isinstance(call, ShopCall):
                self.world.log(self.name, call.what, *call.ids, "ends with", ending)
                call.ending, call.is_over = ending, True
            elif isinstance(ending, Learnt):
                self.on_learnt(ending)
        return self.tracker.deadline

    def forget(self) -> None:
        self._sql.close()
        for call in self._calls:
            if not call.is_over:
                call.ending, call.is_over = ConnectionError("the process crashed"), True
        self._waiting, self._calls = [], []

    def configure(self, chain: ChainSettings) -> None:
        self._chain = chain
        self._waiting.append((None, Reconfigure(chain)))
        self.wake()

    def place(
        self, ids: list[str], baskets: list[dict[str, int]], terms: Terms
    ) -> Script[ShopCall]:
        call = ShopCall(self.channel.name, "place", self.world.now, ids, baskets, terms)
        self.world.log(self.name, "is to place", [*zip(ids, baskets, strict=True)], terms)
        return self._make(call, PlaceOrders([*ids], Baskets.of(baskets), terms))

    def wish(
        self,
        ids: list[str],
        wish: Status | None,
        hold_s: float,
        timeout_s: float,
        **handling: bool | str,
    ) -> Script[ShopCall]:
        call = ShopCall(self.channel.name, wish or "extend", self.world.now, ids)
        self.world.log(self.name, "is to have", ids, wish or "extended", "for", hold_s, handling)
        return self._make(call, ChangeOrders(ids, Change(wish, hold_s, handling), timeout_s))

    def amend(self, order: str, lines: dict[str, int], timeout_s: float) -> Script[ShopCall]:
        call = ShopCall(self.channel.name, "amend", self.world.now, [order], [lines])
        self.world.log(self.name, "is to amend", order, "to", lines)
        return self._make(call, AmendOrder(order, lines, timeout_s))

    def look_up(self, ids: list[str], timeout_s: float) -> Script[ShopCall]:
        call = ShopCall(self.channel.name, "look up", self.world.now, ids)
        self.world.log(self.name, "is to look up", ids)
        return self._make(call, LookUpOrders(ids, timeout_s))

    def run(self, what: str, procedure: StartProcedure[object]) -> Script[ShopCall]:
        return self.ask(what, RunProcedure(procedure))

    def ask(self, what: str, request: TrackerRequest[Any]) -> Script[ShopCall]:
        call = ShopCall(self.channel.name, what, self.world.now)
        self.world.log(self.name, "is to", what)
        return self._make(call, request)

    def _make(self, call: ShopCall, request: TrackerRequest[Any]) -> Script[ShopCall]:
        if not self.is_up:
            call.ending, call.is_over = ConnectionError("the process is down"), True
            return call
        self._calls.append(call)
        self._waiting.append((call, request))
        self.wake()
        what = f"{self.name} answered the call to {call.what} {' '.join(call.ids)}"
        yield from self.world.until(lambda: call.is_over, CALL_S, what)
        return call

    def _tell(self, call: ShopCall, result: Result) -> None:
        self.world.log(self.name, "tells the caller of", call.what, result)
        call.results.append(result)
        if sum(each.order == result.order for each in call.results) > call.ids.count(result.order):
            raise Violation(Promise.HONEST, f"{result.order} was answered twice", result.order)
        call.is_over |= len(call.results) == len(call.ids)
        for observer in self.observers:
            observer(call, result)

    def _give_way(self) -> None:
        """Lets another process of the channel win the race for the journal's lock."""
        for other in self.channel.shops:
            if other is not self and self.world.stormy and self.world.chance(0.3):
                other.turn()
