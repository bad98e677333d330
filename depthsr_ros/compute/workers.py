"""Threads that share out the rows of a kernel.

numba's own pools spin while idle, or abort when two callers meet, so kernels release the GIL and run
on ordinary threads.
"""

from __future__ import annotations

import itertools
import os
import queue
import threading
import weakref
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

_LEAST_BAND_ROWS = 48


class Pass(NamedTuple):
    """One sweep over a frame's rows, by `function(start, stop, *arguments)`."""

    function: Callable[..., None]
    arguments: tuple[Any, ...]
    reach: int
    """How many rows above and below its own it reads."""


class _Job:
    def __init__(
        self, function: Callable[..., None], count: int, part: int, arguments: tuple[Any, ...]
    ) -> None:
        self.function, self.count, self.part, self.arguments = function, count, part, arguments
        self.starts = iter(range(0, count, part))
        self.errors: list[BaseException] = []

    def work(self) -> None:
        try:
            for start in self.starts:  # Each part goes to whichever thread is free first.
                self.function(start, min(start + self.part, self.count), *self.arguments)
        except BaseException as error:
            self.errors.append(error)


def _serve(requests: queue.SimpleQueue) -> None:
    while request := requests.get():
        job, claim = request
        if claim.acquire(blocking=False):
            job.work()
            claim.release()
        del request, job  # An idle thread must not keep a frame alive.


def _dismiss(requests: queue.SimpleQueue, count: int) -> None:
    for _ in range(count):
        requests.put(None)


class Workers:
    """`threads` threads, the caller's included. They sleep while idle, and end with this object."""

    def __init__(self, threads: int) -> None:
        self._threads = (
            min(threads, len(os.sched_getaffinity(0))) if hasattr(os, "sched_getaffinity") else threads
        )
        self._requests: queue.SimpleQueue = queue.SimpleQueue()
        self._process = os.getpid()
        for _ in range(self._threads - 1):
            threading.Thread(target=_serve, args=(self._requests,), name="depthsr", daemon=True).start()
        weakref.finalize(self, _dismiss, self._requests, self._threads - 1)

    def run(
        self, function: Callable[..., None], count: int, *arguments: Any, least: int = 16, most: int = 1 << 30
    ) -> None:
        """Cover `count` rows or items with calls of `function(start, stop, *arguments)`, in any order.

        A call gets from `least` to `most` of them, unless fewer are left.
        """
        threads = self._threads if os.getpid() == self._process else 1  # Threads do not survive a fork.
        job = _Job(function, count, min(max(-(-count // threads), least), most), arguments)
        claims = [threading.Lock() for _ in range(min(threads - 1, (count - 1) // job.part))]
        for claim in claims:
            self._requests.put((job, claim))
        job.work()
        for claim in claims:
            claim.acquire()  # Waits for a thread that is at work, but not for one that has yet to wake.
        del job.function, job.arguments  # Nor must the request that waits for it keep a frame alive.
        if job.errors:
            raise job.errors[0]

    def run_passes(self, passes: Sequence[Pass], rows: int) -> None:
        """Give the result of `run` for each pass in turn, but wake the threads only once.

        A pass reads what the one before wrote, and may overwrite what that one read. Each thread takes a
        band of rows through all passes, and at each draws further back from the seams, so that it needs
        and spoils nothing of the next band. That leaves a wedge at each seam, which is filled last:

            pass 0   aaaaaaaaaaaa|bbbbbbbbbbbb     a, b: two threads
            pass 1   aaaaaaaaaa..|..bbbbbbbbbb     .: the wedge
            pass 2   aaaaaaaa....|....bbbbbbbb
        """
        retreats = (max(before.reach, after.reach) for before, after in itertools.pairwise(passes))
        margins = [0, *itertools.accumulate(retreats)]
        band = max(-(-rows // self._threads), 2 * margins[-1], _LEAST_BAND_ROWS)  # Wedges must not meet.

        def sweep_band(start: int, stop: int) -> None:
            for (function, arguments, _), margin in zip(passes, margins, strict=True):
                first = start + margin if start > 0 else 0
                end = stop - margin if stop < rows else rows
                function(min(first, end), end, *arguments)

        self.run(sweep_band, rows, least=band, most=band)
        for seam in range(band, rows, band):
            for (function, arguments, _), margin in zip(passes[1:], margins[1:], strict=True):
                function(seam - margin, min(seam + margin, rows), *arguments)
