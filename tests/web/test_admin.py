"""The administrator's page, in Chromium."""

from playwright.sync_api import expect

from tests.web.gestures import PHONE, fits, outcome, press
from tests.web.harness import unique


def test_a_new_user_gets_a_password_and_rights_at_one_store(site, visit):
    name, page = unique("ana"), visit("/admin", "admin", viewport=PHONE)
    expect(page.locator("#users")).to_contain_text("(you)")
    press(page, "Add user")
    page.locator("#person").get_by_label("Name").fill(name.upper())
    page.get_by_role("checkbox", name="counter:").check()
    press(page, "Save")
    expect(outcome(page)).to_have_text("Choose the stores for counter.")
    page.get_by_role("group", name="Where: counter").get_by_role("checkbox").nth(2).check()
    press(page, "Save")
    password = page.locator("#people .secret").inner_text()
    assert site.session(name, password).get("/api/me").json()["grants"] == ["counter:1"]
    assert password not in str(site.logged("users_changed"))
    assert fits(page)


def test_an_administrator_cannot_lock_themselves_out_and_nobody_else_gets_in(site):
    till = site.till("admin")
    own = next(it for it in till.get("/api/users").json()["users"] if it["name"] == till.user)
    body = {"name": till.user, "revision": own["revision"]}
    for path in ("users", "users/remove"):
        assert till.post(f"/api/{path}", json=body | {"ref": unique("ref")}).status_code == 422
    manager = site.till("view", "jobs", "stockroom")
    assert manager.get("/api/users").status_code == 403
    for path in ("users", "users/remove", "groups", "groups/remove"):
        assert manager.post(f"/api/{path}", json=body | {"ref": "r"}).status_code == 403
    assert manager.post("/api/invitations", json={"ref": "r", "kind": "web"}).status_code == 403
