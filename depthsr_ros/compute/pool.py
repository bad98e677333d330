"""Memory that is used again once its last user has dropped it.

The allocator gives a large array's pages back to the system, and faulting them in for the next frame takes
longer than filling them.
"""

from __future__ import annotations

import weakref
from collections import deque
from collections.abc import Callable
from typing import Any

import numpy as np

_MOST_IDLE_IMAGES = 2


class Pool:
    """Lends arrays that `make` has made, and keeps up to `most_idle` of them between loans."""

    def __init__(self, make: Callable[[], np.ndarray], most_idle: int) -> None:
        self._make = make
        self._idle: deque[np.ndarray] = deque(maxlen=most_idle)

    def lend(self) -> np.ndarray:
        """An array that is the caller's until it and its views are dropped. It holds what it last did."""
        try:
            memory = self._idle.pop()
        except IndexError:
            memory = self._make()
        owner = np.frombuffer(memory.data, memory.dtype)  # Views keep this alive, and not just `memory`.
        weakref.finalize(owner, self._idle.append, memory).atexit = False
        return owner.reshape(memory.shape)


class Images:
    """Stands in for `np.empty` where one shape and type is asked for again and again."""

    def __init__(self) -> None:
        self._latest: tuple[Any, Pool] | None = None

    def __call__(self, shape: tuple[int, ...], dtype: Any) -> np.ndarray:
        kind, latest = (shape, np.dtype(dtype)), self._latest
        if 0 in shape:
            return np.empty(*kind)
        if latest is None or latest[0] != kind:
            latest = self._latest = kind, Pool(lambda: np.empty(*kind), _MOST_IDLE_IMAGES)
        return latest[1].lend()
