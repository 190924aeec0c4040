"""A user is removed on one machine, and has a schedule on another."""

from tests.support import wait_for
from tiendas.jobs.model.specs import USER_VARIABLE
from tiendas.settings.users_file import UsersFile


def test_their_schedule_stops(open_machines):
    machines = open_machines({}, {})
    (machines.home(1) / "jobs.toml").write_text('jobs.tick.argv = ["true"]')
    machines.on(0, "user", "add", "ana", "--no-password", "--grant", "admin")
    wait_for(lambda: UsersFile(machines.home(1)).read().users, "the user to arrive")
    every_second = "--cron", "* * * * * *", "--home", 1, "--on", 1
    machines.on(1, "schedule", "add", "tick", *every_second, env={USER_VARIABLE: "ana"})

    def schedules():
        return machines.on(1, "schedule", "list", "--json").stdout

    assert "there is no user" not in schedules()
    machines.on(0, "user", "remove", "ana")
    wait_for(lambda: "there is no user ana" in schedules(), "its turn to be refused", 30)
