"""What became of every frame."""

from __future__ import annotations

import threading
import time
from collections import Counter, deque

import numpy as np

_RECENT_FRAMES = 300


class Statistics:
    """Totals since the start, rates since the last report, and latency over the recent frames."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._received = self._published = 0
        self._dropped: Counter[str] = Counter()
        self._resets: Counter[str] = Counter()
        self._latencies_s: deque[float] = deque(maxlen=_RECENT_FRAMES)
        self._last_report = time.monotonic(), 0, 0

    def received(self) -> None:
        with self._lock:
            self._received += 1

    def dropped(self, cause: str) -> None:
        with self._lock:
            self._dropped[cause] += 1

    def published(self, latency_s: float, fusion_reset: str) -> None:
        with self._lock:
            self._published += 1
            if fusion_reset:
                self._resets[fusion_reset] += 1
            self._latencies_s.append(latency_s)

    def report(self) -> dict[str, float]:
        """The figures by name. `received` is `published` plus `dropped` plus the frames in hand."""
        with self._lock:
            then, received, published = self._last_report
            now = time.monotonic()
            self._last_report = now, self._received, self._published
            latencies_s = list(self._latencies_s)
            figures = {
                "input_rate_hz": (self._received - received) / (now - then),
                "output_rate_hz": (self._published - published) / (now - then),
                "received": self._received,
                "published": self._published,
                "dropped": sum(self._dropped.values()),
                **{f"dropped.{cause}": count for cause, count in sorted(self._dropped.items())},
                "fusion_resets": self._resets.total(),
                **{f"fusion_resets.{cause}": count for cause, count in sorted(self._resets.items())},
            }
        if latencies_s:
            figures["latency_p50_ms"], figures["latency_p99_ms"] = 1000 * np.percentile(latencies_s, (50, 99))
        return figures
