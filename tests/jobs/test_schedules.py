"""Schedules on simulated time. It starts at 08:00 UTC."""

import zoneinfo
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest
from msgspec.structs import replace

from tests.jobs.stage import FIRST_UTC, Stage, does
from tiendas.jobs import Flow, RunOptions, When
from tiendas.jobs.model.limits import MAX_OPEN_RUNS
from tiendas.jobs.model.records import Schedule, ScheduleTask
from tiendas.jobs.model.requests import AddSchedule, ChangeSchedule, ReadSchedules
from tiendas.jobs.model.worker_messages import Filed
from tiendas.jobs.planning.cron import next_turn
from tiendas.model.errors import BadInput, Refused

HOUR = 3600
HOURLY = When("0 * * * *", timezone="UTC")


def plan(name="f", value="", takes=0, **settings):
    return Flow(name, **settings).step("a", **does(takes, value=value)).graph().plan


def add(stage, when=HOURLY, *plans, **options):
    tasks = [ScheduleTask(each) for each in plans or [plan()]]
    return stage.ask(0, AddSchedule(tasks, when, RunOptions(**options)), Schedule)


def change(stage, operation, author="operator", key=None, **more):
    request = ChangeSchedule("s0-1", operation, RunOptions(author, key=key), **more)
    return stage.ask(0, request, Schedule)


def listed(stage):
    return stage.ask(0, ReadSchedules(), list[Schedule])


def hours(stage, kind="run_started"):
    return [at / HOUR for at in stage.times(kind)]


@pytest.fixture
def stage():
    return Stage(1)


def test_one_time_fires_once_with_every_job_it_holds(stage):
    add(
        stage,
        When(at="2027-01-15 06:00", timezone="America/Argentina/Buenos_Aires"),
        plan("f"),
        plan("g"),
    )
    stage.pass_time()
    assert hours(stage) == [1, 1]
    assert [(it.state, it.runs) for it in listed(stage)] == [("done", ["0-1", "0-2"])]
    assert stage.engine.home.run("0-1").reserved["run.start.hour"] == "06"
    assert not stage.engine.busy
    with pytest.raises(BadInput, match="has passed"):  # the same turn, in other words
        change(stage, "edit", revision=1, when=When(at="2027-01-15 09:00Z"))


def test_a_pause_does_not_use_up_skips(stage):
    add(stage)
    change(stage, "skip", turns=2)
    change(stage, "pause")
    stage.pass_time(3.5 * HOUR)
    change(stage, "resume")
    stage.pass_time(6.5 * HOUR)
    assert (hours(stage, "schedule_skipped"), hours(stage)) == ([4, 5], [6])


def test_four_missed_turns_are_one_run_at_the_restart(stage):
    add(stage)
    stage.crash(0)
    stage.pass_time(4.5 * HOUR)
    stage.start(0)
    stage.pass_time(5.5 * HOUR)
    assert hours(stage) == [4.5, 5]


@pytest.mark.parametrize("at", [HOUR - 0.01, HOUR, HOUR + 0.01])
def test_a_restart_beside_a_turn_neither_loses_nor_repeats_it(stage, at):
    add(stage)
    stage.pass_time(at)
    stage.crash(0)
    stage.start(0)
    stage.pass_time(2.5 * HOUR)
    assert hours(stage) == [1, 2]


def test_clock_jumps_neither_lose_nor_repeat_a_turn(stage):
    add(stage)
    stage.first_utc += HOUR
    stage.pass_time(20)
    assert len(hours(stage)) == 1
    stage.first_utc -= 1800
    change(stage, "pause")
    change(stage, "resume")
    stage.pass_time(2 * HOUR)
    assert hours(stage)[1:] == [2]


