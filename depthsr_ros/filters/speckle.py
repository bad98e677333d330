"""Which pixels count as measured: finite, and not alone in mid-air."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from depthsr_ros.base.mask import MEASURED, NO_DEPTH
from depthsr_ros.compute.jit import helper, kernel
from depthsr_ros.compute.lanes import LANES, Lanes, load, maximum, minimum, repeat, store, where
from depthsr_ros.compute.planes import BORDER, Planes, row_span, store_flags
from depthsr_ros.compute.workers import Workers

SPECKLE_RATIO = 1.06
"""A speckle is nearer, or farther, than all its neighbours by this factor."""
FAR_WITNESSES = 5
"""A farther one needs this many neighbours: the far corner of a steep floor has three. A nearer one
needs none, since a pixel alone in a hole is an obstacle too."""


class Measured(NamedTuple):
    depth: np.ndarray
    """A plane that is NaN but for measured pixels."""
    flags: np.ndarray
    mask: np.ndarray


def keep_measured(raw: np.ndarray, remove_speckles: bool, planes: Planes, workers: Workers) -> Measured:
    depth, flags = planes.new(), planes.new_flags()
    mask = np.empty((planes.height, planes.shape[1] - 2 * BORDER), np.uint8)
    ratio = SPECKLE_RATIO if remove_speckles and min(planes.height, planes.width) > 1 else np.inf
    workers.run(_keep_measured, planes.height, raw, depth, flags, mask, ratio, least=60)
    return Measured(depth, flags, mask[:, : planes.width])


@helper
def _finite(plane: np.ndarray, pixel: int) -> Lanes:
    value = load(plane, pixel)
    return value * 0 + value  # Inf becomes NaN.


@kernel
def _keep_measured(
    start: int,
    stop: int,
    raw: np.ndarray,
    depth: np.ndarray,
    flags: np.ndarray,
    mask: np.ndarray,
    ratio: float,
) -> None:
    stride = raw.shape[1]
    for row in range(start, stop):
        first, end = row_span(raw, row)
        for pixel in range(first, end, LANES):
            centre = _finite(raw, pixel)
            nearest, farthest, witnesses = repeat(np.inf), repeat(0), repeat(0)
            for dy in range(-1, 2):
                for dx in range(-1, 2):
                    if dy or dx:
                        other = _finite(raw, pixel + dy * stride + dx)
                        nearest, farthest = minimum(other, nearest), maximum(other, farthest)
                        witnesses = where(other == other, witnesses + 1, witnesses)
            before = centre * ratio < nearest
            behind = (centre > farthest * ratio) & (witnesses >= FAR_WITNESSES)
            measured = (centre == centre) & ~(before | behind)
            store(depth, pixel, where(measured, centre, np.nan))
            store(mask, row * mask.shape[1] + pixel - first, where(measured, MEASURED, NO_DEPTH))
            store_flags(flags, pixel, measured)
