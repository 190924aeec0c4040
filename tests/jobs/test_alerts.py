"""Schedules and watchers on real stores, with a webhook, Slack and mail server on loopback."""

import base64
import hmac
import json
import re
import shutil
import threading
from collections import defaultdict
from email import message_from_bytes, policy
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import apprise
import pytest
from aiosmtpd.controller import Controller

from tests.guides import follow, tiendas
from tests.support import ROOT, Shops, free_port, wait_for
from tests.webhook_receiver import receiving
from tiendas.jobs import Flow, Jobs, RunOptions, Timetable
from tiendas.jobs.notify.sender import SLACK_PATHS
from tiendas.store.schedule_probe import ScheduleProbe

TEXT = "<b>5 & 6</b> <!channel> {{ 7*7 }}\r\nBcc: other@localhost"
JOB = "from tiendas.jobs import job\n\n\n@job\ndef fail(text: str):\n    raise ValueError(text)\n"


class Hook(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        name, server = self.path.split("/")[1], self.server
        if name == "hung":
            server.revived.wait()
        is_down = name == "down" and not server.revived.is_set()
        if not is_down:
            server.got[name].append(body | {"token": self.headers["Token"]})
        self.send_response(503 if is_down else 200)
        self.end_headers()
        self.wfile.write(b"ok")

    def log_message(self, *_):
        pass


@pytest.fixture
def hooks():
    with ThreadingHTTPServer(("127.0.0.1", 0), Hook) as server:
        server.got, server.revived = defaultdict(list), threading.Event()
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.05]).start()
        yield server
        server.revived.set()
        server.shutdown()


class Postbox(list):
    async def handle_DATA(self, server, session, envelope):
        self.append((envelope.rcpt_tos, message_from_bytes(envelope.content, policy=policy.SMTP)))
        return "250 OK"


@pytest.fixture
def postbox():
    box, port = Postbox(), free_port()
    box.url = f"mailto://127.0.0.1:{port}?from=shop@example.com&to=office@example.com"
    server = Controller(box, "127.0.0.1", port, server_hostname="localhost", ready_timeout=30)
    server.start()
    yield box
    server.stop()


@pytest.fixture(scope="module")
def shops(tmp_path_factory):
    with Shops(tmp_path_factory.mktemp("alerts") / "config", 2) as shops:
        shops.write_stock(0, {"A": 6})
        shutil.copytree(ROOT / "config/flows", shops.folder / "flows")
        (shops.folder / "jobs").mkdir()
        shops.file("jobs/fail.py", JOB)
        shops.start()
        yield shops


def watch(shops, **watchers):
    lines = [
        f"watchers.{name}.{key} = {json.dumps(value)}"
        for name, settings in watchers.items()
        for key, value in settings.items()
    ]
    shops.file("new.toml", "\n".join(lines)).rename(shops.folder / "watchers.toml")
    return list(watchers)


def fail(jobs, watchers):
    options = RunOptions(watchers=watchers)
    (run,) = jobs.submit(Flow.of_job("fail", on=0), {"text": TEXT}, options)
    assert jobs.wait(run.id).status == "failed"
    return run.id


def test_a_flow_files_schedule_needs_no_command_and_wakes_only_its_home(tmp_path):
    with Shops(tmp_path / "config", 1) as shops:
        shutil.copytree(ROOT / "config/flows", shops.folder / "flows")
        assert [ScheduleProbe(shops.config, each).exists() for each in (0, 1)] == [True, False]
        backups = shops.folder / "flows/backups.toml"
        text = backups.read_text().replace("retries = 2", "")  # a failure is to show its reason
        backups.unlink()
        assert not ScheduleProbe(shops.config, 0).exists()
        shops.start()
        backups.write_text(text.replace("30 2 * * *", "* * * * * *"))
        # A question would wake the jobs too, so none is asked until a worker has been started.
        wait_for((shops.folder / "data/work0").exists, "a turn")
        with Jobs(shops.folder) as jobs:
            assert jobs.wait("0-1").run.message == ""
        assert list(shops.folder.glob("backups/*.db"))


