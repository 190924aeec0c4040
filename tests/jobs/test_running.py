"""Links, joins, clocks, sets, retries, policies and locks, on the rules alone."""

import pytest

from tests.jobs.stage import Stage, does
from tiendas.jobs import Flow
from tiendas.jobs.model import requests
from tiendas.jobs.model.records import JobRun
from tiendas.jobs.model.requests import ReadRuns
from tiendas.jobs.model.specs import LockSpec


@pytest.fixture
def stage():
    return Stage()


def test_a_join_that_can_no_longer_hold_is_skipped_at_once(stage):
    flow = Flow("f").step("north", **does(1, "full")).step("south", **does(9, "low"))
    flow.step("order", "work", after=["north#low", "south#low"])
    assert stage.run(flow) == ("ok", {"north": "ok", "south": "cancelled", "order": "skipped"})
    assert stage.times("step_ended", "order") == [1]


def test_a_state_chooses_the_branch(stage):
    flow = Flow("f").step("check", **does(says="full"))
    flow.step("a", "work", after="check#low").step("b", "work", after="check#full")
    assert stage.run(flow) == ("ok", {"check": "ok", "a": "skipped", "b": "ok"})
    assert not stage.started("a")


@pytest.mark.parametrize("stop", [True, False])
def test_any_runs_once_on_the_first(stage, stop):
    flow = Flow("f").step("q1", **does(1)).step("q5", **does(5)).step("q9", **does(9))
    flow.step("buy", "work", stop_unneeded=stop).arrange("q1, q5, q9 | buy")
    others = "cancelled" if stop else "ok"
    assert stage.run(flow) == ("ok", {"q1": "ok", "q5": others, "q9": others, "buy": "ok"})
    assert stage.started("buy") == [1]
    assert stage.kills == [(1, "q5"), (1, "q9")] * stop


def test_a_join_times_out_from_the_first_arrival(stage):
    flow = Flow("f").step("fast", **does(1)).step("slow", **does(8), on=1).step("join", "work")
    flow.arrange("fast, slow & join @2000")
    assert stage.run(flow) == ("failed", {"fast": "ok", "slow": "cancelled", "join": "timeout"})
    assert stage.times("step_ended", "join") == [3]
    assert stage.kills == [(3, "slow")]


def test_a_parent_that_another_step_needs_is_not_stopped(stage):
    flow = Flow("f").step("fast", **does(1)).step("slow", **does(8)).step("first", "work")
    flow.step("later", "work", after="slow").arrange("fast, slow | first")
    assert stage.run(flow)[0] == "ok"
    assert (stage.kills, stage.started("first"), stage.started("later")) == ([], [1], [8])


def test_a_failure_that_a_link_handles_does_not_fail_the_run(stage):
    flow = Flow("f", timeout="2s").step("x", **does(fails=1)).step("y", **does(9))
    flow.step("mend", "work", after=["x#failed", "y#timeout"]).step("next", "work", after="x")
    statuses = {"x": "failed", "y": "timeout", "mend": "ok", "next": "skipped"}
    assert stage.run(flow) == ("ok", statuses)
    assert stage.kills == [(2, "y")]


def test_a_step_on_several_stores_has_every_state_and_matched_follows_it(stage):
    says = {"0": ["low"], "1": ["full"], "2": ["low"]}
    flow = Flow("f").step("check", "work", on="*", params={"says": says})
    flow.step("restock", "work", after="check#low", on="matched")
    flow.step("relax", "work", after="check#full", on="matched")
    assert stage.run(flow)[0] == "ok"
    assert (stage.stores("restock"), stage.stores("relax")) == ([0, 2], [1])


@pytest.mark.parametrize(
    ("need", "status"), [("all", "failed"), ("any", "ok"), (2, "ok"), (3, "failed")]
)
def test_a_set_ends_once_after_all_its_members(stage, need, status):
    params = {"takes": {"0": 1, "1": 2, "2": 3}, "fails": {"0": 1, "1": 0, "2": 0}}
    assert stage.run(Flow("f").step("set", "work", on="*", need=need, params=params))[0] == status
    assert stage.started("set") == [0, 0, 0]
    (ended,) = stage.events("step_ended")
    assert (ended.data, stage.times("step_ended")) == ({"0": "failed", "1": "ok", "2": "ok"}, [3])


