"""Thinning frames to a rate."""

import math
import time


class RateLimit:
    """Lets through `rate_hz` frames a second, by their stamps, so that a bag gives the same as live."""

    def __init__(self, rate_hz: float) -> None:
        self._period_s = 1 / rate_hz if rate_hz else 0.0
        self._last_stamp_s = math.inf
        self._due_s = self._last_clock_s = 0.0

    def is_due(self, stamp_s: float) -> bool:
        """Whether `admits` would. Asking changes nothing."""
        # The first frame, a jump back in time, or a stamp that is NaN.
        if not (self._period_s and stamp_s >= self._last_stamp_s):
            return True
        if stamp_s == self._last_stamp_s:  # A driver that stamps nothing: only the clock can tell.
            return time.monotonic() - self._last_clock_s >= self._period_s
        return stamp_s >= self._due_s - 0.01 * self._period_s

    def admits(self, stamp_s: float) -> bool:
        if not self.is_due(stamp_s):
            return False
        # Counting from when it was due, not from when it came, keeps jitter from lowering the rate.
        start_s = max(self._due_s, stamp_s - self._period_s / 2) if stamp_s > self._last_stamp_s else stamp_s
        self._due_s = start_s + self._period_s
        self._last_stamp_s, self._last_clock_s = stamp_s, time.monotonic()
        return True
