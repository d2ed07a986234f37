"""Keep Python's cycle collector out of work on a whole cluster."""

from __future__ import annotations

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def uncollected() -> Iterator[None]:
    """JSON has no cycles, yet the collector walks all of it again and again as it grows."""
    gc.disable()
    try:
        yield
    finally:
        gc.enable()
