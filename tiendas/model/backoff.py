"""How long to wait before trying again."""

_MAX_DOUBLINGS = 64  # far past any ceiling, and far from a float's overflow


def backoff_s(retries: int, first_s: float, longest_s: float) -> float:
    """`first_s` before the first retry, and twice as long after each, up to `longest_s`."""
    return min(first_s * (1 << min(retries, _MAX_DOUBLINGS)), longest_s)
