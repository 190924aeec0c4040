from datetime import datetime, timedelta

from playwright.sync_api import expect

from tests.web.gestures import PHONE, choose, fits, press
from tests.web.office import ended, schedule, scheduled, started

MARKUP = '<img src=x onerror="alert(1)"><b>bold</b>'


def test_the_page_needs_a_login_and_a_grant(office, visit):
    assert visit("/jobs").url.endswith("/login?next=/jobs")
    clerk = visit("/jobs", "counter")
    expect(clerk.locator("main")).to_contain_text("lacks the grant jobs")
    expect(clerk.get_by_role("link", name="Jobs")).to_have_count(0)
    expect(visit("/jobs", "runs").locator("#tabs a")).to_have_text(["Runs"])


def test_the_form_opens_step_by_step_and_markup_stays_text(office, visit):
    page = visit("/jobs", "jobs:1", viewport=PHONE)
    expect(page.get_by_role("button", name="Run now")).to_be_disabled()
    choose(page, "general", "Prints a text")
    expect(page.locator("#offers")).not_to_contain_text("payroll")
    expect(page.locator("#places input")).to_have_count(1)
    expect(page.locator("#values")).to_contain_text("Any <b>text</b>.")
    expect(page.locator("[data-param=loud]")).to_be_disabled()
    page.locator("[data-param=text]").fill(MARKUP)
    assert fits(page)
    page.get_by_role("button", name="Run now").click()
    expect(page.locator("#run h2")).to_have_text("say ok")
    expect(page.locator("#log")).to_contain_text(MARKUP)
    expect(page.locator("#run .about")).to_contain_text(MARKUP)
    expect(page.locator("main img, main b")).to_have_count(0)
    assert fits(page)


def test_a_flow_is_drawn_live_and_cancelled(office, visit):
    page = visit("/jobs", "jobs")
    choose(page, "flows")
    page.get_by_role("button", name="Run now").click()
    expect(page.locator("[data-step=pack] progress")).to_have_attribute("value", "0.5")
    expect(page.locator("[data-step=excuse] .pill")).to_have_text("skipped")
    expect(page.locator("#graph path")).to_have_count(3)
    expect(page.locator("#log .said", has_text="hello")).to_have_count(2)
    page.on("dialog", lambda dialog: dialog.accept())
    page.get_by_role("button", name="Cancel run").click()
    expect(page.locator("#runs li .pill")).to_have_text(["cancelled"])
    expect(page.locator("#run .remarks")).to_have_text(f"cancelled by {page.user}")


def test_a_write_after_losing_the_grant_is_refused(office, visit):
    page = visit("/jobs", "jobs:0", "runs")
    choose(page, "general", "ship")
    with office.access.editing() as directory:
        directory.users[page.user].grants = {"runs"}
    page.get_by_role("button", name="Run now").click()
    expect(page.locator("#new .outcome")).to_contain_text("needs jobs")
    assert page.user not in office.admin.get("/api/runs").text


def test_a_schedule_is_added_skipped_paused_and_removed(office, visit):
    page = visit(
        "/jobs", "jobs:0", "schedules", "@managers", timezone_id="Asia/Tokyo", viewport=PHONE
    )
    choose(page, "general", "ship", "Once, later")
    page.get_by_label("Time", exact=True).fill("2090-03-01T21:30")
    page.get_by_role("button", name="Add schedule").click()
    row = page.locator("#schedules li", has_text=page.user)
    expect(row).to_contain_text("9:30")
    made = scheduled(office.admin, row.get_attribute("data-schedule"))
    assert made["next_at"] == "2090-03-01T12:30:00Z"
    for button, then in (("Skip", "Skips 1 turn"), ("Pause", "paused"), ("Resume", "active")):
        row.get_by_role("button", name=button).click()
        expect(row).to_contain_text(then)
    row.get_by_role("button", name="Undo").click()
    expect(row).not_to_contain_text("Skips")
    assert fits(page)
    page.on("dialog", lambda dialog: dialog.accept())
    row.get_by_role("button", name="Remove").click()
    expect(row).to_have_count(0)


