"""Workers, commands and kills, on real stores."""

import os
import re
import signal
import subprocess

import pytest
from msgspec.structs import replace

from tests.support import wait_for
from tiendas.cli.jobs_following import follow
from tiendas.jobs import Flow
from tiendas.jobs.model.limits import MAX_DATA_BYTES, MAX_LOG_BYTES
from tiendas.model.errors import BadInput, Refused
from tiendas.system.output import Output


def start(jobs, what, **arguments):
    (run,) = jobs.submit(what, arguments)
    return run.id


def finish(jobs, what, **arguments):
    return jobs.wait(start(jobs, what, **arguments))


def logged(jobs, run, kind="log"):
    return [each for each in jobs.events(0, run=run) if each.kind == kind]


def pids(jobs, run):
    (line, *_) = wait_for(lambda: logged(jobs, run), "the job to start")
    return line.text.split()[1:]


def wait_until_gone(pids):
    def states():
        return subprocess.run(["ps", "-o", "stat=", "-p", ",".join(pids)], capture_output=True)

    wait_for(lambda: all(b"Z" in each for each in states().stdout.split()), "processes to end")


def marks(shops, store, run):
    lines = (shops.folder / f"data/work{store}/marks").read_text().splitlines()
    return [line.removeprefix(f"{run} ") for line in lines if line.startswith(f"{run} ")]


def kill_jobs_process(shops, store):
    pid = re.findall(r"started the jobs process \((\d+)\)", shops.log(store))[-1]
    os.kill(int(pid), signal.SIGKILL)


def test_a_worker_lives_on_with_its_resources_and_a_clean_environment(jobs):
    first, second = [finish(jobs, "whoami").outputs("whoami")[0] for _ in range(2)]
    assert first == second
    assert "A_SECRET" not in first["environment"]


@pytest.mark.parametrize(("fail", "last"), [(False, "after fine"), (True, "after None")])
def test_hooks_surround_a_job(shops, jobs, fail, last):
    state = finish(jobs, "hooked", fail=fail)
    assert marks(shops, 0, state.run.id) == ["before", "job", last]
    assert ("ZeroDivisionError" in state.run.message) == fail
    frames = re.findall(r'File "(.*?)"', "".join(each.text for each in logged(jobs, state.run.id)))
    assert len(frames) == fail  # the job's own, and none of the worker's


def test_jobs_on_two_stores_see_each_other(jobs):
    state = finish(jobs, Flow("set").step("a", "leader").step("b", "follower", on=1))
    assert state.outputs("b") == {1: {"word": "go", "peer": ["a", "running", 0.5]}}
    assert [each.data for each in logged(jobs, state.run.id, "data")] == [{"rows": 3}]


def test_redo_and_redirect(jobs):
    assert finish(jobs, "wander").outputs("wander") == {1: {"attempt": 2}}


@pytest.mark.parametrize(
    "text", ["; rm -rf x", "--help", "${other}", "$(touch x) `y` $HOME", "a b\n'\"", "", "ñ=😀"]
)
def test_a_parameter_stays_text(jobs, text):
    flow = Flow("echo", {"other": "expanded"}).step("echo", "echo", on=1)
    seen = finish(jobs, flow, text=text).outputs("echo")[1]
    assert (seen["argv"], seen["given"]["text"]) == ([text], text)
    assert seen["environment"]["GREETING"] == f"hi {text}"
    assert "A_SECRET" not in seen["environment"]
    assert seen["cwd"].endswith("data/work1/here")


