import pytest

from tests.web.office import SECRET, YEARLY, ended, schedule, scheduled, start, started

ROUTES = [
    ("GET", "/api/jobs", None),
    ("GET", "/api/runs", None),
    ("POST", "/api/runs", {"ref": "r", "name": "ship"}),
    ("GET", "/api/runs/0-1", None),
    ("GET", "/api/runs/0-1/events", None),
    ("POST", "/api/runs/0-1/cancel", None),
    ("GET", "/api/schedules", None),
    ("POST", "/api/schedules", {"ref": "r", "tasks": [{"name": "ship"}], "when": YEARLY}),
    ("POST", "/api/schedules/s0-1/edit", {"revision": 1}),
    ("POST", "/api/schedules/s0-1/skip", {}),
    ("POST", "/api/schedules/s0-1/remove", None),
]


def test_no_login_no_grant_and_no_csrf_token_get_nowhere(office):
    stranger, clerk = office.client(), office.till("counter", "stockroom", "view")
    browser = office.session(office.user("admin"))
    for method, path, body in ROUTES:
        assert stranger.request(method, path, json=body).status_code == 401
        assert clerk.request(method, path, json=body).status_code == 403
        assert method == "GET" or browser.post(path, json=body).status_code == 403


def test_a_user_is_offered_what_they_may_run_and_no_secret(office):
    answer = office.till("jobs:1").get("/api/jobs")
    offers = {each["name"]: each for each in answer.json()["offers"]}
    assert offers["say"]["stores"] == [1]
    assert [each["name"] for each in offers["say"]["params"] if each["locked"]] == ["loud"]
    assert not offers.keys() & {"payroll", "tour", "stock.send", "stock.rebalance"}
    whole = office.admin.get("/api/jobs").text
    assert "payroll" in whole
    assert "tour" in whole
    assert SECRET not in whole
    assert "printf" not in whole


def test_a_run_starts_once_a_ref_and_tells_its_log(office):
    till, other = office.till("jobs"), office.till("jobs")
    run = started(till, "say", [1, 0], ref="same", text="${region}")
    assert started(till, "say", [1, 0], ref="same", text="${region}") == run
    assert started(other, "say", [1, 0], ref="same", text="${region}") != run
    shown = ended(till, run)
    assert (shown["status"], shown["author"], run[:2]) == ("ok", till.user, "1-")
    page = till.get(f"/api/runs/{run}/events").json()
    assert [e["text"].strip() for e in page["events"] if e["kind"] == "log"] == ["${region}"] * 2
    assert till.get(f"/api/runs/{run}/events?after={page['cursor']}").json()["events"] == []


@pytest.mark.parametrize(
    ("grants", "work", "status", "why"),
    [
        (["jobs:0"], {"name": "ship", "on": [0, 1]}, 403, "needs jobs to run jobs at store 1"),
        (["jobs:0"], {"name": "tour", "kind": "flow"}, 403, "at store 1"),
        (["runs", "schedules"], {"name": "ship"}, 403, "needs jobs"),
        (["jobs"], {"name": "payroll"}, 403, "needs @managers to run payroll"),
        (["jobs"], {"name": "say", "text": "a", "loud": True}, 403, "to set loud"),
        (["jobs"], {"name": "tour", "kind": "flow", "loudly": True}, 403, "to set loud"),
        (["jobs"], {"name": "backup", "keep": 1}, 403, "needs admin to set keep"),
        (["jobs"], {"name": "stock.rebalance"}, 403, "needs stockroom"),
        (["jobs"], {"name": "ship", "region": "elsewhere"}, 422, "has no parameter 'region'"),
        (["jobs"], {"name": "stock.check", "below": None}, 422, "has no value"),
        (["jobs"], {"name": "../jobs", "kind": "flow"}, 422, "there is no flow"),
        (["jobs"], {"name": "nothing"}, 422, "has no job nothing"),
        (["jobs"], {"name": "say"}, 422, "needs a value"),
    ],
)
def test_a_start_is_refused(office, grants, work, status, why):
    till = office.till(*grants)
    answer = start(till, **work)
    assert answer.status_code == status
    assert why in answer.json()["error"]
    assert till.user not in office.admin.get("/api/runs").text


