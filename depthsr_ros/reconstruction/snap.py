"""`edges: sharp`: every estimate moves onto the nearest surface that the camera really saw."""

from __future__ import annotations

import numpy as np

from depthsr_ros.base.mask import FILLED, MIXED
from depthsr_ros.compute.jit import helper, kernel
from depthsr_ros.compute.lanes import (
    LANE_NUMBERS,
    LANES,
    bits,
    first_three,
    largest,
    load,
    load4,
    load16,
    maximum,
    minimum,
    repeat,
    repeat4,
    repeat16,
    store,
    where,
)
from depthsr_ros.filters.noise import Law, deviation_at
from depthsr_ros.filters.preprocessing import Prepared
from depthsr_ros.filters.surfaces import Surfaces
from depthsr_ros.reconstruction.output import Blocks

DISTANCE_COST = 0.008
"""Between two pixels of one surface the closer wins: a share of depth for each squared pixel of distance."""
STEEPNESS_COST = 0.6
"""The steeper a plane, the less it says about its neighbours: this part of its slope adds to that share."""
SEARCHES = ((3, 0.02), (7, 0.06))
"""Around a mixed pixel, the surfaces before and behind it within so many pixels are candidates too, at
this cost. The wider search finds the wall behind foliage, of which every near glimpse is mixed."""
PURE_SHARE = 0.008
"""A surface this close to the nearest or the farthest pixel around may be that pixel's own."""
LEAN, MOST_LEAN_SIGMAS, MOST_LEAN_SHARE = 0.05, 2.0, 0.003
"""A pixel keeps this part of its estimate's distance from the surface, but no more than the noise hides."""


def snap_blocks(blocks: Blocks, offsets: np.ndarray, frame: Prepared) -> None:
    """Snap `blocks` in place. `offsets` is `Output.block_offsets`."""
    _snap(blocks.values, blocks.pixels, offsets, frame.noise.law, frame.surfaces)


@helper
def _bounding_surfaces(surfaces: Surfaces, pixel: int, reach_px: int) -> tuple[float, float]:
    """The two surfaces within `reach_px` that a pixel is likeliest mixed from; ±Inf for want of one.

    Mixing only draws depths together, so they are the closest that lie beyond the range of its 3 × 3 pixels.
    """
    stride, low, high = surfaces.depth.shape[1], repeat4(np.inf), repeat4(0)
    for row in (-stride, 0, stride):
        around = load4(surfaces.depth, pixel + row - 1)
        low, high = minimum(around, low), maximum(around, high)
    least, most = min(first_three(low)) * (1 + PURE_SHARE), max(first_three(high)) * (1 - PURE_SHARE)
    nearer, farther = repeat16(-np.inf), repeat16(np.inf)
    for dy in range(-reach_px, reach_px + 1):
        first = pixel + dy * stride - reach_px
        values = where(load16(surfaces.mask, first) >= FILLED, load16(surfaces.depth, first), np.nan)
        nearer = where(values < least, maximum(values, nearer), nearer)
        farther = where(values > most, minimum(values, farther), farther)
    inside = load16(LANE_NUMBERS, 0) <= 2 * reach_px
    return largest(where(inside, nearer, -np.inf)), -largest(where(inside, -farther, -np.inf))


@kernel
def _snap(blocks: np.ndarray, pixels: np.ndarray, offsets: np.ndarray, law: Law, surfaces: Surfaces) -> None:
    """Move each estimate e to the candidate z with the least |e − z| + cost, and lean a little back to e.

    The candidates are the tangent planes of the 3 × 3 pixels around. A measured pixel takes only measured
    ones, and no pixel takes a mixed one.
    """
    stride, size = surfaces.depth.shape[1], blocks.shape[1]
    depths, levels, marks = surfaces.depth.ravel(), surfaces.inverse.ravel(), surfaces.mask.ravel()
    slopes_x, slopes_y = surfaces.slope_x.ravel(), surfaces.slope_y.ravel()
    for index in range(len(pixels)):
        pixel = np.uint64(pixels[index])
        centre, least_mark = repeat(depths[pixel]), max(marks[pixel], FILLED)
        for lane in range(0, size, LANES):
            estimate = load(blocks, index * size + lane)
            x, y = load(offsets, lane), load(offsets, size + lane)
            # With no candidate, a mixed pixel stays. Any other lies beyond its own plane's horizon there.
            best, least_cost = centre if marks[pixel] == MIXED else repeat(np.nan), repeat(np.inf)
            for dy in range(-1, 2):
                for dx in range(-1, 2):
                    other = pixel + np.uint64(dy * stride + dx)
                    level = levels[other] if marks[other] >= least_mark else np.float32(np.nan)
                    # Beyond its horizon a plane is infinitely far away.
                    surface = 1 / maximum(0, level + (x - dx) * slopes_x[other] + (y - dy) * slopes_y[other])
                    steepness = (abs(slopes_x[other]) + abs(slopes_y[other])) * depths[other]
                    distance_cost = centre * (
                        np.float32(DISTANCE_COST) + np.float32(STEEPNESS_COST) * steepness
                    )
                    cost = abs(estimate - surface) + distance_cost * (
                        (x - dx) * (x - dx) + (y - dy) * (y - dy)
                    )
                    best, least_cost = where(cost < least_cost, surface, best), minimum(cost, least_cost)
            for reach_px, search_cost in SEARCHES:
                if marks[pixel] == MIXED and bits(least_cost > search_cost * centre):
                    for extreme in _bounding_surfaces(surfaces, pixels[index], reach_px):
                        cost = abs(estimate - extreme) + search_cost * centre
                        best, least_cost = where(cost < least_cost, extreme, best), minimum(cost, least_cost)
            most_lean = best * minimum(MOST_LEAN_SIGMAS * deviation_at(law, 1 / best) * best, MOST_LEAN_SHARE)
            lean = minimum(maximum(LEAN * (estimate - best), -most_lean), most_lean)
            store(blocks, index * size + lane, best + lean)