def test_an_edit_of_a_stale_revision_is_refused(office, visit):
    name = schedule(office.admin, "say", text=MARKUP).json()[0]["id"]
    page = visit("/jobs#schedules", "admin")
    row, dialog = page.locator(f"[data-schedule={name}]"), page.locator("#edit")
    row.get_by_role("button", name="Edit").click()
    expect(dialog.locator("[data-param=text]")).to_have_value(MARKUP)
    office.admin.post(f"/api/schedules/{name}/pause").raise_for_status()
    dialog.get_by_role("button", name="Save").click()
    expect(dialog).to_contain_text("has been changed meanwhile")
    dialog.get_by_role("button", name="Close").click()
    expect(row).to_contain_text("paused")
    row.get_by_role("button", name="Edit").click()
    dialog.locator("[data-when=cron]").fill("5 4 29 2 *")
    dialog.locator("[data-param=text]").fill("new")
    dialog.get_by_role("button", name="Save").click()
    expect(row).to_contain_text("5 4 29 2 *")
    expect(row).to_contain_text("text=new")
    office.admin.post(f"/api/schedules/{name}/remove").raise_for_status()


def test_results_are_tables_with_names_and_files_come_from_any_store(office, visit):
    office.product(1, store=2, name="Pimentón")
    run = ended(office.admin, started(office.admin, "stock.check", on=[2], below=2))["id"]
    page = visit(f"/jobs#runs/{run}", "runs", viewport=PHONE)
    expect(page.locator("#results tr", has_text="Pimentón")).to_contain_text("1")
    assert fits(page)
    run = ended(office.admin, started(office.admin, "export", on=[0, 2]))["id"]
    page.goto(f"/jobs#runs/{run}")
    with page.expect_download() as download:
        page.locator(".result", has_text="Sur").get_by_role("link", name="Download").click()
    assert "Pimentón" in download.value.path().read_text("utf-8-sig")
    asked = {"store": 2, "name": "../admin.key"}
    assert office.admin.get(f"/api/runs/{run}/file", params=asked).status_code == 422
    assert office.till("jobs").get(f"/api/runs/{run}/file", params=asked).status_code == 403


def test_a_run_says_why_it_waits_and_that_its_cancel_has_not_arrived(office, visit):
    running = started(office.admin, "linger", on=[0, 1])
    page = visit(f"/jobs#runs/{running}", "admin")
    page.on("dialog", lambda dialog: dialog.accept())
    expect(page.locator("#graph progress")).to_have_count(2)
    with office.cut(1):
        press(page, "Cancel run")
        expect(page.locator("#run h2")).to_have_text("linger cancelling")
        expect(page.locator("#run .remarks")).to_contain_text("has not reached Norte")
        page.set_viewport_size(PHONE)
        word = page.locator("#graph li", has_text="Norte").locator(".word")
        assert word.bounding_box()["height"] < 30  # one line, however long its reason is
        waiting = started(office.admin, "ship", on=[0, 1])
        page.goto(f"/jobs#runs/{waiting}")
        expect(page.locator("#graph li", has_text="Norte").locator("small")).to_be_visible()
    page.goto(f"/jobs#runs/{running}")
    expect(page.locator("#run h2")).to_have_text("linger cancelled")


def test_a_repeat_needs_no_cron_and_next_is_the_turn_that_will_run(office, visit):
    page = visit("/jobs", "jobs:0", "schedules", timezone_id="UTC")
    choose(page, "general", "ship", "Repeatedly")
    page.locator("#timing select").select_option(label="Every Monday")
    page.get_by_label("At", exact=True).fill("07:30")
    press(page, "Add schedule")
    row = page.locator("#schedules li", has_text=page.user)
    expect(row).to_contain_text("Every Monday at 07:30")
    made = scheduled(office.admin, row.get_attribute("data-schedule"))
    assert made["when"]["cron"] == "30 7 * * 1"
    press(row, "Skip")
    later = datetime.fromisoformat(made["next_at"]) + timedelta(weeks=1)
    expect(row).to_contain_text(f"Next: {later:%b} {later.day},")
    office.admin.post(f"/api/schedules/{made['id']}/remove").raise_for_status()


def test_a_schedule_whose_runs_fail_is_not_green(office, visit):
    name = schedule(office.admin, "fail", {"cron": "* * * * * *"}).json()[0]["id"]
    row = visit("/jobs#schedules", "admin").locator(f"[data-schedule={name}]")
    try:
        expect(row.locator(".pill")).to_have_text("failing")
        expect(row.locator(".bad")).to_contain_text("failed")
    finally:
        office.admin.post(f"/api/schedules/{name}/remove").raise_for_status()
