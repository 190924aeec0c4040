"""One API process's figures. They are plain counters until Prometheus asks for them."""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import accumulate

from litestar.types import Scope
from prometheus_client import generate_latest
from prometheus_client.core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    HistogramMetricFamily,
    Metric,
)
from prometheus_client.registry import Collector

BUCKETS_S = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 30.0)
TEXT_FORMAT = "text/plain; version=0.0.4"  # Litestar adds the charset


def route_name(scope: Scope) -> str:
    return f"{scope.get('method')} {scope['path_template']}"


class Timings:
    def __init__(self) -> None:
        self.counts = [0] * (len(BUCKETS_S) + 1)
        self.total_s = 0.0

    def add(self, took_s: float) -> None:
        self.counts[bisect_left(BUCKETS_S, took_s)] += 1
        self.total_s += took_s


class Metrics(Collector):
    def __init__(self) -> None:
        self.requests: defaultdict[tuple[str, int], Timings] = defaultdict(Timings)
        self.orders: Counter[str] = Counter()
        self.in_flight = 0
        self.webhooks: Counter[tuple[str, str]] = Counter()
        self.webhook_delays_s: dict[str, float] = {}

    def as_text(self) -> str:
        return generate_latest(self).decode()

    def collect(self) -> Iterator[Metric]:
        requests = HistogramMetricFamily(
            "tiendas_api_request_seconds", "Time to answer a request.", labels=("route", "code")
        )
        for (route, code), timings in self.requests.items():
            bounds = *map(str, BUCKETS_S), "+Inf"
            buckets = list(zip(bounds, accumulate(timings.counts), strict=True))
            requests.add_metric((route, str(code)), buckets, timings.total_s)
        orders = CounterMetricFamily(
            "tiendas_api_orders", "Answers to orders, repeats included.", labels=("status",)
        )
        for status, count in self.orders.items():
            orders.add_metric((str(status),), count)
        tries = CounterMetricFamily(
            "tiendas_api_webhooks", "Tries to deliver an event.", labels=("destination", "outcome")
        )
        for labels, count in self.webhooks.items():
            tries.add_metric(labels, count)
        delays = GaugeMetricFamily(
            "tiendas_api_webhook_delay_seconds",
            "Age of the oldest event that is not delivered, or 0.",
            labels=("destination",),
        )
        for destination, delay_s in self.webhook_delays_s.items():
            delays.add_metric((destination,), delay_s)
        yield from (requests, orders, tries, delays)
        yield GaugeMetricFamily("tiendas_api_orders_in_flight", "Not answered yet.", self.in_flight)
