"""Python's garbage collector, set for a process of our own. A library call leaves it alone."""

import atexit
import gc

_ALLOCATIONS_BETWEEN_COLLECTIONS = 10_000


def collect_seldom() -> None:
    """Otherwise it walks torch's objects again and again on import and on exit, for 0.6 s in all."""
    gc.set_threshold(_ALLOCATIONS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)