@pytest.mark.parametrize(
    ("rule", "start", "turns"),
    [
        ("30 2 * * *", "2027-03-28 00:10", ["03:00+0200"]),
        ("30 2 * * *", "2027-10-31 00:10", ["02:30+0200"]),
        ("15 30 2 * * *", "2027-03-28 00:10", ["03:00+0200"]),
        ("15 30 2 * * *", "2027-10-31 00:10", ["02:30+0200"]),
        ("15 30 */2 * * *", "2027-10-31 01:10", ["02:30+0200", "02:30+0100"]),
        (
            "30 * * * *",
            "2027-03-28 01:10",
            ["01:30+0100", "03:30+0200", "04:30+0200", "05:30+0200"],
        ),
        (
            "30 * * * *",
            "2027-10-31 01:10",
            ["01:30+0200", "02:30+0200", "02:30+0100", "03:30+0100"],
        ),
    ],
)
def test_a_daylight_saving_change(stage, rule, start, turns):
    madrid = ZoneInfo("Europe/Madrid")
    stage.first_utc = datetime.fromisoformat(start).replace(tzinfo=madrid).timestamp()
    add(stage, When(rule, timezone="Europe/Madrid"))
    stage.pass_time(3 * HOUR)
    change(stage, "pause")  # in October, within the repeated hour
    change(stage, "resume")
    stage.pass_time(4 * HOUR)
    started = [datetime.fromtimestamp(it.at, madrid) for it in stage.events("run_started")]
    assert [f"{each:%H:%M%z}" for each in started] == turns


def test_an_edit_needs_the_latest_revision_and_makes_the_editor_its_owner(stage):
    add(stage, author="first")
    assert change(stage, "skip", "other", turns=0).options.author == "first"
    for stale in (None, 1):
        with pytest.raises(Refused, match="changed meanwhile") as refusal:
            change(stage, "edit", revision=stale, when=When("30 * * * *"))
        assert refusal.value.code == "stale"
    change(stage, "edit", "second", revision=2, when=replace(HOURLY, cron="30 * * * *"))
    stage.pass_time(HOUR)
    assert [(it.at - FIRST_UTC, it.author) for it in stage.events("run_started")] == [
        (1800, "second")
    ]


def test_a_repeated_request_applies_once(stage):
    assert add(stage, key="a") == add(stage, key="a")
    with pytest.raises(Refused, match="something else"):
        add(stage, When("1 * * * *"), key="a")
    assert change(stage, "edit", key="b", revision=1) == change(stage, "edit", key="b", revision=1)
    assert change(stage, "remove", key="c") == change(stage, "remove", key="c")
    stage.pass_time()
    assert listed(stage) == hours(stage) == []


def test_guards_are_asked_again_at_each_turn(stage):
    allowed = {"clerk"}

    def guard(plan, arguments, options):
        if options.author not in allowed:
            raise Refused(f"not {options.author}")

    stage.engine.home.guards.append(guard)
    with pytest.raises(Refused, match="not stranger"):
        add(stage, author="stranger")
    add(stage, HOURLY, plan(watchers={"failure": ["office"]}), author="clerk")
    allowed.clear()
    stage.pass_time(1.5 * HOUR)
    assert listed(stage)[0].problem == "not clerk"
    assert [it.alerts for it in stage.events("schedule_refused")] == [["office"]]
    allowed.add("clerk")
    stage.pass_time(2.5 * HOUR)
    assert (hours(stage), listed(stage)[0].problem) == ([2], "")


@pytest.mark.parametrize(
    ("when", "fault"),
    [
        (When(), "either"),
        (When("61 * * * *"), "bad minute"),
        (When("0 0 30 2 *"), "bad day"),
        (When("* *"), "number of fields"),
        (When("0 * * * *", timezone="Mars/Olympus"), "not a time zone"),
        (When("0 * * * *", timezone="../x"), "not a time zone"),
        (When(at="2020-01-01 10:00"), "has passed"),
        (When(at="25:00"), "not a time"),
        (When(at="9999-12-31 23:59-12:00"), "not a time"),
    ],
)
def test_a_bad_time_is_refused(stage, when, fault):
    with pytest.raises(BadInput, match=fault):
        add(stage, when)
    assert listed(stage) == []


def test_a_flow_files_schedule_follows_the_file(stage):
    def filed(value):
        return Filed({"f": plan(value=value, schedule={"cron": "0 * * * *"})}, {})

    stage.first_utc += 1
    stage.configure(filed("old"))
    stage.pass_time(0.5 * HOUR)
    assert hours(stage) == []  # the turn of a second before it was seen is not owed
    with pytest.raises(Refused, match="flow file"):
        change(stage, "remove")
    change(stage, "skip")
    stage.configure(filed("new"))
    stage.crash(0)
    stage.start(0)
    stage.pass_time(2.5 * HOUR)
    assert (hours(stage), stage.values()) == ([2], {"a": "new"})
    stage.configure(Filed({}, {"f": "f.toml is broken"}))
    stage.pass_time(3.5 * HOUR)
    assert listed(stage)[0].problem == "f.toml is broken"
    stage.configure(Filed({}, {}))
    assert listed(stage) == []


