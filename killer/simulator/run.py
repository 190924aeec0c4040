"""One seed's run: a storm of work and faults, then calm, in which everything must settle."""

import traceback
from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple

from killer.simulator import trace
from killer.simulator.checker.checker import Checker
from killer.simulator.customers import Customers
from killer.simulator.disasters import Disasters
from killer.simulator.faults import Faults
from killer.simulator.head_office import HeadOffice
from killer.simulator.staff import Staff
from killer.simulator.town import Plugin, Town
from killer.simulator.world import Promise, Script, Violation, World

QUIET_S = 11.0  # a stray lock has lapsed by then
CALM_S = 60.0

Extension = Callable[[Town, Checker], Plugin]
EXTENSIONS: list[Extension] = [HeadOffice]


class Run(NamedTuple):
    seed: int
    counts: Counter[str]
    fingerprint: int  # of every datagram: two runs of one seed have the same
    failure: str | None
    trace: list[str]


def run_seed(
    seed: int, *, whole_trace: bool = False, extensions: Sequence[Extension] = EXTENSIONS
) -> Run:
    world = World(seed)
    town = Town(world)
    checker = Checker(town)
    customers = Customers(town, checker)
    plugins = [
        *(Faults(town, checker), Disasters(town, checker, customers), Staff(town, checker)),
        *(customers, *[extend(town, checker) for extend in extensions]),
    ]
    failure, about, stack = None, "", []
    try:
        world.run(_story(town, plugins))
        checker.verify()
        for plugin in plugins:
            plugin.verify()
    except Violation as violation:
        failure, about = str(violation), violation.about
    except Exception as error:
        failure, stack = f"a process died of {error!r}", traceback.format_exc().splitlines()
    world.counts["time.simulated_seconds"] = round(world.now)
    lines = trace.whole(world) if whole_trace else trace.about(world, about) if failure else []
    return Run(seed, +world.counts, town.wire.fingerprint, failure, lines + stack)


def _story(town: Town, plugins: list[Plugin]) -> Script[None]:
    world = town.world
    for process in town.processes:
        process.start()
    for plugin in plugins:
        plugin.storm()
    yield town.storm_s + 0.001
    world.log("world", "the faults stop")
    world.stormy = False
    town.wire.heal()
    for process in town.processes:
        process.heal()
    for plugin in plugins:
        yield from plugin.settle()
    give_up_at = world.now + CALM_S
    while (noisy_for_s := town.wire.last_sent_at + QUIET_S - world.now) > 0:
        if world.now > give_up_at:
            raise Violation(Promise.SETTLES, "the network never falls quiet")
        yield noisy_for_s + 0.001
