"""Threads that share out the rows of a kernel.

numba's own pools spin while idle, or abort when two callers meet, so kernels release the GIL and run
on ordinary threads.
"""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any


class Workers:
    def __init__(self, threads: int) -> None:
        self._threads = threads
        self._pool = ThreadPoolExecutor(max(threads - 1, 1))

    def run(self, row_kernel: Callable[..., None], rows: int, *arguments: Any) -> None:
        """Cover `rows` with calls of `row_kernel(start, stop, *arguments)`, in any order and size."""
        cuts = [rows * part // self._threads for part in range(self._threads + 1)]
        others = [
            self._pool.submit(row_kernel, *cuts[i : i + 2], *arguments) for i in range(1, self._threads)
        ]
        row_kernel(0, cuts[1], *arguments)
        for other in others:
            other.result()
