"""Asks every store how it is, once a second."""

import time
from collections.abc import Callable, Iterator

from tiendas.errors import TiendasError
from tiendas.files.config import Config
from tiendas.monitor.pulse import Pulse, Vitals
from tiendas.operator.chain import Chain

ROUND_S = 1.0


def rounds(
    config: Config, warn: Callable[[str], None], sleep: Callable[[float], object]
) -> Iterator[dict[int, Vitals]]:
    """It follows changes to the config folder, and ends if `sleep` returns something true."""
    pulse = Pulse()
    with Chain(config) as chain:
        # The first round waits the usual time, as there is no earlier answer to fall back on.
        yield pulse.take(config.network, chain.statuses())
        asked_at = time.monotonic()
        while not sleep(max(0, asked_at + ROUND_S - time.monotonic())):
            try:
                config.reload()
            except TiendasError as error:
                warn(f"{error} (the earlier settings stay in use)")
            asked_at = time.monotonic()
            yield pulse.take(config.network, chain.statuses(ROUND_S))
