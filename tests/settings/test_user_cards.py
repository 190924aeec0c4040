"""Users on two sides of a cut."""

import shutil

import pytest

from tiendas.settings.user_cards import user_clashes
from tiendas.settings.users_file import UsersFile


@pytest.fixture
def files(tmp_path):
    for name in "ab":
        (tmp_path / name).mkdir()
    a, b = UsersFile(tmp_path / "a"), UsersFile(tmp_path / "b")
    with a.editing() as directory:
        directory.groups["floor"] = {"counter"}
        ana = directory.add_user("ana")
        ana.password, ana.grants, ana.tokens = "old", {"view"}, {"till": "digest"}
    meet(a, b)
    return a, b


def meet(a, b):
    a.keep_in_step(b.keep_in_step(a.cards().values()))
    assert a.read() == b.read()
    return a.read()


def test_what_is_taken_away_stays_so_whatever_else_is_edited(files):
    a, b = files
    with a.editing() as directory:
        directory.users["ana"].tokens.clear()
        directory.remove_group("floor")
    with b.editing() as directory:
        directory.users["ana"].password = "new"
        directory.join("ana", "floor")
    directory = meet(a, b)
    assert (directory.users["ana"].password, directory.users["ana"].tokens) == ("new", {})
    with a.editing() as directory:
        directory.groups["floor"] = {"admin"}
    assert meet(a, b).grants_of("ana") == {"view"}


def test_a_removed_user_stays_removed_and_a_namesake_inherits_nothing(files, tmp_path):
    a, b = files
    shutil.copy(a.path, tmp_path / "old")
    with a.editing() as directory:
        directory.remove_user("ana")
    for grant in ("admin", "counter", "jobs"):
        with b.editing() as directory:
            directory.users["ana"].grants.add(grant)
    assert meet(a, b).users == {}
    shutil.copy(tmp_path / "old", a.path)
    assert meet(a, b).users == {}
    with b.editing() as directory:
        directory.add_user("ana")
    assert meet(a, b).grants_of("ana") == set() and user_clashes(a.cards()) == []


def test_clashes_resolve_alike_and_are_named_until_they_are_mended(files):
    a, b = files
    for file, grant, on_slack in ((a, "admin", "ana"), (b, "view", "cy")):
        with file.editing() as directory:
            directory.add_user("bo").grants.add(grant)
            if on_slack not in directory.users:
                directory.add_user(on_slack)
            directory.set_slack_id(on_slack, "U012AB3CD")
    directory = meet(a, b)
    assert len(directory.grants_of("bo")) == 1 and directory.users["cy"].slack_id == ""
    twice, slack = user_clashes(a.cards())
    assert "user bo was made twice" in twice and "user ana and user cy" in slack
    with b.editing() as directory:
        directory.users["bo"].grants.add("counter")
        directory.set_slack_id("ana", "")
    assert meet(a, b).owner_of_slack_id("U012AB3CD") == "cy" and user_clashes(a.cards()) == []


def test_there_is_always_an_administrator_who_can_log_in(files):
    file = files[0]
    with file.editing() as directory:
        directory.add_user("admin").grants.add("admin")
    name, _ = file.make_first_administrator()
    assert name == "admin2" and file.make_first_administrator() is None