@pytest.mark.parametrize(
    ("text", "homes"),
    [
        ('\ufeff"home" = 0x1\r\n[schedule]\r\ncron = "@daily"', [1]),
        ('home = "each"\nschedule.cron = "@daily"', [0, 1]),
        ('arrange = [\n"a & b"]\nparams.x = [\n[1]]\nhome = 1\nschedule.cron = "@daily"', [1]),
        ('[params]\nschedule = "late"', []),
        ('schedule.cron = "@daily', [0, 1]),
    ],
)
def test_a_schedule_wakes_its_home_however_it_is_written(tmp_path, text, homes):
    with Shops(tmp_path / "config", 2) as shops:
        (shops.folder / "flows").mkdir()
        (shops.folder / "flows/f.toml").write_bytes(text.encode())
        assert [each for each in (0, 1) if ScheduleProbe(shops.config, each).exists()] == homes


def test_the_sample_schedules_backups_and_moves_no_stock(shops):
    rows = [it for it in tiendas(shops, "schedule list").lines if it["from_file"]]
    assert (rows[0]["name"], rows[0]["when"]) == ("backups", {"cron": "30 2 * * *"})
    assert "nightly" not in [it["name"] for it in rows]


def test_a_turn_outlives_a_kill(shops):
    added = tiendas(shops, "schedule add stock.check --on 1 --home 0 --in 2s below=3").line
    shops.kill(0)
    shops.start()
    with Jobs(shops.folder) as jobs:
        (run,) = wait_for(lambda: Timetable(jobs).get(added["schedule"]).runs)
        assert jobs.wait(run).outputs("stock.check") == {1: {"below": 3, "low": 0, "shortages": []}}
    for line, status, fault in (
        ("add stock.check --in 1h --cron '* * * * *'", 2, "one of --at"),
        ("add stock.check --in 1h belw=3", 2, "no parameter 'belw'"),
        (f"edit {added['schedule']} --revision 7 below=4", 1, "changed meanwhile"),
    ):
        assert fault in tiendas(shops, f"schedule {line}", status=status).stderr
    edited = tiendas(shops, f"schedule edit {added['schedule']} --in 9h --on 0 below=4").line
    assert (edited["state"], edited["arguments"]) == ("active", [{"below": "4"}])


def test_text_stays_text_in_every_destination(shops, hooks, postbox):
    title = "{{ text }}"
    names = watch(
        shops,
        hook={"to": f"{hooks.url}/hook", "headers.Token": "t", "template": "{{ run }}: {{ text }}"},
        slack={"to": "slack://T1/B2/c3", "server": hooks.url, "title": title},
        mail={"to": postbox.url, "title": title, "html": True, "template": "<p>{{ text }}</p>"},
        plain={"to": postbox.url},
    )
    with Jobs(shops.folder) as jobs:
        run = fail(jobs, names)
    (hook,) = wait_for(lambda: hooks.got["hook"], "the webhook")
    assert hook["text"].startswith(run) and "{{ 7*7 }}" in hook["text"]
    assert (hook["event"]["status"], hook["token"]) == ("failed", "t")
    (slack,) = wait_for(lambda: hooks.got["services"], "Slack")
    for part in ("title", "text"):
        assert "&lt;b&gt;5 &amp; 6&lt;/b&gt; &lt;!channel&gt;" in slack["attachments"][0][part]
    assert slack["mrkdwn"] is False
    wait_for(lambda: len(postbox) == 2, "the mail")
    for recipients, mail in postbox:
        assert (recipients, mail["Bcc"]) == (["office@example.com"], None)
        page = mail.get_body(["html"])
        assert "<b>" not in page.get_content() if page else "<b>5 & 6</b>" in mail.get_content()
    (own,) = [mail for _, mail in postbox if "<b>5 & 6</b>" in mail["Subject"]]
    assert re.search("<p>.*&lt;b&gt;5 &amp; 6", own.get_body(["html"]).get_content())


def test_a_webhook_is_signed_and_keeps_the_password_of_its_url(shops):
    own_key = bytes(range(32))
    with receiving() as usual, receiving() as own, Jobs(shops.folder) as jobs:
        urls = [each.url.replace("://", "://ana:p%40ss@") for each in (usual, own)]
        secret = f"whsec_{base64.b64encode(own_key).decode()}"
        names = watch(
            shops,
            usual={"to": urls[0]},
            own={"to": urls[1], "secret": secret, "headers.Authorization": "Bearer t"},
        )
        fail(jobs, names)
        wait_for(lambda: usual.posts and own.posts, "both posts")
    usual_key = base64.b64decode((shops.folder / "watchers.key").read_text())
    basic = f"Basic {base64.b64encode(b'ana:p@ss').decode()}"
    for receiver, key, authorization in (usual, usual_key, basic), (own, own_key, "Bearer t"):
        _, path, headers, body = receiver.posts[0]
        signed = f"{headers['webhook-id']}.{headers['webhook-timestamp']}.".encode() + body
        signature = base64.b64encode(hmac.digest(key, signed, "sha256")).decode()
        assert headers["webhook-signature"] == f"v1,{signature}"
        assert headers["webhook-id"] == json.loads(body)["id"]
        assert (path, headers.get_all("authorization")) == ("/hook?key=hush", [authorization])


