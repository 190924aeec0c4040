"""What the demo's audience sees: the story as it goes, with the ring drawn live below it."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from typing import Any, NamedTuple, Self

import msgspec
from rich.console import Group, RenderableType
from rich.live import Live
from rich.padding import Padding
from rich.panel import Panel
from rich.table import Table
from rich.text import Text

from tiendas.model.errors import TiendasError
from tiendas.operator.chain import Chain
from tiendas.protocol.status import ReadStatus, StoreStatus
from tiendas.settings.network import Store
from tiendas.store.launcher import stop_all, uninterrupted
from tiendas.system.output import COLOURS, Output

CARD_WIDTH = 26
GAP_WIDTH = 20
BAR_WIDTH = CARD_WIDTH - 4
_ASCII = str.maketrans("─│▶◀▲▼█░", "-|><^v#.")


class Glance(NamedTuple):
    title: str
    state: str
    opening: int
    on_hand: int
    passed_on: dict[int, int]  # orders, by the store that they were sent to


def draw_ring(stores: list[Glance], *, ascii_only: bool) -> RenderableType:
    """Stores 0 and 1 are on top, and orders go clockwise."""

    def text(words: str, style: str = "") -> Text:
        return Text(words.translate(_ASCII) if ascii_only else words, style)

    def card(store: Glance) -> Panel:
        colour = COLOURS[store.state]
        full = round(BAR_WIDTH * store.on_hand / store.opening)
        bar = text("█" * full, colour) + text("░" * (BAR_WIDTH - full), "dim")
        figures = Text(f"{store.on_hand:,} left, {store.opening - store.on_hand:,} sold")
        title = Text.assemble((store.title, "bold"), " ", (store.state, colour))
        return Panel(Text("\n").join([bar, figures]), title=title, border_style=colour)

    def link(source: int, shape: str) -> Text:
        target = (source + 1) % len(stores)
        if "cut" in (stores[source].state, stores[target].state):
            return text(shape.format("cut".center(7)), COLOURS["cut"])
        return text(shape.format(f"{stores[source].passed_on.get(target, 0):,}".center(7)), "cyan")

    detours = [
        f"{source} ─▶ {target}: {orders:,}"
        for source, store in enumerate(stores)
        for target, orders in store.passed_on.items()
        if target != (source + 1) % len(stores)
    ]
    middle = text("\n".join(["round the cut", *detours]) if detours else "", COLOURS["cut"])
    grid = Table.grid()
    for width in (CARD_WIDTH, GAP_WIDTH, CARD_WIDTH):
        grid.add_column(width=width, justify="center", vertical="middle")
    grid.add_row(card(stores[0]), link(0, "────{}───▶"), card(stores[1]))
    grid.add_row(link(3, "▲\n{}\n│"), middle, link(1, "│\n{}\n▼"))
    grid.add_row(card(stores[3]), link(2, "◀───{}────"), card(stores[2]))
    grid.caption = "bars: units on hand; arrows: orders passed on"
    return grid


FRAME_S = 0.1
READING_S = 1.2  # a pause for a person to take in each scene
LAST_PAUSE_S = 11.0  # into the demo; a slow machine has given them time enough
_PACKAGES = {"tiendas": "tiendas", "ecommerce": "ecommerce", "asesino": "killer"}


class DemoStage:
    def __init__(self, out: Output, chain: Chain, opening: Mapping[int, int]) -> None:
        self._out = out
        self._chain = chain
        self._opening = opening
        self.down: set[int] = set()  # stores that have been stopped on purpose
        self._glances: dict[int, Glance] = {}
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

    def _glance(self, store: Store) -> Glance:
        if store.id in self.down:
            return self._glances[store.id]._replace(state="down")
        traffic = self._chain.read(store.id, ReadStatus(), StoreStatus).traffic
        if traffic is None:
            raise TiendasError(f"{store.title} stopped answering")
        levels = self._opening[store.id], self.on_hand(store.id)
        title, state = f"{store.id} {store.name}", "cut" if traffic.cut else "up"
        self._glances[store.id] = Glance(title, state, *levels, traffic.delegated)
        return self._glances[store.id]

    def _picture(self) -> RenderableType:
        glances = list(map(self._glance, self._chain.config.network.active))
        ring = draw_ring(glances, ascii_only=self._out.console.options.ascii_only)
        return Padding(ring, (1, 0, 0, 2), expand=False)
