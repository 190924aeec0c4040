"""The stores' vitals as Prometheus metrics. It needs the extra `web`."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, get_args

from prometheus_client import generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from tiendas.monitor.sampler import State, Vitals
from tiendas.operator.status import copy_trouble
from tiendas.protocol.status import StoreStatus, Traffic

MEDIA_TYPE = "text/plain; version=0.0.4; charset=utf-8"

_GAUGES: dict[str, tuple[str, Callable[[StoreStatus], float]]] = {
    "ledger_entries": ("Entries in the ledger.", lambda s: s.position),
    "products": ("Products that the store knows.", lambda s: s.products),
    "open_reservations": ("Orders that are held or reserved.", lambda s: s.reservations),
    "locked_orders": ("Orders that are offered and not yet decided.", lambda s: s.locked_orders),
    "undelivered_notes": ("News that another store has yet to get.", lambda s: s.undelivered_notes),
    "copied": ("1 while a neighbour has every answered write.", lambda s: not copy_trouble(s)),
    "uncopied_entries": (
        "Ledger entries that its copy is not known to have.",
        lambda s: s.position - (s.copy.position if s.copy else 0),
    ),
    "awaited_channels": ("Channels that must replay their orders.", lambda s: len(s.awaiting)),
    "uncounted_products": ("Products off the web after a loss.", lambda s: s.doubts.uncounted or 0),
    "unknown_orders": ("Orders for a person to settle.", lambda s: s.doubts.unknown),
}
# Each has a second label. A name that ends in _total is a counter.
_TABLES: dict[str, tuple[str, str, Callable[[Traffic], Mapping[Any, float]]]] = {
    "events_total": ("What the store has done.", "event", lambda t: t.counts),
    "delegated_orders_total": ("Orders passed to another store.", "to", lambda t: t.delegated),
    "dropped_datagrams_total": ("Datagrams that were dropped.", "reason", lambda t: t.dropped),
    "round_trip_seconds": ("Round trip to another store.", "to", lambda t: t.round_trips_s),
    "suspect": ("A store that is skipped as silent.", "to", lambda t: dict.fromkeys(t.suspects, 1)),
}


def exposition(vitals: Iterable[Vitals]) -> bytes:
    return generate_latest(_Stores(vitals))


class _Stores(Collector):
    def __init__(self, vitals: Iterable[Vitals]) -> None:
        self._vitals = {str(each.store.id): each for each in vitals}

    def collect(self) -> Iterator[Metric]:
        states = _family("store_state", "1 for the state that the store is in.", "name", "state")
        for store, each in self._vitals.items():
            for state in get_args(State):
                states.add_metric([store, each.store.name, state], state == each.state)
        yield states
        for name, (meaning, figure) in _GAUGES.items():
            family = _family(name, meaning)
            for store, each in self._vitals.items():
                if each.status:
                    family.add_metric([store], figure(each.status))
            yield family
        for name, (meaning, label, table) in _TABLES.items():
            family = _family(name, meaning, label)
            for store, each in self._vitals.items():
                for key, value in table(each.traffic).items() if each.traffic else ():
                    family.add_metric([store, str(key)], value)
            yield family


def _family(name: str, meaning: str, *labels: str) -> GaugeMetricFamily | CounterMetricFamily:
    kind = CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily
    return kind(f"tiendas_{name}", meaning, labels=["store", *labels])
