"""The check that a chain comes to rest, where it says nothing but heartbeats and renewals."""

from killer.simulator.store import SimulatedStore
from killer.simulator.topology import Topology
from killer.simulator.world import Promise, Script, Violation
from tiendas.protocol.following import Follow, News
from tiendas.protocol.messages import Greeting, Hello, Query, Reply
from tiendas.stock.stockroom import Request, Step

QUIET_S = 11.0  # a stray lock has lapsed by then
CALM_S = 60.0
SAMPLE_S = 5.0
IDLE_DATAGRAMS = 4  # a second, for each process: its heartbeats or its greetings take about 3


def is_idle_talk(message: object) -> bool:
    if isinstance(message, Query | Reply):
        said = message.question if isinstance(message, Query) else message.response
        return isinstance(said, Hello | Greeting)
    return isinstance(message, Follow) or (isinstance(message, News) and message.page is None)


def fall_quiet(topology: Topology) -> Script[None]:
    world, wire = topology.world, topology.wire
    give_up_at = world.now + CALM_S

    def listen(_: SimulatedStore, requests: list[Request], step: Step) -> None:
        if not all(is_idle_talk(message) for _, message in (*requests, *step.sends)):
            wire.talked_at = world.now

    for store in topology.stores:
        store.observers.append(listen)
    wire.talked_at = world.now
    while True:
        yield max(0.0, wire.talked_at + QUIET_S - SAMPLE_S - world.now) + 0.001
        sent = world.counts["datagrams.sent"]
        yield SAMPLE_S
        # Heartbeats to a follower that died are sent again and again, until its lease lapses.
        rate = (world.counts["datagrams.sent"] - sent) / SAMPLE_S / len(topology.processes)
        is_idle = world.now >= wire.talked_at + QUIET_S
        if is_idle and rate <= IDLE_DATAGRAMS:
            return
        if world.now > give_up_at:
            why = f"a process sends {rate:.0f} datagrams a second" if is_idle else "work goes on"
            raise Violation(Promise.SETTLES, f"the network never falls quiet: {why}")