def test_a_workdir_and_an_export_stay_in_the_work_folder(shops, jobs, tmp_path):
    for folder in ("../..", str(tmp_path)):
        with pytest.raises(BadInput, match="outside the store's work folder"):
            start(jobs, "echo", text="", folder=folder)
    assert "outside" in finish(jobs, "export", file=str(tmp_path / "a.csv")).run.message
    (shops.folder / "data/work0/link").symlink_to(tmp_path)
    assert "outside" in finish(jobs, "echo", text="", folder="link").run.message
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("arguments", "outputs"),
    [
        ({}, {}),
        ({"json": '\ufeff{"state": "low", "outputs": {"state": 1}}\r\n'}, {"state": 1}),
        ({"json": "{broken"}, None),
        ({"json": "[]"}, None),
        ({"json": '{"state": "timeout"}'}, None),
        ({"json": '{"outputs": {"a": "%s"}}' % ("x" * 20_000)}, None),
        ({"json": '{"outputs": {"a": ' + "[" * 9_000}, None),
        ({"json": "{}", "exit": 1}, None),
    ],
)
def test_a_commands_output_file(jobs, arguments, outputs):
    state = finish(jobs, "write", **arguments)
    assert state.status == ("failed" if outputs is None else "ok")
    assert state.outputs("write").get(0) == outputs


def test_a_command_has_hooks_and_reports_and_cannot_drive_the_terminal(shops, jobs):
    run = finish(jobs, "talk").run
    assert [each.text for each in logged(jobs, run.id)] == ["before", "after \x1b[2J"]
    assert [each.data for each in logged(jobs, run.id, "progress")] == [{"progress": 0.5}]
    assert run.shared == {"k": 1}
    assert "talk on 0: after \\x1b[2J" in shops.run("tiendas", "job", "show", run.id).stdout


@pytest.mark.parametrize(
    ("job", "told"),
    [("die", "exit status 3"), ("missing", "cannot run no-such-program"), ("hoard", "16 KiB")],
)
def test_a_job_that_goes_wrong_costs_only_its_attempt(jobs, job, told):
    assert told in finish(jobs, job).run.message
    assert finish(jobs, "whoami").status == "ok"


@pytest.mark.parametrize(("how", "code"), [("returns", 0), ("exits", 7)])
def test_a_jobs_fork_does_not_answer_for_it(jobs, how, code):
    assert finish(jobs, "forks", how=how).outputs("forks") == {0: {"code": code}}


def test_a_fork_neither_hides_nor_survives_its_workers_death(jobs):
    run = finish(jobs, "forks", how="outlives").run
    assert "exit status 3" in run.message
    wait_until_gone(pids(jobs, run.id))


def test_a_job_that_closes_its_output_leaves_the_next_one_its_log(jobs):
    runs = [finish(jobs, "mute").run for _ in range(2)]
    assert [run.status for run in runs] == ["ok", "ok"]
    first, second = [[each.text for each in logged(jobs, run.id)] for run in runs]
    assert first == second != []


def test_selling_goes_on_beside_jobs_that_hang_and_flood(shops, jobs):
    runs = {name: start(jobs, name) for name in ("hang", "sleep", "flood", "yes")}
    processes = pids(jobs, runs["hang"]) + pids(jobs, runs["sleep"])
    for name in ("flood", "yes"):
        wait_for(lambda: any("too much" in e.text for e in logged(jobs, runs[name])))  # noqa: B023
    orders = shops.file("orders.csv", "order,product,quantity\nW1,A,1\n")
    assert shops.run("ecommerce", orders, "--json").lines[0]["status"] == "confirmed"
    assert shops.run("tiendas", "sell", "--id", 0, "A", 1, "--json").line["status"] == "sold"
    for run in runs.values():
        assert jobs.cancel(run).status == "cancelled"
        kept = sum(len(each.text + each.data.get("text", "")) for each in jobs.events(0, run=run))
        assert kept < MAX_LOG_BYTES + MAX_DATA_BYTES
    wait_until_gone(processes)


def test_a_cancel_leaves_no_process_however_it_was_started(jobs):
    runs = [start(jobs, name) for name in ("timeout", "setsid", "daemon", "escapes")]
    processes = [pid for run in runs for pid in pids(jobs, run)]
    assert [jobs.cancel(run).status for run in runs] == ["cancelled"] * 4
    wait_until_gone(processes)


def test_nor_does_a_command_that_ends_well_or_a_jobs_process_that_is_killed(shops, jobs):
    run = finish(jobs, "daemon", s="0").run
    assert run.status == "ok"
    wait_until_gone(pids(jobs, run.id))
    processes = pids(jobs, start(jobs, "daemon"))
    kill_jobs_process(shops, 0)
    wait_until_gone(processes)


