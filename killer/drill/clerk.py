"""Works one store's counter all through a drill: sales, and pickups of waiting orders."""

import threading
from contextlib import suppress
from random import Random

from killer.drill.observations import Observations
from killer.drill.plan import PRODUCTS
from tiendas.model.errors import NoAnswer
from tiendas.model.values import Status
from tiendas.operator.side_doors import SideDoors, stamp
from tiendas.protocol import commands
from tiendas.protocol.commands import Action, Outcome, ReservationPage, Sale, SaleStatus

PAUSE_S = 0.2


def insist(doors: SideDoors, store: int, action: Action) -> Outcome:
    """Asks under one ref until the store answers, however often it dies meanwhile."""
    by = stamp("drill")
    while True:
        with suppress(NoAnswer):
            return doors.ask(store, action, by).outcome


def work_counter(
    doors: SideDoors,
    store: int,
    random: Random,
    told: Observations,
    closing: threading.Event,
    till: threading.Lock,
) -> None:
    while not closing.wait(PAUSE_S):
        lines = {random.choice(PRODUCTS): 1}
        with till:
            sale = insist(doors, store, commands.Sell(lines))
        if isinstance(sale, Sale) and sale.status is SaleStatus.SOLD:
            told.hear_sale(store, lines)
        page = insist(doors, store, commands.ReadReservations("open"))
        listed = page.reservations if isinstance(page, ReservationPage) else []
        if waiting := [each for each in listed if each.status is Status.RESERVED]:
            chosen = random.choice(waiting)
            with till:
                handed = insist(doors, store, commands.Pickup(chosen.order, chosen.channel))
            if isinstance(handed, ReservationPage):  # or else it expired or was cancelled just then
                told.hear_pickup(chosen.order)
