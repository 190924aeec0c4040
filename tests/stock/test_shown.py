"""A write that was made from an outdated screen is refused by the store."""

import pytest

from tests.scene import Scene
from tiendas.model.records import Stamp
from tiendas.model.values import Status
from tiendas.protocol import commands
from tiendas.protocol.commands import Command, Failure


def order(scene):
    scene.place("W1", {"A": 4}, wish=Status.RESERVED, hold_s=60, stores=(0,))
    return "W1"


def sale(scene):
    obey(scene, commands.Sell({"A": 4}), "sale", None)
    return "sale"


def transfer(scene):
    sent = scene.at_counter(1, commands.SendTransfer(0, {"A": 4}))
    scene.wait(2)
    return sent.transfers[0].id


def obey(scene, action, ref, shown):
    store = scene.stores[0]
    return store.room._obey(Command(1, action, Stamp("clerk", "", ref), shown))


@pytest.mark.parametrize(
    ("action", "left"),
    [
        (lambda scene: commands.Pickup(order(scene), only={"A": 2}), {"A": 2}),
        (lambda scene: commands.MarkReady(order(scene)), {}),
        (lambda scene: commands.Return(sale(scene), {"A": 2}, False, 0), {"A": 2}),
        (lambda scene: commands.ReceiveTransfer(transfer(scene), {"A": 2}), {"A": 2}),
    ],
)
def test_the_second_of_two_screens_is_refused_but_a_repeat_is_answered(action, left):
    scene = Scene({"A": 9}, {"A": 9})
    action = action(scene)
    assert not isinstance(obey(scene, action, "first", {"A": 4}).outcome, Failure)
    refusal = obey(scene, action, "second", {"A": 4}).outcome
    assert (refusal.code, refusal.facts.lines) == ("stale", left)
    assert obey(scene, action, "first", {"A": 4}).replayed
    assert obey(scene, action, "first", None).replayed
