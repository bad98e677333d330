"""Whether a frame's camera blends the two surfaces at an edge, as time of flight does."""

from __future__ import annotations

import numpy as np

from depthsr_ros.compute.jit import kernel
from depthsr_ros.compute.lanes import LANES, bits, load, repeat, total, where
from depthsr_ros.compute.planes import Planes, row_span
from depthsr_ros.filters.speckle import is_coarse

JUMP_SHARE = 0.12
INSIDE_SHARE = 0.1
"""A pixel lies inside a jump if it is this part of the jump from both sides."""
SHARP, MIXING, BLURRING = range(3)
MIXING_SHARE, BLURRING_SHARE = 0.2, 0.75
"""About half of the pixels at a time-of-flight camera's jumps lie inside them, and under blur nearly all."""
PLANAR_CHANGE = 0.12
"""Slopes of inverse depth that differ by less than this share are a plane's, however steep they are."""
_ROWS = 60


def measure_mixing(inverse: np.ndarray, planes: Planes) -> int:
    """`SHARP`, `MIXING` or `BLURRING`. A coarse sensor shows too few jumps to tell, and counts as sharp."""
    between, jumps = _count_jumps(inverse, planes.height)
    if is_coarse(planes) or between <= MIXING_SHARE * jumps:
        return SHARP
    return BLURRING if between > BLURRING_SHARE * jumps else MIXING


@kernel
def _count_jumps(inverse: np.ndarray, height: int) -> tuple[float, float]:
    """On sampled rows: the pixels that lie inside a jump between their two neighbours, and all at a jump."""
    between = jumps = repeat(0)
    for row in range(0, height, max(height // _ROWS, 1)):
        first, end = row_span(inverse, row)
        for pixel in range(first, end, LANES):
            centre = load(inverse, pixel)
            for step in (1, inverse.shape[1]):
                before, after = load(inverse, pixel - step), load(inverse, pixel + step)
                behind, ahead = centre - before, after - centre
                rise = abs(behind + ahead)
                jump = (rise > JUMP_SHARE * centre) & (abs(ahead - behind) > PLANAR_CHANGE * abs(ahead))
                if bits(jump):
                    part = behind * after / ((behind + ahead) * centre)  # Of the way across, in depth.
                    inside = jump & (part > INSIDE_SHARE) & (part < 1 - INSIDE_SHARE)
                    between, jumps = where(inside, between + 1, between), where(jump, jumps + 1, jumps)
    return total(between), total(jumps)
