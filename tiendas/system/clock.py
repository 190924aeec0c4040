"""The machine's two clocks, read together."""

import time

from tiendas.model.values import Now


def now() -> Now:
    return Now(time.monotonic(), time.time())
