"""Requests are signed here as Slack signs them, and replies go to a server on loopback."""

import asyncio
import hashlib
import hmac
import json
import re
import time
from urllib.parse import urlencode

import httpx
import pytest

from tests.guides import blocks_in, config_file_in
from tests.support import wait_for
from tests.web.harness import unique
from tests.web.office import ended
from tests.webhook_receiver import receiving
from tiendas.jobs.define.catalogue import read_catalogue
from tiendas.jobs.define.settings import shaped
from tiendas.settings.config import Config
from tiendas.settings.toml import read_toml
from tiendas.web.app import make_app
from tiendas.web.console import Console
from tiendas.web.slack.endpoint import SlackSettings, is_signed

SECRET = "8f742231b10e8888abcd99yyyzzz85a5"  # that of the example in Slack's guide


def signed(body, secret=SECRET, age_s=0):
    at = str(int(time.time()) - age_s)
    digest = hmac.new(secret.encode(), f"v0:{at}:{body}".encode(), hashlib.sha256).hexdigest()
    headers = {"X-Slack-Request-Timestamp": at, "X-Slack-Signature": f"v0={digest}"}
    return {"content": body, "headers": headers}


class Member:
    def __init__(self, site, replies, *grants):
        self.till, self.replies, self._client = site.till(*grants), replies, site.client()
        self.id = "U" + self.till.user.partition("-")[2]
        with site.access.editing() as directory:
            directory.set_slack_id(self.till.user, self.id)

    def body(self, text, **more):
        form = {"team_id": "T1", "user_id": self.id, "text": text, "trigger_id": unique("t")}
        return urlencode(form | {"response_url": self.replies.url} | more)

    def send(self, request):
        return self._client.post("/api/slack", **request)

    def say(self, text):
        """The answer, which on a slow machine is posted afterwards."""
        path = "/" + unique("reply")
        url = self.replies.url.partition("/hook")[0] + path
        self.told = lambda: [json.loads(p[3])["text"] for p in self.replies.posts if p[1] == path]
        answer = self.send(signed(self.body(text, response_url=url))).raise_for_status().json()
        assert (answer["response_type"], answer["mrkdwn"]) == ("ephemeral", False)
        if "still working" not in answer["text"]:
            return answer["text"]
        wait_for(self.told, "the late answer")
        return self.told()[0]

    def runs(self):
        return self.till.get("/api/runs").json()["runs"]


@pytest.fixture
def member(office):
    with receiving() as replies:
        origin = replies.url.partition("/hook")[0]
        settings = f'signing_secret = "{SECRET}"\nteam = "T1"\nreply_to = ["{origin}"]'
        office.shops.file("slack.key", settings)
        yield lambda *grants: Member(office, replies, *grants)
        (office.shops.folder / "slack.key").unlink()


def test_the_example_in_slacks_guide_passes_for_five_minutes():
    body = (
        b"token=xyzz0WbapA4vBCDEFasx0q6G&team_id=T1DC2JH3J&team_domain=testteamnow"
        b"&channel_id=G8PSS9T3V&channel_name=foobar&user_id=U2CERLKJA&user_name=roadrunner"
        b"&command=%2Fwebhook-collect&text=&response_url=https%3A%2F%2Fhooks.slack.com%2Fcommands"
        b"%2FT1DC2JH3J%2F397700885554%2F96rGlfmibIGlgcZRskXaIFfN"
        b"&trigger_id=398738663015.47445629121.803a0bc887a14d10d2c447fce8b6703c"
    )
    headers = {
        "X-Slack-Request-Timestamp": "1531420618",
        "X-Slack-Signature": "v0=a2114d57b48eac39b9ad189dd8316235a7b4a8d21a10bd27519666489c69b503",
    }
    passes = [is_signed(SECRET, headers, body, 1531420618 + s) for s in (-301, 0, 300, 301)]
    assert passes == [False, True, True, False]


def test_it_is_off_until_configured(office):
    assert office.client().post("/api/slack", **signed("text=list", "")).status_code == 404


def test_only_a_fresh_signature_from_our_workspace_is_heard(member):
    admin = member("admin")
    body = admin.body("run ship")
    for request in (
        {"content": body},
        signed(body, "another secret"),
        signed(body, age_s=400),
        signed(body) | {"content": body + "x"},
    ):
        assert admin.send(request).status_code == 401
    assert admin.send(signed(admin.body("run ship", team_id="T2"))).status_code == 403
    stranger = admin.send(signed(admin.body("run ship", user_id="U999999")))
    assert "not a user" in stranger.json()["text"]
    assert admin.till.user not in [run["author"] for run in admin.runs()]


