"""The check that a chain comes to rest, where it says nothing but heartbeats and renewals."""

from killer.simulator.store import SimulatedStore
from killer.simulator.topology import Topology
from killer.simulator.world import Promise, Script, Violation
from tiendas.protocol.following import Follow, News
from tiendas.protocol.messages import Greeting, Hello, Query, Reply
from tiendas.stock.stockroom import Request, Step

QUIET_S = 11.0  # a stray lock has lapsed by then
CALM_S = 60.0
IDLE_DATAGRAMS = 6  # a second, for each store and each process that may follow it


def is_idle_talk(message: object) -> bool:
    if isinstance(message, Query | Reply):
        said = message.question if isinstance(message, Query) else message.response
        return isinstance(said, Hello | Greeting)
    return isinstance(message, Follow) or (isinstance(message, News) and message.page is None)


def fall_quiet(topology: Topology) -> Script[None]:
    world, wire = topology.world, topology.wire
    give_up_at, sent = world.now + CALM_S, 0

    def listen(_: SimulatedStore, requests: list[Request], step: Step) -> None:
        if not all(is_idle_talk(message) for _, message in (*requests, *step.sends)):
            wire.talked_at = world.now

    for store in topology.stores:
        store.observers.append(listen)
    wire.talked_at = world.now
    while (noisy_for_s := wire.talked_at + QUIET_S - world.now) > 0:
        if world.now > give_up_at:
            raise Violation(Promise.SETTLES, "the network never falls quiet")
        sent = world.counts["datagrams.sent"]
        yield noisy_for_s + 0.001
    pairs = len(topology.stores) * (2 + len(topology.shops))
    if world.counts["datagrams.sent"] - sent > IDLE_DATAGRAMS * QUIET_S * pairs:
        raise Violation(Promise.SETTLES, "the network never falls quiet")
