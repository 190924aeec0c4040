"""`tiendas status --watch`: a live table and ring in a terminal, and lines anywhere else."""

import math
import sys
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from itertools import groupby
from operator import itemgetter

from rich.console import Group, RenderableType
from rich.live import Live
from rich.table import Table
from rich.text import Text

from tiendas.monitor.sampler import State, Vitals, rounds
from tiendas.settings.config import Config
from tiendas.system.output import COLOURS, Output, make_table

HEADINGS = ("store", "name", "state", "orders/s", "passed on/s", "waiting", "remarks")
MARKS: dict[State, str] = {"up": "●", "cut": "◌", "down": "✕"}
RING_ROWS = 11
RING_COLUMNS = 31
MOST_ON_A_CIRCLE = 12
SIDE_BY_SIDE_COLUMNS = 110
TABLE_FRAME_ROWS = 6


def watch(config: Config, out: Output) -> None:
    """Until Ctrl-C."""
    stream = (list(vitals.values()) for vitals in rounds(config, out.note, time.sleep))
    with suppress(KeyboardInterrupt):
        if out.as_json or not sys.stdout.isatty():
            _print_changes(stream, out)
            return
        with Live(console=out.console, screen=True, auto_refresh=False) as live:
            for stores in stream:
                live.update(screen(stores, *out.console.size), refresh=True)


def _print_changes(stream: Iterator[list[Vitals]], out: Output) -> None:
    told: dict[int, object] = {}
    for stores in stream:
        now = datetime.now().astimezone()
        for each in stores:
            if told.get(each.store.id) != (each.state, each.remarks):
                told[each.store.id] = each.state, each.remarks
                line = {"store": each.store.id, "state": each.state, "remarks": each.remarks}
                words = "; ".join([f"{each.store.title} is {each.state}", *each.remarks])
                out.result(line | {"time": now}, f"{now:%H:%M:%S} {words}")


def screen(stores: Sequence[Vitals], width: int, height: int) -> RenderableType:
    states = Counter(each.state for each in stores)
    summary = ", ".join(f"{states[state]} {state}" for state in MARKS if state in states)
    title = Text.assemble((summary, "bold"), (f"  {datetime.now():%H:%M:%S}  Ctrl-C quits", "dim"))
    beside = width >= SIDE_BY_SIDE_COLUMNS
    fits = beside or len(stores) + TABLE_FRAME_ROWS + RING_ROWS <= height
    if len(stores) > MOST_ON_A_CIRCLE or not fits:
        line = _ring_as_line(stores)
        room = height - TABLE_FRAME_ROWS - len(line) // max(1, width - 8) - 1
        return Group(title, line, _table(stores, room))
    ring, table = _ring_as_circle(stores), _table(stores, height - TABLE_FRAME_ROWS)
    if not beside:
        return Group(title, table, ring)
    both = Table.grid(padding=(0, 2))
    both.add_row(ring, table)
    return Group(title, Text(), both)


def _table(stores: Sequence[Vitals], room: int) -> Table:
    shown = list(stores)
    if len(shown) > room:  # those in trouble get the room
        shown.sort(key=lambda each: each.state == "up" and not each.remarks)
        del shown[max(1, room) :]
    rows = [
        (
            *(each.store.id, each.store.name, each.state),
            *(_figures(each) if each.status else (None, None)),
            each.status.reservations if each.status else None,
            "; ".join(each.remarks),
        )
        for each in shown
    ]
    table = make_table(HEADINGS, rows)
    if len(shown) < len(stores):
        table.caption = f"and {len(stores) - len(shown)} more"
    return table


def _figures(each: Vitals) -> tuple[int, int]:
    return math.ceil(each.orders_per_s), math.ceil(sum(each.delegated_per_s.values()))


def _node(each: Vitals) -> tuple[str, str]:
    return f"{MARKS[each.state]} {each.store.id}", f"bold {COLOURS[each.state]}"


def _ring_as_line(stores: Sequence[Vitals]) -> Text:
    line = Text()
    for each in stores:
        line.append(*_node(each))
        line.append(*((" » ", "bold cyan") if each.delegated_per_s else (" · ", "dim")))
    return line.append("↺", "dim")


def _ring_as_circle(stores: Sequence[Vitals]) -> Text:
    """Clockwise from the top. The way on from a store is lit while it passes orders on."""
    cells = [[(" ", "")] * RING_COLUMNS for _ in range(RING_ROWS)]

    def put(place: float, text: str, style: str) -> None:
        angle, radius = 2 * math.pi * place / len(stores), RING_ROWS // 2
        row = round(radius * (1 - math.cos(angle)))
        column = round(RING_COLUMNS // 2 + 2.2 * radius * math.sin(angle)) - len(text) // 2
        cells[row][column : column + len(text)] = [(char, style) for char in text]

    dots = 28 // len(stores)
    for place, each in enumerate(stores):
        for dot in range(1, dots):
            put(place + dot / dots, *(("•", "bold cyan") if each.delegated_per_s else ("·", "dim")))
    for place, each in enumerate(stores):
        text, style = _node(each)
        put(place, f" {text} ", style)
    return Text("\n").join(map(_in_runs, cells))


def _in_runs(row: list[tuple[str, str]]) -> Text:
    """One escape code for a run of cells, and not one for each."""
    runs = groupby(row, itemgetter(1))
    return Text.assemble(*[("".join(char for char, _ in run), style) for style, run in runs])
