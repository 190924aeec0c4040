"""The checker can fail: each case breaks one rule of the product, and some seed must catch it."""

from killer.simulator.run import run_seed

MOST_SEEDS = 300
NO_DISK_LOST = {"copies_share": 0, "lost_stores": 0, "lost_journals": 0, "clones": 0}


def breaks(promise, owner, name, *extensions, seed, **mix):
    """Makes a test of a function that takes the place of `owner.name`, given the real one first.

    `promise` is a tuple if the flaw breaks several, and chance decides which shows first.
    The search begins at `seed`, and `pytest -rP` shows where it ended. Any change to the product
    can shift what a seed does, so `mix` turns up the work and the faults that show this flaw.
    """

    def failure(seed):
        return run_seed(seed, extensions=extensions, mix=mix).failure

    def make_test(broken):
        def test(monkeypatch):
            real = getattr(owner, name)

            def stand_in(*given, **options):
                return broken(real, *given, **options)

            is_property = isinstance(real, property)
            monkeypatch.setattr(owner, name, property(stand_in) if is_property else stand_in)
            seeds = range(seed, seed + MOST_SEEDS)
            caught = next((it for it in seeds if (failure(it) or "").startswith(promise)), None)
            assert caught is not None, f"no seed broke the promise that {promise}"
            print(f"caught by seed {caught}")
            monkeypatch.undo()
            assert failure(caught) is None

        return test

    return make_test
