"""The stores check a user's grants themselves, whatever the way in has let through."""

import pytest
from msgspec.structs import replace

from tests.jobs.stage import Stage
from tests.support import COMMANDS
from tiendas.jobs import Flow, RunOptions
from tiendas.jobs.define.catalogue import read_catalogue
from tiendas.jobs.model import requests
from tiendas.jobs.model.records import JobRun, Schedule, ScheduleTask
from tiendas.jobs.model.specs import Access, When
from tiendas.jobs.runtime.guards import guard
from tiendas.model.errors import Refused
from tiendas.settings.users import Directory, User
from tiendas.settings.users_file import UsersFile

CLERK = RunOptions("clerk", user="clerk")


class Guarded(Stage):
    """Each store has a directory of its own, as on separate machines."""

    def __init__(self, *grants, **access):
        self.directories = [Directory(users={"clerk": User(grants=set(grants))}) for _ in range(2)]
        super().__init__(2, access=Access(**access))
        for store, engine in self._engines.items():
            guard(engine, lambda store=store: self.directories[store])

    def as_clerk(self, flow):
        run = self.ask(0, requests.Submit(flow.graph().plan, {}, CLERK), JobRun)
        self.pass_time()
        return self.result(run.id)

    def add_schedule(self):
        task = ScheduleTask(Flow.of_job("work").graph().plan)
        return self.ask(0, requests.AddSchedule([task], When("* * * * *"), CLERK), Schedule)


@pytest.mark.parametrize(
    ("grants", "access"),
    [
        (["counter"], {}),
        (["jobs:0"], {}),
        (["jobs"], {"store": ["@north"]}),
        (["jobs", "stockroom:1"], {"jobs": {"work": ["stockroom"]}}),
    ],
)
def test_the_home_refuses_a_user_but_not_the_admin_key(grants, access):
    stage, flow = Guarded(*grants, **access), Flow.of_job("work", on="*")
    with pytest.raises(Refused, match="clerk needs"):
        stage.as_clerk(flow)
    assert stage.launches == []
    assert stage.run(flow)[0] == "ok"


def test_the_executor_goes_by_its_own_users():
    stage = Guarded("jobs")
    stage.directories[1].users.clear()
    assert stage.as_clerk(Flow.of_job("work", on="*", retries=3))[0] == "failed"
    assert stage.stores("work") == [0]


def test_a_parents_output_cannot_set_a_guarded_parameter():
    stage = Guarded("jobs", params={"work": {"value": ["admin"]}})
    flow = Flow("f").step("a", "work", params={"outputs": {"value": "x"}})
    assert stage.as_clerk(flow.step("b", "work", after="a"))[1] == {"a": "ok", "b": "failed"}
    assert stage.started("b") == []


@pytest.mark.parametrize("left", [{"jobs"}, {"schedules"}, None])
def test_a_schedule_fires_nothing_once_its_user_has_lost_a_grant_or_is_gone(left):
    stage = Guarded("jobs", "schedules")
    name = stage.add_schedule().id
    stage.pass_time(70)
    assert len(stage.launches) == 1
    stage.directories[0].users = {"clerk": User(grants=left)} if left else {}
    stage.pass_time(200)
    assert len(stage.launches) == 1
    (schedule,) = stage.ask(0, requests.ReadSchedules(only=name), list[Schedule])
    assert "clerk" in schedule.problem


def test_the_home_checks_each_operation_on_a_schedule():
    with pytest.raises(Refused, match="needs schedules"):
        Guarded("jobs").add_schedule()
    stage = Guarded("jobs", "schedules", schedules={"remove": ["admin"]})
    pause = requests.ChangeSchedule(stage.add_schedule().id, "pause", CLERK)
    assert stage.ask(0, pause, Schedule).paused
    with pytest.raises(Refused, match="needs admin to remove schedules"):
        stage.ask(0, replace(pause, operation="remove"), Schedule)


@pytest.mark.parametrize(
    ("line", "why"),
    [
        ('jobs.bakcup = ["admin"]', "there is no job bakcup"),
        ('params.backup.kep = ["admin"]', "has no parameter kep"),
        ('store = ["managers"]', "'managers' is not @group"),
        ('schedules.delete = ["admin"]', "delete"),
    ],
)
def test_a_slip_in_the_access_table_leaves_nothing_open(tmp_path, line, why):
    (tmp_path / "jobs.toml").write_text(f"[access]\n{line}")
    catalogue = read_catalogue(tmp_path, 0, [0], None)
    assert catalogue.is_broken
    assert why in catalogue.problems[0]


def test_what_a_command_starts_has_the_grants_of_its_user(shops, jobs):
    with UsersFile(shops.folder).editing() as directory:
        directory.users["clerk"] = User(grants={"jobs:0"})
    argv = [str(COMMANDS / "tiendas"), "job", "run", "write", "--on", "1"]
    own = shops.folder / "jobs0.toml"
    own.write_text(f"jobs.nest.argv = {argv!r}")
    try:
        (run,) = jobs.submit(Flow.of_job("nest", 0), options=CLERK)
        assert jobs.wait(run.id).status == "failed"
        said = " ".join(each.text for each in jobs.events(0, run=run.id))
        assert "clerk needs jobs" in said
    finally:
        own.unlink()