def test_a_relay_replaces_every_address_that_apprise_has_for_slack():
    slack = type(apprise.Apprise.instantiate("slack://T1/B2/c3"))
    posts_to = re.compile(r"https://(hooks\.slack[\w-]*\.com|slack\.com/api)/")
    addresses = {name for name, value in vars(slack).items() if posts_to.match(str(value))}
    assert addresses == set(SLACK_PATHS)


def test_a_bad_template_costs_only_its_wording(shops, hooks):
    faults = {
        "{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}": "1 s",
        "{{ text | center(500000000) | length }}": "too much memory",
        "{{ text * 1000 }}": "10,000 characters",
        "{{ text.__class__ }}": "unsafe",
        "{{ txet": "unexpected end",
    }
    watchers = {f"w{n}": {"to": f"{hooks.url}/w{n}", "template": it} for n, it in enumerate(faults)}
    with Jobs(shops.folder) as jobs:
        run = fail(jobs, watch(shops, **watchers))
    wait_for(lambda: len(hooks.got) == len(faults), "every alert")
    for name, fault in zip(watchers, faults.values(), strict=True):
        (alert,) = hooks.got[name]
        assert f"(run {run}) ended as failed" in alert["text"] and fault in alert["text"]


def test_a_dead_destination_delays_nothing_and_catches_up(shops, hooks):
    names = watch(shops, **{it: {"to": f"{hooks.url}/{it}"} for it in ("down", "hung", "well")})

    def runs_told(name):
        return list(dict.fromkeys(each["event"]["run"] for each in hooks.got[name]))

    with Jobs(shops.folder) as jobs:
        runs = [fail(jobs, names) for _ in range(3)]
        wait_for(lambda: runs_told("well") == runs, "the sound one")
        wait_for(lambda: "503" in jobs.watchers([0])[0][0].problem, "the complaint")
        assert not hooks.got["down"] and not hooks.got["hung"]
    shops.kill(0)
    hooks.revived.set()
    shops.start()
    wait_for(lambda: runs_told("down") == runs_told("hung") == runs, "the others")


def test_the_guides_examples_run_and_stock_events_reach_the_log(shops, monkeypatch):
    monkeypatch.chdir(shops.folder.parent)
    follow("schedules.md", shops)

    def wait_for_line(store, words):
        log = shops.folder / f"data/watchers{store}.log"
        wait_for(lambda: log.exists() and re.search(words, log.read_text()), words)

    with Jobs(shops.folder) as jobs:
        assert "opening" in [each.name for each in Timetable(jobs).of([0])[0]]
        fail(jobs, [])
    tiendas(shops, "sell --id 0 A=2")
    shops.run("asesino", "--id", 1, "-k")
    wait_for_line(0, r"office: fail failed at \d\d:\d\d")
    wait_for_line(0, "diary: Stock is low in store 0: product A: 4 left")
    wait_for_line(1, r"diary: stock.check \(run 1-\d\) ended as ok")
    wait_for_line(1, "diary: Store 1 is cut")
    shops.run("asesino", "--id", 1)
    wait_for_line(1, "diary: Store 1 is restored")


def test_stock_low_names_only_what_is_restocked_by_its_present_id(open_shops):
    shops = open_shops({"OLD": 6, "ENDED": 6, "GIFT": 6, "HAT-S": 6, "HAT": 50}, start=False)
    shops.file(
        "watchers.toml", 'low_below = 5\n[watchers.diary]\nto = "log"\nevents = ["stock_low"]\n'
    )
    shops.start()
    for edit in (
        "OLD --rename NEW",
        "ENDED --discontinue",
        "GIFT --untracked",
        "HAT-S --parent HAT",
    ):
        tiendas(shops, f"product {edit}")
    tiendas(shops, "write-off --id 0 ENDED=5 GIFT=5 HAT-S=5 OLD=5")
    log = shops.folder / "data/watchers0.log"
    wait_for(lambda: log.exists() and log.read_text().endswith("\n"), "an alert")
    assert re.findall(r"product (\S+): (\d+) left", log.read_text()) == [("NEW", "1")]
