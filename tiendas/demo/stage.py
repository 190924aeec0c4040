"""What the demo's audience sees: the story as it goes, with the ring drawn live below it."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from typing import Any, Self

import msgspec
from rich.console import Group, RenderableType
from rich.live import Live
from rich.padding import Padding
from rich.text import Text

from tiendas.demo.picture import Glance, draw_ring
from tiendas.errors import TiendasError
from tiendas.operator.chain import Chain
from tiendas.output import COLOURS, Output
from tiendas.store.fleet import stop_all, uninterrupted

FRAME_S = 0.1
READING_S = 1.2  # a pause for a person to take in each scene
LAST_PAUSE_S = 11.0  # into the demo; a slow machine has given them time enough
_PACKAGES = {"tiendas": "tiendas", "ecommerce": "ecommerce", "asesino": "killer"}


class Stage:
    def __init__(self, out: Output, chain: Chain, opening: Mapping[int, int]) -> None:
        self._out = out
        self._chain = chain
        self._opening = opening
        self._began = time.monotonic()
        self._is_live = not out.as_json and out.console.is_terminal
        self._is_live &= not out.console.is_dumb_terminal
        self._live = Live(console=out.console, auto_refresh=False, transient=True)

    def __enter__(self) -> Self:
        if self._is_live:
            self._live.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.still()

    def still(self) -> None:
        """Ends the moving picture."""
        self._live.stop()
        self._is_live = False

    def scene(self, title: str) -> None:
        if self._is_live:
            self._redraw()
            if time.monotonic() - self._began < LAST_PAUSE_S:
                time.sleep(READING_S)
        self._print(Group("", Text(title, "bold")))

    def tell(self, step: str, sentence: str, **facts: object) -> None:
        self._out.lines([{"step": step, **facts, "message": sentence}])
        words = Text(sentence)
        for word, colour in COLOURS.items():
            if word not in ("up", "down"):
                words.highlight_regex(rf"\b{word}\b", colour)
        self._print(Padding(words, (0, 0, 0, 2), expand=False))

    def snapshot(self) -> None:
        """Prints the ring as it is now, unless it is on show already."""
        if not self._is_live and not self._out.as_json:
            self._print(self._picture())

    def run(self, command: str, *arguments: str) -> list[dict[str, Any]]:
        """Runs a command as a user would, and returns its JSON lines."""
        self._print(Text(f"  $ {command} {' '.join(arguments)}", "dim"))
        words = [sys.executable, "-P", "-m", _PACKAGES[command], *arguments]
        folder = self._chain.config.folder
        words += ["--json", "--config", str(folder)]
        with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err, ExitStack() as stack:
            with uninterrupted():
                process = subprocess.Popen(words, cwd=folder, stdout=out, stderr=err)
                stack.callback(stop_all, [process])
            while process.poll() is None:
                self._redraw()
                with suppress(subprocess.TimeoutExpired):
                    process.wait(FRAME_S)
            out.seek(0)
            err.seek(0)
            lines: list[dict[str, Any]] = msgspec.json.Decoder().decode_lines(out.read())
            if not lines or process.returncode not in (0, 1):
                raise TiendasError(f"`{command}` failed: {err.read().decode(errors='replace')}")
        return lines

    def on_hand(self, store: int) -> int:
        return sum(row.on_hand for row in self._chain.stock(store))

    def _print(self, what: RenderableType) -> None:
        if not self._out.as_json:
            self._out.console.print(what)

    def _redraw(self) -> None:
        if self._is_live:
            self._live.update(self._picture(), refresh=True)

    def _picture(self) -> RenderableType:
        statuses, glances = self._chain.statuses(), []
        for store in self._chain.config.network.active:
            if store.id not in statuses or not (traffic := statuses[store.id].traffic):
                raise TiendasError(f"{store.title} stopped answering")
            levels = self._opening[store.id], self.on_hand(store.id)
            state = "cut" if traffic.cut else "up"
            glances.append(Glance(f"{store.id} {store.name}", state, *levels, traffic.delegated))
        ring = draw_ring(glances, ascii_only=self._out.console.options.ascii_only)
        return Padding(ring, (1, 0, 0, 2), expand=False)
