"""Finds another process that serves the same store, as a copy of its folder would."""

from tiendas.operator.side_doors import SideDoors
from tiendas.protocol.copies import Known, ReadKnown
from tiendas.settings.config import Config
from tiendas.system import udp

SILENCE_S = 0.5


def find_twin(config: Config, store: int, boot: int, former: str) -> str | None:
    """Looks at its `former` side door, or else wherever the other stores have it."""
    with SideDoors(config) as doors:
        suspected = {former} if former else _listed_by_others(doors, store)
        for side_door in sorted(suspected - {""}):
            host, _, port = side_door.partition(":")
            address = host, int(port)
            if address == config.network.store(store, retired_too=True).side_address:
                continue
            asks = {} if udp.is_closed(address) else {store: ReadKnown(store)}
            answer = doors.ask_each(asks, None, SILENCE_S, elsewhere={store: address}).get(store)
            # A forwarded port may lead back to the asker.
            if answer and isinstance(answer.outcome, Known) and answer.outcome.boot != boot:
                return side_door
    return None


def _listed_by_others(doors: SideDoors, store: int) -> set[str]:
    others = [each for each in doors.config.network.active if each.id != store]
    asks = {each.id: ReadKnown(store) for each in others if not udp.is_closed(each.side_address)}
    answers = doors.ask_each(asks, silence_s=SILENCE_S).values()
    return {each.outcome.side_door for each in answers if isinstance(each.outcome, Known)}
