"""Whether a frame's camera blends the two surfaces at an edge, as time of flight does."""

from __future__ import annotations

import numpy as np

from depthsr_ros.compute.jit import helper, kernel
from depthsr_ros.compute.lanes import LANES, Mask, bits, load, repeat, total, where
from depthsr_ros.compute.planes import Planes, row_span
from depthsr_ros.filters.speckle import is_coarse

JUMP_SHARE = 0.12
INSIDE_SHARE = 0.1
"""A pixel lies inside a jump if it is this part of the jump from both sides."""
ZONED, SHARP, MIXING, BLURRING = range(4)
MOST_ZONES = 16 * 16
"""With no more pixels than this, one that lies between its neighbours is a low obstacle, not a blend."""
MIXING_SHARE, BLURRING_SHARE = 0.2, 0.95
"""About half of the pixels at a time-of-flight camera's jumps lie inside them. Under blur most do, and a
third of those come in runs: the two shares add up to about 0.6 without blur, and to 1.2 with it."""
PLANAR_CHANGE = 0.12
"""Slopes of inverse depth that differ by less than this share are a plane's, however steep they are."""
_ROWS = 60


def measure_mixing(inverse: np.ndarray, planes: Planes) -> int:
    """One of the four kinds. A coarse sensor shows too few jumps to tell, and counts as sharp."""
    if planes.height * planes.width <= MOST_ZONES:
        return ZONED
    jumps, between, runs = _count_jumps(inverse, planes.height)
    if is_coarse(planes) or between <= MIXING_SHARE * jumps:
        return SHARP
    return BLURRING if between / jumps + runs / between > BLURRING_SHARE else MIXING


@helper
def _jump_at(inverse: np.ndarray, pixel: int, step: int) -> tuple[Mask, Mask]:
    """Whether a pixel's two neighbours are a jump apart, and whether it lies inside that jump."""
    before, centre, after = load(inverse, pixel - step), load(inverse, pixel), load(inverse, pixel + step)
    behind, ahead = centre - before, after - centre
    jump = (abs(behind + ahead) > JUMP_SHARE * centre) & (abs(ahead - behind) > PLANAR_CHANGE * abs(ahead))
    inside = jump
    if bits(jump):
        part = behind * after / ((behind + ahead) * centre)  # Of the way across, in depth.
        jump &= abs(part - 0.5) < 0.5 + INSIDE_SHARE  # The crest of a thin thing says nothing either way.
        inside = jump & (part > INSIDE_SHARE) & (part < 1 - INSIDE_SHARE)
    return jump, inside


@kernel
def _count_jumps(inverse: np.ndarray, height: int) -> tuple[float, float, float]:
    """On sampled rows: pixels at a jump, those inside one, and those followed by another inside one."""
    jumps = between = runs = repeat(0)
    for row in range(0, height, max(height // _ROWS, 1)):
        first, end = row_span(inverse, row)
        for pixel in range(first, end, LANES):
            for step in (1, inverse.shape[1]):
                jump, inside = _jump_at(inverse, pixel, step)
                jumps, between = where(jump, jumps + 1, jumps), where(inside, between + 1, between)
                if bits(inside):
                    runs = where(inside & _jump_at(inverse, pixel + step, step)[1], runs + 1, runs)
    return total(jumps), total(between), total(runs)
