"""Whether a frame's camera blends the two surfaces at an edge, as time of flight does."""

from __future__ import annotations

import numpy as np

from depthsr_ros.compute.jit import kernel
from depthsr_ros.compute.lanes import LANES, bits, load, minimum, repeat, total, where
from depthsr_ros.compute.planes import Planes, row_span

JUMP_SHARE = 0.12
MIXING_SHARE = 0.2
"""About half of the pixels at a time-of-flight camera's jumps lie well between the two sides."""
_ROWS = 60


def mixes_edges(depth: np.ndarray, planes: Planes) -> bool:
    between, jumps = _count_jumps(depth, planes.height)
    return between > MIXING_SHARE * jumps


@kernel
def _count_jumps(depth: np.ndarray, height: int) -> tuple[float, float]:
    between = jumps = repeat(0)
    for row in range(0, height, max(height // _ROWS, 1)):
        first, end = row_span(depth, row)
        for pixel in range(first, end, LANES):
            centre = load(depth, pixel)
            for step in (1, depth.shape[1]):
                behind, ahead = centre - load(depth, pixel - step), load(depth, pixel + step) - centre
                rise = abs(behind + ahead)
                jump = rise > JUMP_SHARE * centre
                if bits(jump):
                    inside = jump & (behind * ahead > 0) & (minimum(abs(behind), abs(ahead)) > 0.1 * rise)
                    between, jumps = where(inside, between + 1, between), where(jump, jumps + 1, jumps)
    return total(between), total(jumps)
