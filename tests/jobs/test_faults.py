"""Cuts and restarts: scripted on the rules, and at random in the simulator."""

import pytest

from killer.simulator import head_office
from killer.simulator.head_office import HeadOffice
from killer.simulator.run import EXTENSIONS, run_seed
from tests.jobs.stage import Stage, does
from tiendas.jobs import Flow
from tiendas.jobs.model.peer_messages import stock_ref
from tiendas.jobs.model.records import SILENT
from tiendas.jobs.model.requests import ReadRun, RunPage
from tiendas.jobs.rules.calls import Calls
from tiendas.jobs.rules.executor import Executor
from tiendas.jobs.rules.schedules import Schedules
from tiendas.model.errors import Refused


@pytest.fixture
def stage():
    return Stage()


def test_a_cut_store_carries_on_and_reports_later(stage):
    run = stage.submit(Flow("f").step("a", **does(5), on=1).step("b", "work", after="a"))
    stage.pass_time(1)
    stage.cut = {1}
    stage.pass_time(100)
    assert stage.result(run) == ("running", {"a": "running", "b": "waiting"})
    assert stage.ask(0, ReadRun(run), RunPage).steps[0].members[0].message == SILENT
    stage.cut = set()
    stage.pass_time()
    assert (stage.result(run)[0], stage.started("a")) == ("ok", [0])


@pytest.mark.parametrize(("job", "status"), [("work", "unreachable"), ("safe", "ok")])
def test_past_reach_only_an_idempotent_job_is_retried(stage, job, status):
    run = stage.submit(Flow("f").step("a", job, on=1, retries=1, params={"takes": 5}))
    stage.pass_time(0.5)
    stage.cut = {1}
    stage.pass_time(700)
    stage.cut = set()
    stage.pass_time()
    assert stage.result(run)[1] == {"a": status}
    assert stage.times("attempt_ended")[0] == 600
    assert len(stage.launches) == 1 + (job == "safe")
    assert [each.status for each in stage.events("late")] == ["ok"]


def test_runs_wait_for_their_home_and_resume(stage):
    run = stage.submit(Flow("f").step("a", **does(5), on=1).step("b", "work", on=2, after="a"))
    stage.pass_time(1)
    stage.crash(0)
    stage.pass_time(700)  # past reach, which the home's own absence does not use up
    stage.start(0)
    stage.pass_time()
    assert (stage.result(run)[0], stage.started("a"), stage.started("b")) == ("ok", [0], [700])


@pytest.mark.parametrize(("job", "status"), [("work", "failed"), ("safe", "ok")])
@pytest.mark.parametrize("store", [0, 1])
def test_an_interrupted_attempt_is_never_started_again(stage, job, status, store):
    run = stage.submit(Flow("f").step("a", job, on=store, params={"takes": 5}))
    stage.pass_time(1)
    stage.crash(store)
    stage.start(store)
    stage.pass_time()
    assert stage.result(run)[0] == status
    assert [each.start.attempt for *_, each in stage.launches] == [0, 1][: 1 + (job == "safe")]


def test_a_restart_keeps_a_join_a_backoff_and_a_lock(stage):
    flow = Flow("f", locks=["door"]).step("a", "work").step("c", "work", after=["a", "b"])
    run = stage.submit(flow.step("b", **does(fails=1), retries=1, backoff="30s"))
    stage.submit(Flow("g", locks=["door"]).step("d", "work"))
    stage.pass_time(10)
    stage.crash(0)
    stage.start(0)
    stage.pass_time()
    assert stage.result(run)[0] == "ok"
    assert [stage.started(name) for name in "abcd"] == [[0], [0, 30], [30], [30]]


def test_one_key_starts_one_run(stage):
    flow = Flow("f", overlap="concurrent").step("a", "work")
    assert stage.submit(flow, key="k") == stage.submit(flow, key="k")
    with pytest.raises(Refused, match="started something else"):
        stage.submit(flow, key="k", value="other")
    assert len(stage.launches) == 1


def test_the_executor_checks_its_own_allow_list_and_parameters(stage):
    flow = Flow("f", retries=3).step("a", "unheard-of", on=1).step("b", **does(redo="x"), on=1)
    assert stage.run(flow)[1] == {"a": "failed", "b": "failed"}
    first, second = [each.text for each in stage.events("attempt_ended")]
    assert "not installed on store 1" in first
    assert "redo must be a number" in second
    assert not stage.launches


def failures(seeds):
    return (run.failure for run in map(run_seed, seeds) if run.failure)


def test_simulated_flows_keep_their_promises():
    assert HeadOffice in EXTENSIONS
    runs = list(map(run_seed, range(30)))
    assert not [(run.seed, run.failure) for run in runs if run.failure]
    for count in ("jobs.run_ok", "jobs.attempt_failed", "jobs.turns", "faults.jobs_process"):
        assert any(run.counts[count] for run in runs), count


def test_the_simulator_notices_an_attempt_that_starts_twice(monkeypatch):
    monkeypatch.setattr(Executor, "_is_new", lambda self, _, key, __: key not in self._running)
    assert any("started twice" in each for each in failures(range(300)))


def test_the_simulator_notices_a_turn_that_fires_twice(monkeypatch):
    def owe_a_turn_at_each_start(self):
        for _, schedule in self._rows.scan():
            schedule.next_at = self.context.now.utc
            self._track(schedule)

    monkeypatch.setattr(Schedules, "resume", owe_a_turn_at_each_start)
    assert any("fired twice" in each for each in failures(range(300)))


def test_the_simulator_notices_stock_that_moves_twice(monkeypatch):
    def unstable(_, launch):
        return stock_ref(launch.start.key, str(launch.start.attempt))

    monkeypatch.setattr(HeadOffice, "_ref", unstable)
    assert any("moved stock twice" in each for each in failures(range(300)))


def test_the_simulator_notices_a_called_run_that_outlives_a_cancel(monkeypatch):
    for share in ("SHARE_OF_RUNS", "SHARE_CANCELLED", "SHARE_CALLING"):
        monkeypatch.setattr(head_office, share, 1)
    monkeypatch.setattr(Calls, "_tell_caller", lambda *_: None)
    assert any("was cancelled" in each for each in failures(range(300)))


def test_a_home_with_a_broken_allow_list_starts_nothing_as_it_knows_no_locks():
    stage = Stage(problems=["jobs.toml, line 1"], is_broken=True)
    with pytest.raises(Refused, match="line 1"):
        stage.submit(Flow("f", locks=["van"]).step("a", "work", on=1))
