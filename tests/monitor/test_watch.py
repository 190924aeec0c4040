import json
import os
import pty
import signal

import pytest
from rich.console import Console

from tiendas.cli.watch import screen
from tiendas.monitor.sampler import Vitals
from tiendas.operator.side_doors import stamp
from tiendas.protocol.commands import Cut, Switched
from tiendas.settings.network import Store


def cut(shops):
    with shops.operator() as chain:
        chain.write(0, Cut(), stamp(), Switched)


def test_a_pipe_gets_a_line_for_each_change(open_shops):
    shops = open_shops({})
    with shops.spawn("tiendas", "status", "--watch", "--json") as watcher:
        try:
            for state, then in [("up", cut), ("cut", lambda s: s.kill(0)), ("down", id)]:
                line = json.loads(watcher.stdout.readline())
                assert (line["store"], line["state"]) == (0, state)
                then(shops)
        finally:
            watcher.send_signal(signal.SIGINT)
        assert (watcher.wait(), watcher.stderr.read()) == (0, "")


def test_a_terminal_gets_a_live_screen_and_gets_itself_back(open_shops):
    shops, (ours, theirs) = open_shops({}), pty.openpty()

    def read_until(text):
        seen = b""
        while text.encode() not in seen:
            seen += os.read(ours, 4096)

    terminal = {"TERM": "xterm", "COLUMNS": "120", "LINES": "30", "PYTHONUTF8": "1"}
    with shops.spawn("tiendas", "status", "--watch", stdout=theirs, env=terminal) as watcher:
        os.close(theirs)
        try:
            read_until("● 0")
            cut(shops)
            read_until("◌ 0")
        finally:
            watcher.send_signal(signal.SIGINT)
        read_until("\x1b[?1049l")
    os.close(ours)


@pytest.mark.parametrize("count", [1, 4, 12, 50])
@pytest.mark.parametrize("size", [(80, 24), (140, 40)])
def test_the_screen_fits_and_shows_every_store(count, size):
    stores = [Vitals(Store(n, "", "[red]Centro"), None, 0, {}) for n in range(count)]
    console = Console(width=size[0], height=size[1], record=True)
    console.print(screen(stores, *size))
    text = console.export_text()
    assert len(text.splitlines()) <= size[1]
    assert text.count("✕") == count
    assert "[red]Centro" in text