@pytest.mark.parametrize(
    "value", ['"\\ud800"', "[" * 200 + "]" * 200, "1" * 40, '"\\u0000"', "NaN"], ids=len
)
def test_odd_values_are_no_server_error(office, value):
    task = f'"name": "stock.check", "arguments": {{"below": {value}}}'
    schedule = f'"tasks": [{{{task}}}], "when": {{"at": "10:00"}}'
    zone = f'"tasks": [{{"name": "ship"}}], "when": {{"cron": {value}, "timezone": {value}}}'
    for path, body in (("runs", task), ("schedules", schedule), ("schedules", zone)):
        sent = {
            "content": f'{{"ref": "odd", {body}}}',
            "headers": {"Content-Type": "application/json"},
        }
        assert office.admin.post(f"/api/{path}", **sent).status_code == 422


def test_a_group_opens_its_jobs_and_parameters(office):
    manager = office.till("jobs:0", "@managers")
    for run in (started(manager, "payroll"), started(manager, "say", text="a", loud=True)):
        assert ended(manager, run)["status"] == "ok"


def test_anothers_run_needs_grants_to_read_and_more_to_cancel(office):
    run = started(office.till("jobs"), "linger", [0, 1])
    peer, reader = office.till("jobs"), office.till("runs", "jobs:0")
    assert peer.get("/api/runs").json()["runs"] == []
    for path in (f"/api/runs/{run}", f"/api/runs/{run}/events"):
        assert (peer.get(path).status_code, reader.get(path).status_code) == (403, 200)
    for till in (peer, reader):
        assert till.post(f"/api/runs/{run}/cancel").status_code == 403
    boss = office.till("runs", "jobs")
    boss.post(f"/api/runs/{run}/cancel").raise_for_status()
    assert ended(reader, run)["message"] == f"cancelled by {boss.user}"


def test_a_child_run_is_no_way_round_a_grant(office):
    office.product(1, store=1)
    till = office.till("jobs:1", "stockroom:1")
    run = ended(till, started(till, "stock.rebalance", [1], below=2))
    assert run["status"] == "failed"
    assert f"{till.user} needs jobs to run jobs at store 0" in run["message"]


def test_a_schedule_is_edited_by_revision_and_becomes_its_editors(office):
    (made,) = schedule(office.admin, "say", text="old").json()
    till, path = office.till("jobs", "schedules:0"), f"/api/schedules/{made['id']}"
    assert scheduled(till, made["id"])["can"] == ["skip", "pause", "edit"]
    for arguments, status in (({"loud": True}, 403), ({"region": "x"}, 422), ({}, 200)):
        edit = {"revision": 1, "arguments": [{"text": "new"} | arguments]}
        assert till.post(f"{path}/edit", json=edit).status_code == status
    assert till.post(f"{path}/edit", json=edit).status_code == 409
    now = scheduled(till, made["id"])
    assert (now["author"], now["tasks"][0]["arguments"]) == (till.user, {"text": "new"})
    assert till.post(f"{path}/remove").status_code == 403
    office.admin.post(f"{path}/remove").raise_for_status()
    assert scheduled(till, made["id"]) is None


def test_a_schedule_needs_its_own_grant_and_those_of_its_job(office):
    assert schedule(office.till("jobs"), "ship").status_code == 403
    assert schedule(office.till("jobs", "schedules:1"), "ship").status_code == 403
    (made,) = schedule(office.admin, "say", text="private", loud=True).json()
    till = office.till("jobs", "schedules")
    assert till.post(f"/api/schedules/{made['id']}/pause").status_code == 403
    seen = scheduled(till, made["id"])
    assert (seen["can"], seen["tasks"][0]["arguments"]) == ([], {})
    office.admin.post(f"/api/schedules/{made['id']}/remove").raise_for_status()


def test_long_lists_of_schedules_come_in_pages(office):
    made = [schedule(office.admin, "ship", on=[n % 2]).json()[0]["id"] for n in range(52)]
    first = office.admin.get("/api/schedules").json()
    second = office.admin.get("/api/schedules", params={"after": first["next"]}).json()
    listed = [each["id"] for each in first["schedules"] + second["schedules"]]
    assert sorted(each for each in listed if each in made) == sorted(made)
    assert second["next"] is None
    for name in made:
        office.admin.post(f"/api/schedules/{name}/remove").raise_for_status()


def test_a_store_that_is_down_is_named_and_not_waited_for(office):
    with office.down(2):
        assert office.admin.get("/api/runs").json()["silent"] == [2]
        assert office.admin.get("/api/schedules").json()["silent"] == [2]
        assert start(office.admin, "ship", [2]).status_code == 503
        assert office.admin.get("/api/runs/2-1").status_code == 503
