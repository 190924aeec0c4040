"""How each store is just now, and how fast orders move between them. No I/O."""

import time
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from typing import Literal, NamedTuple

from tiendas.model.errors import TiendasError
from tiendas.operator.chain import Chain
from tiendas.operator.status import StoreState, state_of
from tiendas.protocol.status import StoreStatus, Traffic
from tiendas.settings.config import Config
from tiendas.settings.network import Network, Store

State = Literal["up", "cut", "down"]

MISSES_UNTIL_DOWN = 2  # one lost answer from a busy store is not news
RATE_SAMPLES = 4


class Vitals(NamedTuple):
    store: Store
    status: StoreStatus | None  # None while it is down
    orders_per_s: float
    delegated_per_s: dict[int, float]  # by the store that they went to

    @property
    def traffic(self) -> Traffic | None:
        return self.status.traffic if self.status else None

    @property
    def summary(self) -> StoreState:
        return state_of(self.store, self.status)

    @property
    def state(self) -> State:
        return self.summary.state

    @property
    def remarks(self) -> list[str]:
        return self.summary.remarks


class StatusSampler:
    """Turns rounds of answers into vitals."""

    def __init__(self) -> None:
        self._samples: dict[int, deque[StoreStatus]] = {}
        self._misses: dict[int, int] = {}

    def take(self, network: Network, answers: Mapping[int, StoreStatus]) -> dict[int, Vitals]:
        """In ring order."""
        return {store.id: self._vitals(store, answers.get(store.id)) for store in network.active}

    def _vitals(self, store: Store, status: StoreStatus | None) -> Vitals:
        samples = self._samples.setdefault(store.id, deque(maxlen=RATE_SAMPLES))
        self._misses[store.id] = 0 if status else self._misses.get(store.id, 0) + 1
        restarted = status and samples and _received(status) < _received(samples[-1])
        if restarted or self._misses[store.id] >= MISSES_UNTIL_DOWN:
            samples.clear()
        if status:
            samples.append(status)
        if not samples:
            return Vitals(store, None, 0.0, {})
        first, last = samples[0], samples[-1]
        elapsed_s = last.at - first.at  # both on the store's own clock
        if elapsed_s <= 0 or not first.traffic or not last.traffic:
            return Vitals(store, last, 0.0, {})
        before = first.traffic.delegated
        sent = {to: count - before.get(to, 0) for to, count in last.traffic.delegated.items()}
        flows = {to: count / elapsed_s for to, count in sent.items() if count > 0}
        return Vitals(store, last, (_received(last) - _received(first)) / elapsed_s, flows)


def _received(status: StoreStatus) -> int:
    return status.traffic.counts.get("orders_received", 0) if status.traffic else 0


ROUND_S = 1.0


def rounds(
    config: Config, warn: Callable[[str], None], sleep: Callable[[float], object]
) -> Iterator[dict[int, Vitals]]:
    """It follows changes to the config folder, and ends if `sleep` returns something true."""
    sampler = StatusSampler()
    with Chain(config) as chain:
        # The first round waits the usual time, as there is no earlier answer to fall back on.
        yield sampler.take(config.network, chain.statuses())
        asked_at = time.monotonic()
        while not sleep(max(0, asked_at + ROUND_S - time.monotonic())):
            try:
                config.reload()
            except TiendasError as error:
                warn(f"{error} (the earlier settings stay in use)")
            asked_at = time.monotonic()
            yield sampler.take(config.network, chain.statuses(ROUND_S))
