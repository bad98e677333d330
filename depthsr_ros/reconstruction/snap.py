"""`edges: sharp`: every estimate moves onto the nearest surface that the camera really saw."""

from __future__ import annotations

import numpy as np

from depthsr_ros.compute.jit import helper, kernel
from depthsr_ros.compute.lanes import (
    LANE_NUMBERS,
    LANES,
    largest,
    load,
    load8,
    maximum,
    minimum,
    repeat,
    repeat8,
    store,
    where,
)
from depthsr_ros.compute.planes import deviation_at
from depthsr_ros.filters.preprocessing import Prepared
from depthsr_ros.reconstruction.output import Blocks

DISTANCE_COST = 0.008
"""Between two pixels of one surface the closer wins: a share of depth for each squared pixel of distance."""
SEARCH_PX = 3
"""Around a mixed pixel, the nearest and the farthest surface this close are candidates too."""
SEARCH_COST = 0.02
LEAN, MOST_LEAN_SIGMAS, MOST_LEAN_SHARE = 0.1, 2.0, 0.005
"""A pixel keeps this part of its estimate's distance from the surface, but no more than the noise hides."""


def snap_blocks(blocks: Blocks, offsets: np.ndarray, frame: Prepared) -> None:
    """Snap `blocks` in place. `offsets` is `Output.block_offsets`."""
    _snap(blocks.values, blocks.pixels, offsets, tuple(frame.noise), frame.raw, *frame.surfaces[:4])


@helper
def _extremes(trusted: np.ndarray, raw: np.ndarray, is_filled: bool, pixel: int) -> tuple[float, float]:
    nearest, farthest = repeat8(np.inf), repeat8(-np.inf)
    for dy in range(-SEARCH_PX, SEARCH_PX + 1):
        first = pixel + dy * trusted.shape[1] - SEARCH_PX
        values = load8(trusted, first)
        if not is_filled:
            values = where(load8(raw, first) > 0, values, np.nan)
        nearest, farthest = minimum(values, nearest), maximum(values, farthest)
    inside = load8(LANE_NUMBERS, 0) <= 2 * SEARCH_PX
    return -largest(where(inside, -nearest, -np.inf)), largest(where(inside, farthest, -np.inf))


@kernel
def _snap(
    blocks: np.ndarray,
    pixels: np.ndarray,
    offsets: np.ndarray,
    noise: tuple[float, float, float],
    raw: np.ndarray,
    depth: np.ndarray,
    trusted: np.ndarray,
    slope_x: np.ndarray,
    slope_y: np.ndarray,
) -> None:
    stride, size = depth.shape[1], blocks.shape[1]
    depths, levels, slopes_x, slopes_y = depth.ravel(), trusted.ravel(), slope_x.ravel(), slope_y.ravel()
    measured = raw.ravel()
    for index in range(len(pixels)):
        pixel = np.uint64(pixels[index])
        centre = repeat(depths[pixel])
        most_lean = minimum(MOST_LEAN_SIGMAS * deviation_at(noise, centre), MOST_LEAN_SHARE * centre)
        distance_cost = DISTANCE_COST * centre
        # What the mask calls measured must not come from a filled pixel. Those are NaN in `raw`.
        is_filled = np.isnan(measured[pixel])
        for lane in range(0, size, LANES):
            estimate = load(blocks, index * size + lane)
            x, y = load(offsets, lane), load(offsets, size + lane)
            best, least_cost = centre, repeat(np.inf)
            for dy in range(-1, 2):
                for dx in range(-1, 2):
                    other = pixel + np.uint64(dy * stride + dx)
                    level = levels[other] if is_filled | (measured[other] > 0) else np.float32(np.nan)
                    surface = level + (x - dx) * slopes_x[other] + (y - dy) * slopes_y[other]
                    cost = abs(estimate - surface) + distance_cost * (
                        (x - dx) * (x - dx) + (y - dy) * (y - dy)
                    )
                    best, least_cost = where(cost < least_cost, surface, best), minimum(cost, least_cost)
            if np.isnan(levels[pixel]):
                for extreme in _extremes(trusted, raw, is_filled, pixels[index]):
                    cost = abs(estimate - extreme) + SEARCH_COST * centre
                    best, least_cost = where(cost < least_cost, extreme, best), minimum(cost, least_cost)
            store(
                blocks,
                index * size + lane,
                best + minimum(maximum(LEAN * (estimate - best), -most_lean), most_lean),
            )
