"""What the history holds for each pixel of the current frame.

The pixel is carried into the history and looked up there. Nothing is carried forward, so what the camera no
longer sees cannot linger.
"""

from __future__ import annotations

import numpy as np

from depthsr_ros.compute.jit import helper
from depthsr_ros.compute.lanes import (
    LANE_NUMBERS,
    LANES,
    Lanes,
    bits,
    load,
    lowest_bit,
    repeat,
    root,
    store,
    where,
)
from depthsr_ros.compute.planes import or_zero, row_span
from depthsr_ros.fusion.memory import OTHER_SURFACE_SHARE, Memory
from depthsr_ros.fusion.optics import Optics, Rows, carried, ray_at, rounded

BEND_SIGMAS = 5.0
"""The history is not interpolated across a second difference of this many deviations."""
_OFFSET, _ACROSS, _DOWN, _GROWTH, _GUESS, ROUTE_ROWS = range(6)


@helper
def plan_routes(
    current: np.ndarray,
    old: Memory,
    row: int,
    shape: tuple[int, int],
    pose: Rows,
    optics: Optics,
    routes: np.ndarray,
) -> None:
    """For each pixel of a row: the offset to the nearest in `old`, or NaN, and the fractions left over."""
    (height, width), stride = shape, current.shape[1]
    first, end = row_span(current, row)
    for at in range(0, end - first, LANES):
        w, column = load(current, first + at), load(LANE_NUMBERS, 0) + at
        guess = where(w == w, w, load(old.w, first + at))  # A dropout is looked up at its last depth.
        x, y = ray_at(column, repeat(row), optics)
        across, down, growth = carried(x, y, guess, pose, optics)
        whole_across, whole_down = rounded(across), rounded(down)
        inside = abs(column + whole_across - (width - 1) / 2) < width / 2
        inside &= (abs(whole_down + (row - (height - 1) / 2)) < height / 2) & (growth > 0.5)
        store(routes, _OFFSET * stride + at, where(inside, whole_down * stride + whole_across, np.nan))
        store(routes, _ACROSS * stride + at, across - whole_across)
        store(routes, _DOWN * stride + at, down - whole_down)
        store(routes, _GROWTH * stride + at, growth)
        store(routes, _GUESS * stride + at, guess)


@helper
def _towards(centre: Lanes, behind: Lanes, ahead: Lanes, shift: Lanes, most_bend: Lanes) -> Lanes:
    """The change from `centre` to a point `shift` pixels ahead.

    It follows the parabola through the three, which blurs far less than a line when done frame after frame.
    At an edge it follows the gentler slope for up to a deviation. Beyond that it is NaN: the pixel is mixed,
    or on something too thin to interpolate.
    """
    rise, earlier_rise = ahead - centre, centre - behind
    bend, gentler = rise - earlier_rise, where(abs(rise) < abs(earlier_rise), rise, earlier_rise)
    at_edge = where(abs(gentler * shift) * BEND_SIGMAS > most_bend, np.nan, or_zero(gentler))
    return shift * where(abs(bend) < most_bend, earlier_rise + bend * (0.5 * shift + 0.5), at_edge)


@helper
def follow_routes(routes: np.ndarray, old: Memory, new: Memory, row: int, frame_noise: float) -> None:
    """Fill a row of `new` from `old`, with depth as the current frame would see it."""
    plane, stride = old.w, old.w.shape[1]
    first, end = row_span(plane, row)
    for at in range(0, end - first, LANES):
        offsets, pixel = load(routes, _OFFSET * stride + at), first + at
        waiting = bits(offsets == offsets)
        if not waiting:
            store(new.w, pixel, repeat(np.nan))
            store(new.looks, pixel, repeat(1))
            continue
        offset = routes[_OFFSET, np.uint64(at + lowest_bit(waiting))]
        these, source = offsets == offset, pixel + int(offset)
        centre = where(these, load(plane, source), np.nan)
        left, right = load(plane, source - 1), load(plane, source + 1)
        above, below = load(plane, source - stride), load(plane, source + stride)
        looks, noise = load(old.looks, source), load(old.noise, source)
        waiting &= ~bits(these)
        while waiting:  # Neighbours mostly shift alike, so plain loads serve far faster than gathers.
            offset = routes[_OFFSET, np.uint64(at + lowest_bit(waiting))]
            these, source = offsets == offset, pixel + int(offset)
            centre = where(these, load(plane, source), centre)
            left, right = (
                where(these, load(plane, source - 1), left),
                where(these, load(plane, source + 1), right),
            )
            above = where(these, load(plane, source - stride), above)
            below = where(these, load(plane, source + stride), below)
            looks = where(these, load(old.looks, source), looks)
            noise = where(these, load(old.noise, source), noise)
            waiting &= ~bits(these)
        store(new.looks, pixel, looks)
        store(new.noise, pixel, noise)
        guess, growth = load(routes, _GUESS * stride + at), load(routes, _GROWTH * stride + at)
        most_bend = BEND_SIGMAS * frame_noise * root(guess)
        found = centre + _towards(centre, left, right, load(routes, _ACROSS * stride + at), most_bend)
        found += _towards(centre, above, below, load(routes, _DOWN * stride + at), most_bend)
        change = (found * growth - guess) * growth
        store(new.w, pixel, where(abs(change) < OTHER_SURFACE_SHARE * guess, guess + change, np.nan))
