"""The checker's own model, where it could raise a false alarm."""

from killer.simulator.checker.counter import CounterCheck
from tests.scene import Scene
from tiendas.model.records import Stamp
from tiendas.protocol.commands import Answer, Command, Describe, Done


def test_a_description_that_changed_nothing_does_not_undo_a_later_one():
    check = CounterCheck(Scene({"A": 1}).stores[0], {})
    asked = [Command(n, Describe(safety={"A": n}), Stamp("clerk", ref=f"r{n}")) for n in (0, 2)]
    check.begin(asked, [Answer(each.number, Done()) for each in asked], [])
    check.act("r2")  # only this one is in the ledger
    check.end({})
    assert check.shelves.safety == {"A": 2}
