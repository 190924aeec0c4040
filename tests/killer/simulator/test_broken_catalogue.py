"""The checks on the catalogue can fail: each case breaks a rule, and some seed must catch it."""

import pytest

from killer.simulator.buyers import Buyers
from killer.simulator.run import run_seed
from tiendas.catalogue.aliases import Aliases
from tiendas.model.values import Reservation


@pytest.mark.parametrize(
    ("owner", "name", "broken"),
    [
        (Reservation, "set_aside", property(lambda it: it.remaining)),
        (Aliases, "_settle", lambda *_: None),  # the first card to arrive wins
    ],
)
def test_a_broken_catalogue_is_caught(monkeypatch, owner, name, broken):
    def fails(seed):
        return run_seed(seed, extensions=[Buyers]).failure

    monkeypatch.setattr(owner, name, broken)
    caught = next(filter(fails, range(3, 100, 4)))
    monkeypatch.undo()
    assert not fails(caught)