def test_a_replay_starts_nothing_and_an_unlisted_address_gets_nothing(member):
    user = member("jobs")
    with receiving() as unlisted:
        request = signed(user.body("run ship", response_url=unlisted.url))
        user.send(request).raise_for_status()
        assert "received before" in user.send(request).json()["text"]
        wait_for(user.runs, "the run")
        ended(user.till, user.runs()[0]["id"])
        user.say("run ship")
        wait_for(lambda: any(": ok" in each for each in user.told()), "the second run's end")
        assert (len(user.runs()), unlisted.posts) == (2, [])


def test_a_run_is_followed_to_its_end_and_text_stays_text(member):
    user = member("jobs:1")
    assert "say text=… [token=…]: Prints a text." in user.say("list")
    run = re.search(r"1-\d+", user.say("run say --on 1 text=“&lt;!channel&gt; &amp; co”"))[0]
    wait_for(lambda: f"Run {run} of say: ok" in user.told(), "the end of the run")
    assert "| &lt;!channel&gt; &amp; co" in user.say(f"show {run}")
    assert run in user.say("runs")


def test_grants_hold_and_bad_words_are_explained(member):
    user, peer = member("jobs"), member("jobs")
    assert "lacks the grant" in member("counter").say("run ship")
    run = re.search(r"0-\d+", user.say("run tour"))[0]
    for text, why in {
        f"show {run}": "needs runs",
        f"cancel {run}": "needs runs",
        "run payroll": "needs @managers",
        "schedule ship --in 1h": "needs schedules",
        "run ship --on -1": "greater than or equal to 0",
        "run ship --at": "the options are --on",
        'run say text="a': "never closed",
        "show 99-1": "no store 99",
        "dance": "run NAME",
    }.items():
        assert why in peer.say(text)
    user.say(f"cancel {run}")
    assert ended(user.till, run)["status"] == "cancelled"


def test_it_schedules(member):
    user = member("jobs", "schedules", "@managers")
    for when in ('--cron "0 3 29 2 *" --timezone UTC', "--in 9h"):
        name = re.search(r"s0-\d+", user.say(f"schedule ship {when}"))[0]
        assert "skips 1" in user.say(f"skip {name}")
        user.say(f"pause {name}")
        assert f"{name} of ship: paused" in user.say("schedules")
        assert "active" in user.say(f"resume {name}")
        assert "removed" in user.say(f"remove {name}")


def test_a_restarted_and_slow_console_answers_at_once_and_repeats_nothing(member, office):
    user = member("jobs")
    request = signed(user.body("run ship"))
    user.send(request).raise_for_status()
    wait_for(lambda: any(b": ok" in post[3] for post in user.replies.posts), "the run's end")
    user.replies.posts.clear()
    console = Console(Config(office.shops.folder, "admin"))

    async def replay():
        console.job_requests = asyncio.Semaphore(0)  # so the work cannot even begin
        transport = httpx.ASGITransport(make_app(console))
        async with httpx.AsyncClient(transport=transport, base_url=office.url) as client:
            assert "still working" in (await client.post("/api/slack", **request)).json()["text"]
        console.job_requests.release()
        await asyncio.to_thread(wait_for, lambda: user.replies.posts, "the late answer")

    with console.stores.kept_current():
        wait_for(lambda: 0 in console.stores.answering, "the store")
        asyncio.run(replay())
    (run,) = user.runs()
    assert json.loads(user.replies.posts[0][3])["text"] == f"Run {run['id']} of ship: ok"


def test_the_guides_files_load(tmp_path):
    for block in blocks_in("toml", "access.md"):
        if name := config_file_in(block):
            (tmp_path / name).write_text(block)
    assert read_catalogue(tmp_path, 0, [0], None).access.jobs == {"audit": ["@managers"]}
    assert shaped(read_toml(tmp_path / "slack.key"), SlackSettings).reply_to


def test_slacks_unsigned_check_of_the_certificate_gets_an_empty_answer(member):
    answer = member().send({"content": "ssl_check=1&token=x&text=runs"})
    assert (answer.status_code, answer.json()) == (200, {})
