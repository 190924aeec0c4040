"""Draws a ring of four stores from what they report."""

from typing import NamedTuple

from rich.console import RenderableType
from rich.panel import Panel
from rich.table import Table
from rich.text import Text

from tiendas.output import COLOURS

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
