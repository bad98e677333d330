"""The depth steps of a triangulating camera. Wide, quiet terraces have no scatter to measure them by."""

from __future__ import annotations

import numpy as np

from depthsr_ros.compute.jit import kernel
from depthsr_ros.compute.planes import BORDER, Planes

MOST_STEP_SHARE = 0.025
"""A Kinect's step is this share of depth at 9 m."""
LEAST_LEVELS = 8
"""Terraces climb through many depths, unlike a few panels that face the camera."""
LEAST_AGREEMENT, TOLERANCE = 0.6, 0.25
"""This share of the risers must be within the tolerance of their median."""
_SAMPLES = 2048


def estimate_step(inverse: np.ndarray, planes: Planes) -> float:
    """The step in inverse depth, which is the same at every range; or 0, if there are no terraces."""
    levels, risers = _risers(inverse, planes.height, planes.width)
    if np.count_nonzero(np.diff(np.sort(levels))) + 1 < LEAST_LEVELS:
        return 0.0
    step = np.sort(risers)[len(risers) // 2]
    agreeing = np.count_nonzero(np.abs(risers - step) < TOLERANCE * step)
    return float(step) if agreeing >= LEAST_AGREEMENT * len(risers) else 0.0


@kernel
def _risers(inverse: np.ndarray, height: int, width: int) -> tuple[np.ndarray, np.ndarray]:
    """Of sampled pixels that equal the one behind but not the one ahead: the level, and the change."""
    flat, stride, count = inverse.ravel(), inverse.shape[1], 0
    levels, risers = np.empty((2, 2 * _SAMPLES), np.float32)
    for sample in range(_SAMPLES):
        row, column = sample * height // _SAMPLES, int(sample * 0.6180339887 % 1 * width)
        pixel = (row + BORDER) * stride + column + BORDER
        for step in (1, stride):
            w = flat[pixel]
            rise = abs(flat[pixel + step] - w)
            levels[count], risers[count] = w, rise
            count += (flat[pixel - step] == w) & (rise > 0) & (rise < MOST_STEP_SHARE * w)
    return levels[:count], risers[:count]
