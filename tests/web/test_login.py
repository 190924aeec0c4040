import asyncio
import re
import threading

import httpx
import pytest

from tests.web.harness import PASSWORD, Site, csrf_in, quick_hash, unique
from tiendas.web import login
from tiendas.web.app import make_app
from tiendas.web.console import Console
from tiendas.web.sessions import GUESSES_AT_A_NAME_FROM_AN_ADDRESS


def operations(site):
    paths = site.client().get("/api/openapi.json").json()["paths"]
    found = [(method, path.replace("{store}", "0")) for path in paths for method in paths[path]]
    assert len(found) > 12
    return found


def test_the_first_start_shows_a_password_once_and_never_logs_it(open_shops):
    shops = open_shops({}, start=False)
    with Site(shops) as site:
        password = re.search(r"shown only now\): (\S+)", site.errors)[1]
        assert site.session("admin", password).get("/api/me").json()["grants"] == ["admin"]
        assert site.logged("login")[0]["user"] == "admin"
    assert password not in site.access.path.read_text() + (shops.folder / "web.log").read_text()
    assert site.access.make_first_administrator() is None


@pytest.mark.parametrize("headers", [{}, {"Authorization": "Bearer tnd_wrong"}])
def test_nothing_is_served_without_a_login(site, headers):
    stranger = site.client(headers=headers)
    for method, path in [*operations(site), ("get", "/metrics")]:
        assert stranger.request(method, path).status_code == 401, path
    for path in ("/", "/counter", "/chain"):
        assert stranger.get(path).headers["Location"].startswith("/login")


def test_every_write_needs_the_sessions_own_csrf_token(site):
    browser, other = site.session(site.user("admin")), site.session(site.user("admin"))
    own, foreign = csrf_in(browser.get("/chain")), csrf_in(other.get("/chain"))
    forgeries = {}, {"X-CSRF-Token": foreign}, {"X-CSRF-Token": own, "Sec-Fetch-Site": "same-site"}
    for path in [path for method, path in operations(site) if method != "get"]:
        for headers in forgeries:
            assert browser.post(path, headers=headers).status_code == 403, path
    assert browser.post("/logout", data={"csrf": foreign}).status_code == 403
    assert browser.post("/api/stores/0/restore", headers={"X-CSRF-Token": own}).status_code == 200


def test_a_login_needs_the_forms_token(site):
    form = {"user": site.user("view"), "password": PASSWORD}
    assert site.client().post("/login", data=form).status_code == 403
    form["csrf"] = csrf_in(site.client().get("/login"))
    assert site.client().post("/login", data=form).status_code == 403


def test_a_login_from_another_port_is_refused_even_with_a_planted_cookie(site):
    browser = site.client()
    form = {"user": site.user("view"), "password": PASSWORD, "csrf": csrf_in(browser.get("/login"))}
    for origin, status in (("http://127.0.0.1:1", 403), ("null", 403), (site.url, 303)):
        assert browser.post("/login", data=form, headers={"Origin": origin}).status_code == status


def test_logins_do_not_queue_without_end(site, monkeypatch):
    monkeypatch.setattr(login, "MAX_LOGINS_WAITING", 1)
    checks, statuses = threading.Semaphore(0), []
    monkeypatch.setattr(login, "password_matches", lambda *_: not checks.acquire(timeout=60))
    transport = httpx.ASGITransport(make_app(Console(site.shops.config)))

    async def log_in():
        browser = httpx.AsyncClient(transport=transport, base_url="http://console")
        form = {"user": "a", "password": "b", "csrf": csrf_in(await browser.get("/login"))}
        for answer in asyncio.as_completed([browser.post("/login", data=form) for _ in "12"]):
            statuses.append((await answer).status_code)
            checks.release()
        statuses.append((await browser.post("/login", data=form)).status_code)

    asyncio.run(log_in())
    assert statuses == [429, 401, 401]


def test_a_copied_cookie_dies_with_the_logout(site):
    browser = site.session(site.user("view"))
    assert "HttpOnly" in browser.answer.headers["Set-Cookie"]
    copy = site.client(cookies=dict(browser.cookies))
    assert copy.get("/api/me").status_code == 200
    browser.post("/logout", data={"csrf": csrf_in(browser.get("/chain"))})
    assert copy.get("/api/me").status_code == 401


@pytest.mark.parametrize("change", ["password", "remove"])
def test_a_session_ends_with_its_user_or_password(site, change):
    user = site.user("view")
    browser = site.session(user)
    assert browser.get("/api/me").status_code == 200
    site.shops.run("tiendas", "user", change, user)
    assert browser.get("/api/me").status_code == 401


def test_grants_and_tokens_change_at_once(site):
    till = site.till("view")
    assert till.get("/api/ring").status_code == 200
    with site.access.editing() as directory:
        directory.users[till.user].grants.clear()
    assert till.get("/api/ring").status_code == 403
    with site.access.editing() as directory:
        directory.users[till.user].tokens.clear()
    assert till.get("/api/me").status_code == 401


def test_guessing_is_stopped_even_when_it_then_guesses_right(site):
    user = site.user("view")
    for _ in range(GUESSES_AT_A_NAME_FROM_AN_ADDRESS):
        assert site.session(user, "a wrong guess").answer.status_code == 401
    answer = site.session(user.upper()).answer
    assert answer.status_code == 429
    assert 0 < int(answer.headers["Retry-After"]) <= 300
    assert site.session(site.user("view")).answer.status_code == 303


def test_a_failed_login_tells_nothing_and_echoes_only_text(site):
    answer = site.session('"><script>x', "whatever it is").answer
    assert "Wrong user or password." in answer.text
    assert "<script>x" not in answer.text
    assert site.logged("login_failed")[-1]["user"] is None


def test_a_user_with_no_password_cannot_log_in(site):
    name = unique("till")
    with site.access.editing() as directory:
        directory.add_user(name)
    assert site.session(name, "").answer.status_code == 401
    with site.access.editing() as directory:
        directory.users[name].password = quick_hash()
    assert "no grant that opens a page" in site.session(name).get("/").text


def test_a_damaged_access_file_lets_nobody_in(site):
    browser, sound = site.session(site.user("admin")), site.access.path.read_bytes()
    site.access.path.write_bytes(sound[:-20])
    try:
        assert site.admin.get("/api/me").status_code == browser.get("/chain").status_code == 500
        assert "access.key is damaged" in site.logged("fault")[-1]["message"]
    finally:
        site.access.path.write_bytes(sound)


@pytest.mark.parametrize("path", ["/login", "/api/me", "/static/dom.js", "/nowhere"])
def test_every_answer_carries_the_policy(site, path):
    policy = site.client().get(path).headers["Content-Security-Policy"]
    assert "default-src 'none'" in policy
    assert "frame-ancestors 'none'" in policy
    assert "unsafe" not in policy


@pytest.mark.parametrize("name", ["missing.js", "a%00", "dom.js/x", "x" * 300], ids=len)
def test_a_static_file_that_is_not_there_is_no_server_error(site, name):
    assert site.client().get(f"/static/{name}").status_code == 404


def test_an_uptime_check_may_send_head(site):
    answer = site.client().head("/login")
    assert (answer.status_code, answer.content) == (200, b"")
