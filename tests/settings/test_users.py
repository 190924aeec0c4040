import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from tiendas.model.errors import BadInput, StorageError
from tiendas.settings.credentials import hash_password, password_matches
from tiendas.settings.grants import parse_grant
from tiendas.settings.users import Directory, User, clean_name
from tiendas.settings.users_file import UsersFile
from tiendas.web import sessions
from tiendas.web.sessions import Guesses, Sessions


def test_grants_come_from_the_user_and_from_groups():
    users = {"clerk": User(grants={"counter:1"}, groups={"office"}), "boss": User(grants={"admin"})}
    directory = Directory(users=users, groups={"office": {"stockroom"}})
    assert directory.may("clerk", "counter", 1)
    assert directory.may("clerk", "stockroom", 7)
    assert directory.may("boss", "counter", 7)
    for refused in [("clerk", "counter", 10), ("clerk", "counter"), ("stranger", "view")]:
        assert not directory.may(*refused)
    directory.remove_group("office")
    directory.groups["office"] = {"stockroom"}
    assert not directory.may("clerk", "stockroom", 7)


def test_a_slack_id_names_one_user():
    directory = Directory(users={"one": User(), "two": User()})
    directory.set_slack_id("one", "U012AB3CD")
    assert directory.owner_of_slack_id("U012AB3CD") == "one"
    assert directory.owner_of_slack_id("") is None
    with pytest.raises(BadInput, match="belongs to one"):
        directory.set_slack_id("two", "U012AB3CD")


@pytest.mark.parametrize("grant", ["", "countr", "counter:", "counter:7", "counter:-1", "admin:0"])
def test_a_grant_that_would_allow_nothing_is_refused(grant):
    with pytest.raises(BadInput):
        parse_grant(grant, {0, 1})


@pytest.mark.parametrize("name", ["", "a b", "-a", "a\nb", "<b>", "a" * 65])
def test_bad_names(name):
    with pytest.raises(BadInput):
        clean_name(name, "user")


def test_a_password_matches_however_its_accents_are_composed():
    stored = hash_password("contrase\u00f1a larga")
    assert password_matches("contrasen\u0303a larga", stored)
    assert not password_matches("contrasena larga", stored)


def test_editors_at_once_lose_nothing_and_a_failed_edit_changes_nothing(tmp_path):
    def add(name):
        with UsersFile(tmp_path).editing() as directory:
            directory.add_user(name).grants.add("view")
            directory.user(name if name != "late" else "nobody")

    file = UsersFile(tmp_path)
    assert not file.may("user0", "view")
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(add, [f"user{number}" for number in range(16)]))
    with pytest.raises(BadInput):
        add("late")
    assert len(file.read().users) == 16
    assert file.may("user0", "view")
    assert stat.S_IMODE(file.path.stat().st_mode) == 0o600


@pytest.mark.parametrize(
    "content", [b"", b"[]", b'{"version": 2}', b'{"version": 3}', b'{"users": {"\xff": {}}}']
)
def test_a_damaged_file_is_not_taken_for_a_first_start(tmp_path, content):
    file = UsersFile(tmp_path)
    file.path.write_bytes(content)
    with pytest.raises(StorageError, match="is damaged"):
        file.make_first_administrator()


def test_access_needs_no_web_library():
    code = "import sys, tiendas.settings.users_file, tiendas.web.sessions; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert {"litestar", "jinja2", "uvicorn"}.isdisjoint(loaded)


def test_sessions_end_in_time_and_are_bounded():
    directory, opened = Directory(users={"clerk": User("hash")}), Sessions()
    first, second, *_ = [
        opened.begin("clerk", "hash", 0) for _ in range(sessions.MAX_SESSIONS_A_USER + 1)
    ]
    assert opened.find(first, directory, 0) is None
    assert opened.find(second, directory, sessions.SESSION_S - 1).user == "clerk"
    assert opened.find(second, directory, sessions.SESSION_S) is None


@pytest.mark.parametrize(
    ("guess", "allowed"),
    [
        (lambda n: ("boss", "here"), sessions.GUESSES_AT_A_NAME_FROM_AN_ADDRESS),
        (lambda n: (f"user{n}", "here"), sessions.GUESSES_FROM_AN_ADDRESS),
        (lambda n: (f"user{n}", f"2001:db8::{n}"), sessions.GUESSES_FROM_AN_ADDRESS),
        (lambda n: ("boss", f"place{n}"), sessions.GUESSES_AT_A_NAME),
    ],
)
def test_guesses_run_out_and_come_back(guess, allowed):
    guesses = Guesses()
    for number in range(allowed):
        assert guesses.admit("insider", "here", 0) == 0  # a good login buys no more guesses
        guesses.forgive("insider", "here")
        assert guesses.admit(*guess(number), 0) == 0
    assert guesses.admit(*guess(allowed), 10) == sessions.GUESS_WINDOW_S - 10
    assert guesses.admit("clerk", "elsewhere", 10) == 0
    assert guesses.admit(*guess(allowed), sessions.GUESS_WINDOW_S) == 0