@pytest.mark.parametrize(
    ("job", "arguments", "home"), [("calls", {"job": "sleep", "on": 1}, 0), ("starts", {}, 1)]
)
def test_a_cancel_takes_the_runs_that_a_job_has_started(jobs, job, arguments, home):
    run = start(jobs, job, **arguments)
    (called,) = wait_for(lambda: [r for r in jobs.runs([home])[home] if r.options.parent == run])
    (line,) = wait_for(lambda: [e for e in jobs.events(home, run=called.id) if e.kind == "log"])
    jobs.cancel(run)
    wait_until_gone(line.text.split()[1:])
    assert jobs.wait(called.id).run.message == f"its caller, run {run}, was stopped"


def test_files_come_from_any_store_and_only_as_the_run_left_them(shops, jobs, tmp_path):
    (shops.folder / "data/work1").mkdir(exist_ok=True)
    (shops.folder / "data/work1/big").write_bytes(big := bytes(range(256)) * 2_100)
    run = finish(jobs, Flow.of_job("write", 0, on=1), json='{"files": ["big"]}').run.id
    shops.run("tiendas", "job", "download", run, "--to", tmp_path)
    assert (tmp_path / run / "write/1/big").read_bytes() == big

    old, new = [finish(jobs, "export").steps["export"].members[0].files[0] for _ in range(2)]
    assert b"A," in b"".join(jobs.read_file(0, new))
    with pytest.raises(Refused, match="written again"):
        list(jobs.read_file(0, old))
    with pytest.raises(BadInput, match="outside"):
        list(jobs.read_file(0, replace(new, name="../jobs0.db")))
    assert "outside" in finish(jobs, "write", json='{"files": ["../jobs0.db"]}').run.message


def test_a_timeout_kills(jobs):
    state = finish(jobs, Flow.of_job("sleep", timeout="200ms"))
    assert (state.status, state.steps["sleep"].status) == ("failed", "timeout")


def test_what_is_installed_follows_the_files(shops, jobs):
    with pytest.raises(Refused, match="the job fresh is not installed on store 1"):
        start(jobs, Flow.of_job("fresh", on=1))
    for state in ("old", "new"):
        code = f"from tiendas.jobs import job\n@job\ndef fresh(): return {state!r}"
        path = shops.file("jobs/json.py", code)
        assert finish(jobs, "fresh").steps["fresh"].states == [state]
    path.write_text("\n1 / 0")
    with pytest.raises(Refused, match=r"json\.py, line 2: ZeroDivisionError"):
        start(jobs, "fresh")
    assert finish(jobs, "whoami").status == "ok"
    path.write_text("import os; os._exit(1)")
    with pytest.raises(Refused, match="ends the process"):
        start(jobs, "fresh")
    assert finish(jobs, "write").status == "ok"
    path.unlink()


def test_a_cut_holds_a_step_until_it_ends(shops, jobs):
    shops.run("asesino", "--id", 1, "-k")
    try:
        run = start(jobs, Flow("cut").step("a", "whoami", on=1))
        hasty = finish(jobs, Flow("hasty").step("a", "whoami", on=1, reach="300ms"))
        assert hasty.steps["a"].status == "unreachable"
        assert jobs.show(run).steps["a"].members[0].status == "queued"
        unwanted = start(jobs, Flow("unwanted").step("a", "sleep", on=1))
        told = shops.run("tiendas", "job", "cancel", unwanted).stdout
        assert "is cancelling. The cancel has not reached store 1" in told
    finally:
        shops.run("asesino", "--id", 1)
    assert jobs.wait(run).status == "ok"
    wait_for(lambda: jobs.show(unwanted).status == "cancelled", "the cancel to arrive")


def test_whoever_waits_is_told_of_a_store_that_is_down(shops, jobs):
    shops.kill(1)
    run = start(jobs, Flow("down").step("a", "whoami", on=1))
    notes = []

    class Listener(Output):
        def note(self, text):
            notes.append(text)
            shops.start()

    assert follow(jobs, [run], Listener(as_json=True))
    assert notes[0].startswith("Store 1 is cut or down")


