"""A caller's frame, brought into a plane of inverse depth. There, and not in depth, planes are linear."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from depthsr_ros.base.depth import FARTHEST_M, NEAREST_M, SATURATED
from depthsr_ros.compute.jit import kernel
from depthsr_ros.compute.lanes import LANES, load, store, where
from depthsr_ros.compute.planes import BORDER, Planes, row_span, store_flags
from depthsr_ros.compute.workers import Workers


class Decoded(NamedTuple):
    inverse: np.ndarray
    """1 / z in 1/m, NaN for no depth."""
    too_near: np.ndarray
    """The flags of the pixels that hold -Inf."""
    too_far: np.ndarray
    """The flags of those that hold +Inf, or `FARTHEST_M` and more."""


def decode(depth: np.ndarray, unit_m: float, planes: Planes, workers: Workers) -> Decoded:
    with np.errstate(over="ignore"):
        source = np.require(depth, np.uint16 if depth.dtype.kind == "u" else np.float32, ["C", "A"]).view()
    source.flags.writeable = False  # One compiled form serves writable and read-only frames.
    decoded = Decoded(planes.new(), planes.new_flags(), planes.new_flags())
    workers.run(_decode, planes.height, source, float(unit_m), *decoded, least=600)
    return decoded


@kernel
def _decode(
    start: int,
    stop: int,
    source: np.ndarray,
    unit_m: float,
    inverse: np.ndarray,
    too_near: np.ndarray,
    too_far: np.ndarray,
) -> None:
    """inverse = 1 / (`unit_m` · source) where that is depth. Only floats can be too near or too far."""
    is_float, least, most = source.itemsize == 4, NEAREST_M / unit_m, FARTHEST_M / unit_m
    if not is_float:
        most = min(most, SATURATED)
    for row in range(start, stop):
        values, target = source[row], inverse[row + BORDER, BORDER:]
        for column in range(len(values)):
            target[column] = values[column]
        for column in range(len(values), len(target) - BORDER):
            target[column] = 0
        first, end = row_span(inverse, row)
        for pixel in range(first, end, LANES):
            value = load(inverse, pixel)
            store(inverse, pixel, where((value > least) & (value < most), 1 / unit_m / value, np.nan))
            if is_float:
                store_flags(too_near, pixel, value == -np.inf)
                store_flags(too_far, pixel, value >= most)
