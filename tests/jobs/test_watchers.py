"""Who is told what, on simulated time; and the watchers' file."""

import pytest

from tests.jobs.stage import FIRST_UTC, Stage, does
from tiendas.jobs import Flow, RunOptions
from tiendas.jobs.model.limits import KEEP_S
from tiendas.jobs.model.records import Filter, JobRun, WatcherPlace
from tiendas.jobs.model.requests import ReadWatchers, Submit
from tiendas.jobs.model.worker_messages import Contact, Low, Watching
from tiendas.jobs.notify.watchers_file import read_watchlist
from tiendas.model.errors import BadInput


def watched(**filters):
    stage = Stage()
    filters = {name: Filter(**each) for name, each in filters.items()}
    stage.configure(Watching(filters, dict.fromkeys(filters, "log")))
    return stage


def told(stage, watcher):
    return [(at, event.kind) for at, event in stage.sent[watcher]]


@pytest.mark.parametrize(
    ("alert", "alerts"),
    [("first", [(1, "run_failing"), (6, "run_ended")]), ("end", [(6, "run_ended")])],
)
def test_alerts_on_the_first_failure_or_at_the_end(alert, alerts):
    stage = watched(bad={}, good={}, all={}, other={})
    flow = Flow(
        "f", alert=alert, watchers={"failure": ["bad"], "success": ["good"], "both": ["all"]}
    )
    stage.run(flow.step("x", **does(1, fails=1)).step("y", **does(6)))
    assert told(stage, "bad") == told(stage, "all") == alerts
    assert told(stage, "good") == told(stage, "other") == []


def test_a_failure_that_a_retry_mends_alerts_nobody():
    stage = watched(bad={"status": ["failed"]}, good={})
    flow = Flow("f", alert="first", watchers={"failure": ["bad"], "success": ["good"]})
    assert stage.run(flow.step("x", retries=2, **does(1, fails=2)))[0] == "ok"
    assert (told(stage, "bad"), told(stage, "good")) == ([], [(3, "run_ended")])


def test_filters():
    stage = watched(
        low={"states": ["low"]},
        far={"stores": [2], "flows": ["f"]},
        starts={"events": ["step_started"], "steps": ["b"], "authors": ["operator"]},
        none={"flows": ["f"], "status": ["failed"]},
    )
    stage.run(Flow("f").step("a", on="*", **does(1, "low")).step("b", after="a", **does(1)))
    assert {name: told(stage, name) for name in stage.sent} == {
        "low": [(1, "step_ended")],
        "far": [(1, "attempt_ended")],
        "starts": [(1, "step_started")],
    }


def test_a_silent_run_reaches_only_whoever_follows_it():
    stage = watched(me={}, named={}, nosy={"events": ["run_started", "run_ended"]})
    plan = Flow("f", watchers=["named"]).step("a", **does(1)).graph().plan
    with pytest.raises(BadInput, match="no watcher you"):
        stage.ask(0, Submit(plan, {}, RunOptions(watchers=["you"])), JobRun)
    stage.ask(0, Submit(plan, {}, RunOptions(silent=True, watchers=["me"])), JobRun)
    stage.pass_time()
    assert (list(stage.sent), told(stage, "me")) == (["me"], [(1, "run_ended")])


def test_a_flow_that_names_no_real_watcher_runs_and_says_so():
    stage = watched()
    assert stage.run(Flow("f", watchers=["typo"]).step("a", **does()))[0] == "ok"
    assert "typo" in stage.events("log")[0].text


def test_a_dead_destination_loses_nothing_to_a_restart_a_broken_file_or_pruning():
    stage = watched(dead={"flows": ["f"]}, alive={"flows": ["f"]})
    stage.dead.add("dead")
    runs = [stage.submit(Flow("f", overlap="concurrent").step("a", **does())) for _ in range(250)]
    stage.pass_time(300)
    assert told(stage, "alive") == [(0, "run_ended")] * 250
    places = stage.ask(0, ReadWatchers(), list[WatcherPlace])
    assert [(it.behind > 0, it.problem) for it in places] == [(True, "dead"), (False, "")]
    config = stage.config
    stage.configure(Watching({}, {}, "broken"))
    stage.crash(0)
    stage.start(0)
    stage.databases[0].prune(FIRST_UTC + 2 * KEEP_S, stage.engine.watchers.oldest_place)
    stage.dead.clear()
    stage.configure(*config)
    stage.pass_time()
    assert [event.run for _, event in stage.sent["dead"]] == runs
    assert len(stage.sent["alive"]) == 250
    stage.databases[0].prune(FIRST_UTC + 2 * KEEP_S, stage.engine.watchers.oldest_place)
    assert len(stage.events("run_ended")) == 1


def test_the_store_tells_of_each_change_once():
    stage = Stage(1)
    for news in (
        *(Low({"A": 1}), Low({"A": 0, "B": 2}), Low({}), Low({"A": 3})),
        *(Contact(False, [2]), Contact(True, [1, 2]), Contact()),
        *[Contact(copied=each) for each in (True, False, None, False, True)],
    ):
        stage.configure(news)
        stage.crash(0)
        stage.start(0)
    events = stage.databases[0].events(0, None, 100)
    assert [it.text or (it.kind, it.store) for it in events] == [
        *("product A: 1 left", "product B: 2 left", "product A: 3 left"),
        *(("store_silent", 2), ("store_cut", 0), ("store_restored", 0), ("store_answers", 2)),
        *(("store_uncopied", 0), ("store_copied", 0)),
    ]


@pytest.mark.parametrize(
    ("line", "fault"),
    [
        ('to = "office"', 'it must be "log"'),
        ('events = ["boom"]', "it cannot be 'boom'"),
        ("html = true", "only mail"),
        ('secret = "c2hvcnQ="', "only a webhook"),
        ('secret = "c2hvcnQ="\nto = "https://shop.example"', "24 to 64 random bytes"),
        ("colour = 1", "no such setting"),
    ],
)
def test_a_fault_in_the_file_names_its_line(tmp_path, line, fault):
    (path := tmp_path / "watchers.toml").write_text(f"[watchers.w]\n{line}\n")
    found = read_watchlist(path, 0)
    assert found.is_broken and "line 2" in found.problems[0] and fault in found.problems[0]


def test_a_missing_extra_names_itself_and_a_watcher_keeps_to_its_store(tmp_path, monkeypatch):
    monkeypatch.setattr("tiendas.system.extras.find_spec", lambda _: None)
    path = tmp_path / "watchers.toml"
    path.write_text('[watchers]\nplain = {}\nmail = {to = "mailto://a"}\nfar = {store = 1}\n')
    found = read_watchlist(path, 0)
    assert list(found.watchers) == ["plain", "mail"]
    (problem,) = found.problems
    assert "watcher mail" in problem and "install '.[notify]'" in problem
