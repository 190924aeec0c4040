"""Jobs and flows for the console's tests, and ways to run them through its API."""

from tests.support import wait_for
from tests.web.harness import unique

SECRET = "hush-hush"
JOBS = f"""
[params]
region = "{SECRET}"

[jobs.say]
help = "Prints a text."
argv = ["printf", "%s\\\\n", "${{text}}"]
env = {{ TOKEN = "{SECRET}" }}
params.text = {{ required = true, help = "Any <b>text</b>." }}
params.loud = {{ type = "flag", default = false }}
params.token = {{ required = true }}
defaults.token = "{SECRET}"

[jobs.ship]
argv = ["true", "${{region}}"]

[jobs.fail]
argv = ["false"]

[jobs.linger]
argv = ["sh", "-c", "echo packing; echo '@tiendas {{\\"progress\\": 0.5}}'; sleep 600"]

[jobs.payroll]
argv = ["true", "{SECRET}"]

[access]
jobs.payroll = ["@managers"]
params.say.loud = ["@managers"]
schedules.remove = ["@managers"]
"""
TOUR = """
params = { greeting = "hello", loudly = false }
steps.greet = { job = "say", on = [0, 1], params = { text = "${greeting}", loud = "${loudly}" } }
steps.pack = { job = "linger", after = ["greet"], on = [1] }
steps.excuse = { job = "ship", after = ["greet#failed"] }
steps.send = { job = "ship", after = ["pack"] }
"""
YEARLY = {"cron": "0 3 29 2 *", "timezone": "UTC"}


def install_jobs(site):
    site.shops.file("jobs.toml", JOBS)
    (site.shops.folder / "flows").mkdir(exist_ok=True)
    site.shops.file("flows/tour.toml", TOUR)
    with site.access.editing() as directory:
        directory.groups["managers"] = set()


def start(till, name, on=(0,), kind="job", ref=None, **arguments):
    work = {"kind": kind, "name": name, "on": on if kind == "job" else [], "arguments": arguments}
    return till.post("/api/runs", json=work | {"ref": ref or unique("ref")})


def started(*work, **more):
    return start(*work, **more).raise_for_status().json()[0]["id"]


def ended(till, run):
    wait_for(lambda: till.get(f"/api/runs/{run}").json()["ended_at"], f"run {run} to end")
    return till.get(f"/api/runs/{run}").json()


def schedule(till, name, when=YEARLY, on=(0,), **arguments):
    task = {"name": name, "on": on, "arguments": arguments}
    return till.post("/api/schedules", json={"ref": unique("ref"), "tasks": [task], "when": when})


def scheduled(till, name):
    listed = till.get("/api/schedules").json()["schedules"]
    return next((each for each in listed if each["id"] == name), None)