@pytest.mark.parametrize(("fails", "status"), [(2, "ok"), (3, "failed")])
def test_two_retries_are_three_attempts_a_backoff_apart(stage, fails, status):
    flow = Flow("f").step(
        "x", **does(fails=fails, value="${job.attempt}"), retries=2, backoff="30s"
    )
    assert stage.run(flow)[0] == status
    assert [launch.params["value"] for *_, launch in stage.launches] == ["0", "1", "2"]
    assert stage.started("x") == [0, 30, 60]
    assert len(stage.events("run_failing")) == (status == "failed")


def test_redos_and_redirects_are_bounded(stage):
    flow = Flow("f", on_failure="finish_possible").step("twice", **does(redo=2))
    flow.step("ever", **does(redo=99)).step("moved", **does(redirect=2))
    flow.step("lost", **does(redirect=7))
    statuses = {"twice": "ok", "ever": "failed", "moved": "ok", "lost": "failed"}
    assert stage.run(flow) == ("failed", statuses)
    assert [stage.stores(step) for step in statuses] == [[0] * 3, [0] * 11, [0, 2], [0]]


@pytest.mark.parametrize(
    ("policy", "y", "y2"),
    [
        ("finish_running", "ok", "cancelled"),
        ("cancel_all", "cancelled", "cancelled"),
        ("finish_possible", "ok", "ok"),
    ],
)
@pytest.mark.parametrize("store", [0, 1])
def test_failure_policies(stage, policy, y, y2, store):
    flow = Flow("f", on_failure=policy).step("x", **does(1, fails=1)).step("y", **does(6), on=store)
    flow.step("x2", "work", after="x").step("y2", "work", after="y")
    assert stage.run(flow) == ("failed", {"x": "failed", "y": y, "x2": "cancelled", "y2": y2})
    assert stage.kills == [(1, "y")] * (policy == "cancel_all")
    assert not stage.started("x2")
    assert (stage.times("run_failing"), stage.times("run_ended")) == ([1], [6 if y == "ok" else 1])


def test_after_a_failure_the_policy_and_not_the_join_decides_on_the_other_parent(stage):
    flow = Flow("f").step("x", **does(1, fails=1)).step("y", **does(6))
    flow.step("z", "work", after=["x", "y"])
    assert stage.run(flow) == ("failed", {"x": "failed", "y": "ok", "z": "cancelled"})


@pytest.mark.parametrize(("overlap", "second"), [("skip", "skipped"), ("concurrent", "ok")])
def test_overlap(stage, overlap, second):
    flow = Flow("f", overlap=overlap).step("p", **does(5))
    runs = stage.submit(flow), stage.submit(flow)
    stage.pass_time()
    assert [stage.result(run)[0] for run in runs] == ["ok", second]
    assert stage.started("p") == [0] * (1 + (second == "ok"))


@pytest.mark.parametrize("level", [1, 2, 3])
@pytest.mark.parametrize("fails", [False, True])
def test_a_pipelined_step_waits_by_level_even_for_a_failure(stage, level, fails):
    flow = Flow("f", overlap="pipeline", level=level)
    for number, name in enumerate("pqr", 1):
        flow.step(name, **does(10, fails=int(fails and number == level)))
    flow.arrange("p & q & r")
    stage.submit(flow)
    stage.run(flow)
    assert stage.started("p") == [0, 10 * level]


@pytest.mark.parametrize("keeper", [None, 2])
def test_a_lock_of_two_holds_the_third_back(keeper):
    stage = Stage(locks={"door": LockSpec(2, keeper)})
    flow = Flow("f")
    for name in "abc":
        flow.step(name, **does(5), locks=["door"])
    assert stage.run(flow)[0] == "ok"
    assert [stage.started(name) for name in "abc"] == [[0], [0], [5]]


