"""Hands the newest frame from the thread that receives to the one that computes."""

from __future__ import annotations

import threading
from typing import Generic, TypeVar

T = TypeVar("T")


class Mailbox(Generic[T]):
    """Holds one item, so there is never a backlog."""

    def __init__(self) -> None:
        self._filled = threading.Condition()
        self._items: list[T] = []

    def put(self, item: T) -> bool:
        """Leave `item`. Returns whether it displaced one that was never taken."""
        with self._filled:
            displaced = bool(self._items)
            self._items = [item]
            self._filled.notify()
        return displaced

    def take(self) -> T:
        """Wait for an item."""
        with self._filled:
            self._filled.wait_for(lambda: self._items)
            return self._items.pop()
