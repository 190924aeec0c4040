"""Cancels, the runs that jobs call, and why things are queued, on simulated time."""

import pytest

from tests.jobs.stage import Stage, does
from tiendas.jobs import Flow
from tiendas.jobs.model.records import UNCONFIRMED, JobRun
from tiendas.jobs.model.requests import Cancel
from tiendas.jobs.model.specs import LockSpec
from tiendas.model.errors import Refused


def lone(name, on, takes=500, **settings):
    return Flow(name, overlap="concurrent").step(name, **does(takes), on=on, **settings)


def cancel(stage, run):
    return stage.ask(0, Cancel(run, "boss"), JobRun)


def call(stage, flow, home):
    """From the job that started last."""
    run = stage.call(flow, home, stage.launches[-1][2])
    stage.pass_time(stage.now + 0.1)
    return run


@pytest.fixture
def stage():
    return Stage(4)


def parent(stage, **settings):
    run = stage.submit(lone("parent", 1, **settings))
    stage.pass_time(0.1)
    return run


@pytest.mark.parametrize("home", [0, 1, 2])
def test_a_cancel_goes_down_through_called_runs_at_any_home(stage, home):
    runs = [parent(stage), call(stage, lone("child", 2), home), call(stage, lone("last", 3), 3)]
    assert cancel(stage, runs[0]).status == "cancelling"
    stage.pass_time(0.5)
    assert sorted(step for _, step in stage.kills) == ["child", "last", "parent"]
    assert [stage.result(run)[0] for run in runs] == ["cancelled"] * 3


@pytest.mark.parametrize("restarted", [None, 0, 1])
def test_it_is_cancelling_until_the_called_runs_store_has_heard(stage, restarted):
    run, _ = parent(stage), call(stage, lone("child", 2), 1)
    stage.cut = {2}
    cancel(stage, run)
    if restarted is not None:
        stage.crash(restarted)
        stage.start(restarted)
    stage.pass_time(100)
    assert (stage.page(run).run.status, stage.page(run).run.stopping) == ("cancelling", [2])
    stage.cut = set()
    stage.pass_time(102)
    assert (stage.kills[-1][1], stage.result(run)[0]) == ("child", "cancelled")
    stage.pass_time()  # and nothing is repeated for ever


def test_a_call_whose_home_was_cut_all_along_is_stopped_when_it_is_back(stage):
    run = parent(stage)
    stage.cut = {2}
    child = call(stage, lone("child", 2), 2)
    cancel(stage, run)
    stage.pass_time(50)
    stage.cut = set()
    stage.pass_time(52)
    assert stage.result(child)[0] == stage.result(run)[0] == "cancelled"


def test_a_home_learns_of_a_call_no_later_than_of_its_callers_end(stage):
    run = parent(stage)
    stage.cut = {0}
    call(stage, lone("child", 2), 1)
    stage.cut = {2}
    cancel(stage, run)
    stage.pass_time(stage.now + 0.0005)
    stage.cut = {0, 2}  # the order is on its way, and the first answer will be lost
    stage.pass_time(5)
    stage.cut = {2}
    stage.pass_time(20)
    assert stage.page(run).run.stopping == [2]


def test_a_call_that_was_on_its_way_as_its_job_was_killed_is_refused(stage):
    cancel(stage, parent(stage))
    stage.pass_time(1)
    with pytest.raises(Refused, match="was stopped"):
        call(stage, lone("child", 2), 1)


@pytest.mark.parametrize(
    ("settings", "status"), [({"timeout": "5s"}, "cancelled"), ({"takes": 5}, "ok")]
)
def test_a_called_run_ends_with_a_caller_that_times_out_and_outlives_one_that_ends(
    stage, settings, status
):
    _, child = parent(stage, **settings), call(stage, lone("child", 2), 1)
    stage.pass_time()
    assert stage.result(child)[0] == status


def test_a_job_that_finished_before_the_cancel_arrived_says_so(stage):
    run = parent(stage, takes=5)
    stage.cut = {1}
    cancel(stage, run)
    stage.pass_time(10)
    (member,) = stage.page(run).steps[0].members
    assert (member.status, member.message) == ("cancelling", UNCONFIRMED)
    stage.cut = set()
    stage.pass_time()
    (member,) = stage.page(run).steps[0].members
    assert (member.status, member.message) == ("ok", "it ended before the cancel reached it")


def test_a_full_pool_holds_back_no_called_run_and_each_depth_has_a_limit():
    stage = Stage(2, workers=1)
    parent(stage)
    caller = stage.launches[-1][2]
    for name in ("first", "second"):
        stage.call(lone(name, 1, takes=5), 1, caller)
    stage.pass_time(20)
    assert (stage.started("first"), stage.started("second")) == ([0.1], [5.1])


def test_whatever_is_queued_says_why():
    stage = Stage(2, workers=1, locks={"van": LockSpec(store=0)})
    stage.submit(lone("busy", 1, locks=["van"]))
    stage.pass_time(1)
    piped = Flow("piped", overlap="pipeline").step("a", **does(9, fails=0))
    flows = [
        Flow("whole", locks=["van"]).step("a", "work"),
        Flow("takes").step("a", take="van"),
        lone("locked", 1, locks=["van"]),
        lone("crowded", 1),
        Flow("again").step("a", **does(fails=1), retries=1, backoff="30s"),
        piped,
        piped,
    ]
    runs = list(map(stage.submit, flows))
    stage.pass_time(2)
    whole, takes, locked, crowded, again, _, later = map(stage.page, runs)
    van = "it waits for the lock van at store 0"
    assert whole.run.message == takes.steps[0].message == locked.steps[0].members[0].message == van
    assert crowded.steps[0].members[0].message == "it waits for a free worker"
    assert again.steps[0].members[0].message == "it waits 30 s to try again: as planned"
    assert later.steps[0].message == f"it waits for the earlier run {runs[-2]}"
    stage.pass_time()
    for page in map(stage.page, runs):
        assert (page.run.status, page.run.message, page.steps[0].message) == ("ok", "", "")
