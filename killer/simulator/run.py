"""One seed's run: a storm of work and faults, then calm, in which everything must settle."""

import traceback
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from killer.simulator import trace
from killer.simulator.administrators import Administrators
from killer.simulator.buyers import Buyers
from killer.simulator.checker.checker import Checker
from killer.simulator.clones import Clones
from killer.simulator.copy_check import CopyCheck
from killer.simulator.customers import Customers
from killer.simulator.faults import Faults
from killer.simulator.head_office import HeadOffice
from killer.simulator.lost_disks import LostDisks
from killer.simulator.quiet import fall_quiet
from killer.simulator.second_thoughts import SecondThoughts
from killer.simulator.staff import Staff
from killer.simulator.storefronts import Storefronts
from killer.simulator.topology import Plugin, Topology
from killer.simulator.world import Script, Violation, World

Extension = Callable[[Topology, Checker], Plugin]
EXTENSIONS: list[Extension] = [Administrators, Buyers, HeadOffice, Storefronts]


class SeedRun(NamedTuple):
    seed: int
    counts: Counter[str]
    fingerprint: int  # of every datagram: two runs of one seed have the same
    failure: str | None
    trace: list[str]


def run_seed(
    seed: int,
    *,
    whole_trace: bool = False,
    extensions: Sequence[Extension] = EXTENSIONS,
    mix: Mapping[str, object] = {},
) -> SeedRun:
    """`mix` fixes what the seed would pick, by the names given to `World.pick` and `given`."""
    world = World(seed, mix)
    topology = Topology(world)
    checker = Checker(topology)
    customers, staff = Customers(topology, checker), Staff(topology, checker)
    disasters = LostDisks(topology, checker, customers, staff)
    plugins = [
        *(
            Faults(topology, checker),
            disasters,
            Clones(topology, checker, customers, disasters),
            staff,
            SecondThoughts(topology, checker, customers, staff),
        ),
        *(customers, CopyCheck(topology), *[extend(topology, checker) for extend in extensions]),
    ]
    failure, about, stack = None, "", []
    try:
        world.run(_story(topology, plugins))
        checker.verify()
        for plugin in plugins:
            plugin.verify()
    except Violation as violation:
        failure, about = str(violation), violation.about
    except Exception as error:
        failure, stack = f"a process died of {error!r}", traceback.format_exc().splitlines()
    world.counts["time.simulated_seconds"] = round(world.now)
    lines = trace.whole(world) if whole_trace else trace.about(world, about) if failure else []
    return SeedRun(seed, +world.counts, topology.wire.fingerprint, failure, lines + stack)


def _story(topology: Topology, plugins: list[Plugin]) -> Script[None]:
    world = topology.world
    for process in topology.processes:
        process.start()
    for plugin in plugins:
        plugin.storm()
    yield topology.storm_s + 0.001
    world.log("world", "the faults stop")
    world.stormy = False
    topology.wire.heal()
    for process in topology.processes:
        process.heal()
    for plugin in plugins:
        yield from plugin.settle()
    yield from fall_quiet(topology)
