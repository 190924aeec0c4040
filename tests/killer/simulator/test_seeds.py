from collections import Counter
from functools import cache

import pytest

from killer.simulator.run import run_seed

CHUNKS = [range(first, first + 50) for first in range(0, 200, 50)]
# A change to the product shifts the seeds, so make a kind likelier if under seven seeds reach it.
REACHED = {
    "datagrams": "lost repeated overtaken seconds_late",
    "faults": "crash crash_before_commit crash_after_commit stall cut partition one_way_partition "
    "clock_jump clock_put_right pause power_cut unsynced_commit_lost",
    "disks": "restored_from_its_copy rolled_back caught_up_with_its_copy came_back_complete "
    "fork_found_late twin_started holder_retired "
    "store_restored store_started_empty journal_lost journal_restored reconciled "
    "clone_accepted clone_refused taken_back_from_a_clone store_and_journal_lost "
    "old_journal_used counted_before_the_replay orders_learnt_from_ledgers "
    "settled_as_confirmed settled_as_reserved settled_as_cancelled",
    "copies": "answered_with_a_copy answered_without_a_copy",
    "counter": "sold insufficient_stock no_product override pickup partial_pickup return receive "
    "write_off return_unreceipted stage book delivery_in_a_count call_back transfer_cancelled "
    "count send_transfer receive_transfer repeated refused while_cut ship",
    "stores": "kept kept_part_of_a_split flagged_short amended",
    "orders": "confirmed partial cancelled expired out_of_stock filled_by_several_stores",
    "told": "held reserved confirmed partial cancelled expired out_of_stock rejected unavailable "
    "pending unknown",
    "views": "levels_read told_of_silence ended_equal",
    "cards": "user_added user_edited user_removed while_cut ring_learnt",
    "catalogue": "edited refused clash",
    "jobs": "turns calls run_ok run_failed run_cancelled",
    "events": "picked_up shipped expired short ready unknown",
}

run_once = cache(run_seed)


@pytest.mark.parametrize("seeds", CHUNKS, ids=lambda seeds: f"{seeds[0]}-{seeds[-1]}")
def test_every_promise_holds(seeds):
    for run in map(run_once, seeds):
        assert not run.failure, "\n".join([*run.trace, f"seed {run.seed}: {run.failure}"])


def test_the_seeds_reach_every_kind_of_fault_work_and_outcome():
    counts = sum((run_once(seed).counts for seeds in CHUNKS for seed in seeds), Counter())
    kinds = [f"{group}.{kind}" for group, kinds in REACHED.items() for kind in kinds.split()]
    assert [kind for kind in kinds if not counts[kind]] == []


def test_a_seed_does_the_same_each_time_and_no_two_do():
    runs = [run_once(seed) for seed in CHUNKS[0]]
    assert len({run.fingerprint for run in runs}) == len(runs)
    assert [run_seed(seed) for seed in range(5)] == runs[:5]
    assert run_seed(5, whole_trace=True) == run_seed(5, whole_trace=True)