def test_readers_run_together_and_locks_queue_in_order(stage):
    flow = Flow("f")
    for name in ("r1", "r2", "r3", "writer", "r4"):
        flow.step(name, **does(5), locks=["books" if name == "writer" else "books#read"])
    assert stage.run(flow)[0] == "ok"
    assert [round(at) for at, *_ in stage.launches] == [0, 0, 0, 5, 10]
    assert stage.started("writer") == [5]


@pytest.mark.parametrize(("keeper", "starts"), [(None, [0, 0, 0]), (1, [0, 5, 10])])
def test_a_lock_is_local_unless_a_store_keeps_it(keeper, starts):
    stage = Stage(locks={"van": LockSpec(1, keeper)})
    stage.run(Flow("f").step("drive", **does(5), on="*", locks=["van"]))
    assert stage.started("drive") == starts


def test_a_lock_wraps_a_run_or_is_taken_and_freed_by_steps(stage):
    whole = Flow("whole", locks=["door"]).step("a", **does(2)).step("b", **does(2), after="a")
    parts = Flow("parts").step("take", take="door").step("c", **does(3)).step("free", free="door")
    parts.step("d", **does(9)).arrange("take & c & free & d")
    stage.submit(whole)
    stage.submit(parts)
    stage.run(Flow("last").step("e", "work", locks=["door"]))
    assert [stage.started(name) for name in "bce"] == [[2], [4], [7]]


def test_the_lock_of_an_unreachable_store_lapses():
    stage = Stage(locks={"van": LockSpec(1, 0, 10.0)})
    stage.submit(Flow("holder").step("far", **does(100), on=1, locks=["van"]))
    stage.pass_time(30)
    stage.submit(Flow("waiter").step("near", "work", locks=["van"]))
    stage.pass_time(40)
    stage.cut = {1}
    stage.pass_time(60)
    assert stage.started("near") == [pytest.approx(50, abs=1.1)]


def test_silence_kills_a_job_and_frees_its_locks(stage):
    flow = Flow("f", idle="10s", on_failure="finish_possible")
    flow.step("talks", **does(30, tells_every=4)).step("silent", **does(30), locks=["door"])
    flow.step("next", "work", locks=["door"])
    assert stage.run(flow)[1] == {"talks": "ok", "silent": "timeout", "next": "ok"}
    assert (stage.kills, stage.started("next")) == ([(10, "silent")], [10])


def test_by_default_only_an_hour_of_silence_ends_a_job(stage):
    stage.run(Flow("f").step("talks", **does(9000, tells_every=3000)).step("silent", **does(9000)))
    assert stage.kills == [(3600, "silent")]


def test_cancelling_kills_what_runs_and_starts_no_more(stage):
    run = stage.submit(Flow("f").step("a", **does(9), on="*").step("b", "work", after="a"))
    stage.pass_time(2)
    stage.ask(0, requests.Cancel(run, "someone"), JobRun)
    stage.pass_time()
    assert stage.result(run) == ("cancelled", {"a": "cancelled", "b": "cancelled"})
    assert stage.kills == [(2, "a")] * 3


def test_a_skip_runs_down_a_chain_of_any_length(stage):
    flow = Flow("f").step("s0", "work").step("s1", "work", after="s0#never")
    for number in range(2, 2000):
        flow.step(f"s{number}", "work", after=f"s{number - 1}")
    status, steps = stage.run(flow)
    assert (status, steps["s1999"]) == ("ok", "skipped")


def test_the_tenth_run_comes_after_the_ninth():
    stage = Stage(1)
    for _ in range(8):
        stage.run(Flow.of_job("work"))
    runs = [stage.submit(Flow("long").step("a", **does(5))) for _ in range(2)]
    assert [stage.result(run)[0] for run in runs] == ["running", "skipped"]
    assert [run.id for run in stage.ask(0, ReadRuns(limit=2), list[JobRun])] == ["0-10", "0-9"]
