"""A median without sorting."""

from __future__ import annotations

import math

import numpy as np

from depthsr_ros.compute.jit import kernel
from depthsr_ros.compute.lanes import LANES, load, repeat, total, where


@kernel
def median_size(values: np.ndarray, count: int, least: float) -> tuple[float, float]:
    """The median absolute value, from `least` to 4096 times that, to within 3%; and how many are not NaN.

    It is of the first `count` values, and those after them up to whole lanes.
    """
    present = repeat(0)
    for at in range(0, count, LANES):
        present = where(abs(load(values, at)) >= 0, present + 1, present)
    low, high = least, 4096 * least
    for _ in range(8):
        middle, below = math.sqrt(low * high), repeat(0)
        for at in range(0, count, LANES):
            below = where(abs(load(values, at)) < middle, below + 1, below)
        low, high = (middle, high) if 2 * total(below) < total(present) else (low, middle)
    return high, float(total(present))