@pytest.mark.parametrize("whole_store", [True, False])
@pytest.mark.parametrize("victim", [0, 1], ids=["home", "executor"])
def test_kill_9_mid_run_moves_stock_once(shops, jobs, tmp_path, victim, whole_store):
    before, _ = shops.level(1, "D")
    flow = Flow("delivery").step("a", "deliver", on=1).step("b", "whoami", after="a")
    run = start(jobs, flow, gate=str(tmp_path / "gate"))
    processes = pids(jobs, run)
    if whole_store:
        shops.kill(victim)
    else:
        kill_jobs_process(shops, victim)
    if victim == 1:
        wait_until_gone(processes)
    (tmp_path / "gate").touch()
    shops.start()
    assert jobs.wait(run).status == "ok"
    assert marks(shops, 1, run) == ["attempt 0", "attempt 1"][: 1 + victim]
    assert shops.level(1, "D") == (before + 1, 0)


def test_a_command_does_not_outlive_its_jobs_process_nor_start_again(shops, jobs):
    run = start(jobs, "sleep")
    processes = pids(jobs, run)
    kill_jobs_process(shops, 0)
    wait_until_gone(processes)
    assert "interrupted" in jobs.wait(run).run.message
    assert len(logged(jobs, run, "attempt_started")) == 1


def test_a_damaged_jobs_database_is_named_and_selling_goes_on(open_shops):
    shops = open_shops({"A": 1})
    shops.config.jobs_database(0).write_bytes(b"not a database" * 100)
    assert "jobs0.db is damaged" in shops.run("tiendas", "job", "run", "audit", status=1).stderr
    assert shops.log(0).count("started the jobs process") < 4  # it was told at the first failure
    assert shops.run("tiendas", "sell", "--id", 0, "A", 1, "--json").line["status"] == "sold"


def test_the_commands(shops):
    def tiendas(*words, **options):
        return shops.run("tiendas", *words, "--json", **options)

    *_, member, last = tiendas("job", "run", "echo", "--on", 1, "text=--help", "--wait").lines
    assert member["outputs"]["argv"] == ["--help"]
    assert last == {"run": last["run"], "status": "ok", "steps": {"echo": "ok"}}
    failed = tiendas("job", "run", "die", "--on", "0,1", "--wait", status=1).lines[-1]
    assert (failed["status"], failed["steps"]) == ("failed", {"die": "failed"})
    assert "not installed" in tiendas("job", "run", "rm", "--on", 1, status=1).stderr
    assert "no parameter 'txet'" in tiendas("job", "run", "echo", "txet=1", status=2).stderr

    run = tiendas("job", "run", "sleep", "--ref", "once").line["run"]
    assert tiendas("job", "run", "sleep", "--ref", "once").line["run"] == run
    assert tiendas("job", "cancel", run).line == {"run": run, "status": "cancelled"}
    assert tiendas("job", "show", run).lines[-1]["steps"] == {"sleep": "cancelled"}
    listed = tiendas("job", "list").lines
    assert (listed[0]["job"], listed[-1]["run"]) == ("audit", run)

    each = shops.file("each.toml", 'home = "each"\n[steps.a]\njob = "whoami"')
    ends = [it for it in tiendas("flow", "run", each, "--wait").lines if "steps" in it]
    assert [(it["run"][0], it["status"]) for it in ends] == [("0", "ok"), ("1", "ok")]
    each.write_text('home = "each"\n[steps.a]\njob = "fails_at_0"')
    *_, member, last = tiendas("flow", "run", each, "--wait", status=1).lines
    assert (last["status"], member["store"]) == ("failed", 0)
    assert "ZeroDivisionError" in member["message"]
    broken = shops.file("broken.toml", '[steps.a]\njob = "whoami"\n[steps.b]\njob = "nope"')
    assert "broken.toml, line 3: steps.b" in tiendas("flow", "run", broken, status=2).stderr
