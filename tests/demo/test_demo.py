import json
import os
import pty
import re
import signal
from contextlib import suppress

import pytest

from tests.support import run, spawn


@pytest.fixture
def elsewhere(tmp_path):
    """An empty working folder and temporary folder, which the demo must leave empty."""
    yield {"cwd": tmp_path, "env": {"TMPDIR": str(tmp_path), "TERM": "xterm", "COLUMNS": "80"}}
    assert not list(tmp_path.iterdir())


def test_the_story_is_what_the_stores_answered(elsewhere):
    lines = run("tiendas", "demo", "--json", **elsewhere).lines
    told = [
        (line["order"], line["status"], line["stores"], line["skipped"], "replayed" in line)
        for line in lines
        if line["step"] == "order"
    ]
    assert told == [
        ("W1", "confirmed", [0], [], False),
        ("W2", "confirmed", [2], [], False),
        ("W3", "out_of_stock", [], [], False),
        ("W4", "confirmed", [3], [2], False),
        ("W5", "unavailable", [], [2], False),
        ("W4", "confirmed", [3], [], True),
        ("W5", "confirmed", [2], [], False),
        ("W6", "confirmed", [3], [], False),
    ]
    assert [line["holder"] for line in lines if line["step"] == "restored"] == [0]
    *_, units, audit = lines
    assert units["opening"] - units["online"] - 2 == units["left"] > 0
    assert (audit["step"], audit["ok"]) == ("audit", True)


def test_without_a_terminal_it_is_plain_text_in_any_encoding(elsewhere):
    elsewhere["env"]["PYTHONIOENCODING"] = "ascii"
    shown = run("tiendas", "demo", **elsewhere).stdout
    assert "\x1b" not in shown and "\\u" not in shown
    assert "2 Sur cut" in shown and "audit ok" in shown.splitlines()[-1]


def test_in_a_terminal_the_ring_is_redrawn_as_it_runs(elsewhere):
    ours, theirs = pty.openpty()
    shown = b""
    with spawn("tiendas", "demo", stdout=theirs, **elsewhere) as demo:
        os.close(theirs)
        with suppress(OSError), open(ours, "rb", 0) as screen:  # Linux ends a terminal with EIO
            while more := screen.read(2**16):
                shown += more
    text = re.sub(r"\x1b\[[0-9;?]*[a-zA-Z]", "", shown.decode())
    assert demo.returncode == 0 and "audit ok" in text.splitlines()[-1]
    assert text.count("2 Sur cut") > 3 and text.count("2 Sur up") > 3
    assert max(map(len, text.splitlines())) <= 80


@pytest.mark.parametrize(
    ("send", "how"), [(os.killpg, signal.SIGINT), (os.kill, signal.SIGTERM)], ids=["Ctrl-C", "TERM"]
)
def test_stopping_it_leaves_no_process_and_no_file(elsewhere, send, how):
    with spawn("tiendas", "demo", "--json", start_new_session=True, **elsewhere) as demo:
        assert json.loads(demo.stdout.readline())["order"] == "W1"
        send(demo.pid, how)
        _, said = demo.communicate()
    assert (demo.returncode, said) == (130, "")
    with pytest.raises(ProcessLookupError):
        os.killpg(demo.pid, signal.SIGKILL)
