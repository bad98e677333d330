"""A caller's frame, brought into a plane."""

from __future__ import annotations

import numpy as np

from depthsr_ros.base.depth import FARTHEST_M, SATURATED, unit_of
from depthsr_ros.compute.jit import kernel
from depthsr_ros.compute.planes import BORDER, Planes
from depthsr_ros.compute.workers import Workers

# Far outside any depth in any unit, and well inside what float32 can square.
_LEAST_DEPTH, _MOST_DEPTH = np.float32(1e-9), 1e12


def decode(depth: np.ndarray, planes: Planes, workers: Workers, unit_m: float = 0.0) -> np.ndarray:
    """Return a plane of `depth`, in its own unit: NaN for no depth, -Inf too near and +Inf too far."""
    counts = depth.dtype.kind == "u"
    with np.errstate(over="ignore"):
        source = np.require(depth, np.uint16 if counts else np.float32, ["C", "A"]).view()
    source.flags.writeable = False  # One compiled form serves writable and read-only frames.
    limit = np.float32(SATURATED if counts else min(FARTHEST_M / unit_of(depth.dtype, unit_m), _MOST_DEPTH))
    beyond = np.float32(np.nan if counts else np.inf)
    raw = planes.new()
    workers.run(_decode, planes.height, source, raw, limit, beyond, least=600)
    return raw


@kernel
def _decode(
    start: int, stop: int, source: np.ndarray, plane: np.ndarray, limit: float, beyond: float
) -> None:
    for row in range(start, stop):
        values, target = source[row], plane[row + BORDER, BORDER:]
        for column in range(len(values)):
            value = np.float32(values[column])
            keep = (value > _LEAST_DEPTH) | (value == -np.inf)
            target[column] = beyond if value >= limit else value if keep else np.float32(np.nan)
        for column in range(len(values), len(target) - BORDER):
            target[column] = np.nan
