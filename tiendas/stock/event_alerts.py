"""Tells a channel that the store has news for it, which spares it asking."""

from tiendas.protocol.following import Cursor, EventsOf, NewEvents
from tiendas.stock.books import Books
from tiendas.stock.followers import Portion, Source

GATHER_S = 0.1


class EventAlerts(Source[EventsOf]):
    def __init__(self, books: Books) -> None:
        self._books = books

    def gather_s(self, topic: EventsOf, cursor: Cursor) -> float:
        return GATHER_S

    def page(self, topic: EventsOf, cursor: Cursor) -> Portion | None:
        binding = self._books.bindings.get(topic.channel)
        latest = self._books.boot, binding.last_news if binding else 0
        return None if cursor == latest else Portion(NewEvents(), latest)
