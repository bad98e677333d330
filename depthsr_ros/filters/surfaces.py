"""What each input pixel is: part of a smooth surface, on a surface at an edge, or mixed from two."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from depthsr_ros.compute.jit import helper, kernel
from depthsr_ros.compute.lanes import LANES, Lanes, bits, load, maximum, minimum, repeat, store, where
from depthsr_ros.compute.planes import Planes, deviation_at, minmod, row_span, store_flags
from depthsr_ros.compute.workers import Workers
from depthsr_ros.filters.mixing import mixes_edges
from depthsr_ros.filters.noise import Noise

# Each is a share of depth, to which one standard deviation of the frame's noise is added.
BEND_SHARE = 0.012
"""A second difference above this marks an edge."""
STEP_SHARE = 0.007
"""A pixel this far from the neighbours on both sides of it has no surface in common with either."""
JUMP_SHARE = 0.03
"""A neighbour this far away is another object."""
SLOPE_CHANGE = 0.35
"""A slope that changes by less than this share from one pixel to the next is a steep surface, not a step."""
RAMP_SHARE, RAMP_END = 0.1, 0.25
"""Where a camera mixes edges, a slope this steep is a blurred step if the next is under this part of it."""
MOST_SLOPE = 0.3
"""As a share of depth a pixel. A steeper plane, carried on to the next pixel, could pass the camera."""
SUPPORT, GAP_SUPPORT = 2, 4
"""Where a camera mixes edges, a pixel beside a jump needs this many neighbours on its own surface, or in a
narrow gap this many: a thin pole has two, while a sliver of background is seldom seen unmixed."""


class Surfaces(NamedTuple):
    """Planes that describe the surface through each pixel."""

    depth: np.ndarray
    trusted: np.ndarray
    """`depth`, but NaN where a pixel is not on any surface."""
    slope_x: np.ndarray
    slope_y: np.ndarray
    edge_flags: np.ndarray
    mixed_flags: np.ndarray
    """The edge pixels that are not trusted."""


def find_surfaces(depth: np.ndarray, noise: Noise, planes: Planes, workers: Workers) -> Surfaces:
    surfaces = Surfaces(
        depth, planes.new(), planes.new(), planes.new(), planes.new_flags(), planes.new_flags()
    )
    workers.run(_classify, planes.height, *surfaces, tuple(noise), mixes_edges(depth, planes), least=40)
    return surfaces


@helper
def _line(depth: np.ndarray, pixel: int, step: int, centre: Lanes) -> tuple[Lanes, Lanes, Lanes, Lanes]:
    """The four successive slopes along a line of five pixels; NaN where a pixel has no depth."""
    behind, ahead = load(depth, pixel - step), load(depth, pixel + step)
    return (
        behind - load(depth, pixel - 2 * step),
        centre - behind,
        ahead - centre,
        load(depth, pixel + 2 * step) - ahead,
    )


@helper
def _or(value: Lanes, otherwise: Lanes) -> Lanes:
    return where(value == value, value, otherwise)


@helper
def _slope_and_bend(depth: np.ndarray, pixel: int, step: int, centre: Lanes) -> tuple[Lanes, Lanes, Lanes]:
    """Along one axis: the mean slope, the slope that crosses no step, and the departure from a line."""
    far_behind, behind, ahead, far_ahead = _line(depth, pixel, step, centre)
    # Beside a hole, the next slope on the other side stands in for the missing one.
    behind, ahead = _or(behind, _or(far_ahead, repeat(0))), _or(ahead, _or(far_behind, repeat(0)))
    # A pixel half way down a step has no second difference, but its slope stops short on both sides.
    stops_short = minimum(abs(far_behind + far_ahead - behind - ahead), abs(behind + ahead))
    known = (far_behind == far_behind) & (far_ahead == far_ahead)
    bend = maximum(where(known, stops_short, 0), abs(ahead - behind))
    return (behind + ahead) * 0.5, minmod(behind, ahead), bend


@kernel
def _classify(
    start: int,
    stop: int,
    depth: np.ndarray,
    trusted: np.ndarray,
    slope_x: np.ndarray,
    slope_y: np.ndarray,
    edge_flags: np.ndarray,
    mixed_flags: np.ndarray,
    noise: tuple[float, float, float],
    mixing: bool,
) -> None:
    stride = depth.shape[1]
    for row in range(start, stop):
        first, end = row_span(depth, row)
        for pixel in range(first, end, LANES):
            centre = load(depth, pixel)
            sigma = deviation_at(noise, centre)
            gx, safe_gx, bend_x = _slope_and_bend(depth, pixel, 1, centre)
            gy, safe_gy, bend_y = _slope_and_bend(depth, pixel, stride, centre)
            bend = maximum(bend_x, bend_y)
            for step in (stride - 1, stride + 1):
                bend = maximum(
                    0.7 * abs(load(depth, pixel - step) + load(depth, pixel + step) - 2 * centre), bend
                )
            edge = mixed = bend > BEND_SHARE * centre + sigma
            if bits(edge):
                gx, gy = where(edge, safe_gx, gx), where(edge, safe_gy, gy)
                apart, jump = STEP_SHARE * centre + sigma, JUMP_SHARE * centre + sigma
                between = is_gap = has_jump = centre < 0
                support = repeat(0)
                for line, step in enumerate((1, stride, stride - 1, stride + 1)):
                    far_behind, behind, ahead, far_ahead = _line(depth, pixel, step, centre)
                    steady_behind = abs(behind - far_behind) < SLOPE_CHANGE * abs(behind)
                    steady_ahead = abs(ahead - far_ahead) < SLOPE_CHANGE * abs(ahead)
                    slope = minimum(abs(behind), abs(ahead))
                    halfway = (behind * ahead > 0) & (slope > apart * (1 + line // 2 * 0.5))
                    between |= halfway & ~(steady_behind | steady_ahead)
                    if mixing:
                        ends_behind = abs(far_behind) < RAMP_END * abs(behind)
                        ends_ahead = abs(far_ahead) < RAMP_END * abs(ahead)
                        between |= halfway & (slope > RAMP_SHARE * centre) & (ends_behind | ends_ahead)
                    is_gap |= (behind > jump) & (ahead < -jump)
                    has_jump |= (abs(behind) > jump) | (abs(ahead) > jump)
                    support = where((abs(behind) > apart) & ~steady_behind, support, support + 1)
                    support = where((abs(ahead) > apart) & ~steady_ahead, support, support + 1)
                if mixing:
                    between |= has_jump & (support < where(is_gap, GAP_SUPPORT, SUPPORT))
                mixed = edge & between
            store(trusted, pixel, where(mixed, np.nan, centre))
            most = _or(MOST_SLOPE * centre, repeat(0))
            store(slope_x, pixel, maximum(minimum(gx, most), -most))
            store(slope_y, pixel, maximum(minimum(gy, most), -most))
            store_flags(edge_flags, pixel, edge)
            store_flags(mixed_flags, pixel, mixed)