def test_a_file_gives_no_turn_to_another_home_nor_for_a_time_that_is_over():
    stage, hourly = Stage(2), {"cron": "0 * * * *"}
    plans = [plan("f", home=1, schedule=hourly), plan("g", schedule={"at": datetime(2020, 1, 1)})]
    stage.configure(Filed({each.name: each for each in plans}, {}))
    assert [(it.name, it.state) for it in listed(stage)] == [("g", "done")]
    with pytest.raises(BadInput, match=r"schedule: .* bad hour"):
        plan(schedule={"cron": "0 24 * * *"})


def test_a_scheduled_flow_runs_as_its_file_now_is(stage):
    stage.configure(Filed({"f": plan(value="old")}, {}))
    add(stage, HOURLY, plan(value="old"))
    stage.configure(Filed({"f": plan(value="new")}, {}))
    stage.pass_time(1.5 * HOUR)
    assert stage.values() == {"a": "new"}


def test_more_turns_at_once_than_a_home_has_room_for_all_run():
    stage, crowd = Stage(1, workers=200), plan(takes=5, overlap="concurrent")
    for _ in range(MAX_OPEN_RUNS + 1):
        add(stage, When(at="08:01", timezone="UTC"), crowd)
    stage.pass_time()
    assert [it.status for it in stage.events("run_ended")] == ["ok"] * (MAX_OPEN_RUNS + 1)


def test_a_rule_may_begin_with_seconds():  # which cronsim 2.6 refuses
    rule, turns = When("10,50 */2 * * * *", timezone="UTC"), [0]
    for _ in range(4):
        turns.append(next_turn(rule, turns[-1]))
    assert turns == [0, 10, 50, 130, 170]


@pytest.mark.parametrize(
    ("days", "names"),
    [("SAT-SUN", "Sat Sun"), ("fri-1", "Fri Sat Sun Mon"), ("WED,SAT-TUE/2", "Wed Sat Mon")],
)
def test_a_range_of_days_may_reach_or_pass_sunday(days, names):
    rule = When(f"0 12 * * {days}", timezone="UTC")
    turns = [next_turn(rule, FIRST_UTC + day * 24 * HOUR) for day in range(7)]
    assert {f"{datetime.fromtimestamp(at, UTC):%a}" for at in turns} == set(names.split())


def test_a_zones_old_name_works_on_a_system_without_it():
    zoneinfo.reset_tzpath([])
    try:
        assert next_turn(When("0 0 * * *", timezone="America/Buenos_Aires"), 0) == 3 * HOUR
    finally:
        zoneinfo.reset_tzpath()


def test_the_next_run_is_the_first_turn_that_is_not_skipped(stage):
    assert add(stage).next_run_at == FIRST_UTC + HOUR
    assert change(stage, "skip", turns=2).next_run_at == FIRST_UTC + 3 * HOUR
    stage.pass_time(1.5 * HOUR)
    assert listed(stage)[0].next_run_at == FIRST_UTC + 3 * HOUR
    assert change(stage, "pause").next_run_at is None


def test_a_schedule_counts_the_turns_that_failed_in_a_row(stage):
    bad = Flow("bad").step("a", **does(5, fails=1)).graph().plan
    add(stage, HOURLY, plan("quick"), bad, plan("slow", takes=9))
    stage.pass_time(2.5 * HOUR)
    (it,) = listed(stage)
    assert (it.last_status, it.failures) == ("failed", 2)
    assert it.failure == "run 0-5: a ended as failed: store 0: as planned"
    change(stage, "edit", revision=1, tasks=[ScheduleTask(plan())])
    stage.pass_time(3.5 * HOUR)
    assert [(it.last_status, it.failures, it.failure) for it in listed(stage)] == [("ok", 0, "")]


def test_a_rule_may_have_one_of_crons_names():
    turns = [next_turn(When(name, timezone="UTC"), 1) for name in ("@hourly", "@daily", "@monthly")]
    assert turns == [3600, 86400, 31 * 86400]
