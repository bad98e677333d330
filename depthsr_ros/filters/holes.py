"""Hole filling by an iterative bilateral filter that never blends two surfaces. All is in inverse depth."""

from __future__ import annotations

import numpy as np

from depthsr_ros.base.mask import FILLED
from depthsr_ros.compute.jit import helper, kernel
from depthsr_ros.compute.lanes import (
    LANE_NUMBERS,
    Lanes,
    largest,
    load4,
    load8,
    maximum,
    repeat4,
    repeat8,
    total,
    where,
)
from depthsr_ros.compute.planes import BORDER
from depthsr_ros.compute.workers import Workers
from depthsr_ros.filters.bars import bars_beside
from depthsr_ros.filters.speckle import Measured

SURFACE_SHARE = 0.04
"""Depths that differ by less than this share belong to one surface."""
NEAR_MAJORITY = 0.55
"""The share of the vote that the nearer surface needs: a close one goes behind, where shadows fall."""
SURE_MAJORITY = 0.9
"""A camera that matches or filters over a window shifts outlines by pixels. A gap between two of its surfaces
is then as likely the one as the other, so a surface needs this share of the vote."""
ITERATIONS = 2
_THIN_SPAN_PX = 2
"""One surface this close on both sides decides alone: a gap in a thin pole is the pole's."""
_RAYS = 8
_GRILLE_BARS = 6
"""Of the rays, so many meet bars in a grille. In an open slot, one is enough."""
_BRIDGE_WEIGHT, _ONE_SIDED_WEIGHT = 8, 0.25
"""In the mean, over distance squared: a depth interpolated across the gap, and one carried in from a side."""
_ONWARD_SHARE = 0.1
"""A pixel after which depth jumps on by this share of the jump to it is mixed from two surfaces."""


def fill_holes(
    inverse: np.ndarray, pixels: np.ndarray, measured: Measured, only_sure: bool, workers: Workers
) -> None:
    """Fill `pixels` of the plane `inverse` in place, and add them to `measured`, marked as filled.

    The spaces between bars stay empty. With `only_sure`, so do pixels whose vote is split between surfaces.
    """
    values = np.empty(len(pixels), np.float32)
    workers.run(_seed, len(pixels), inverse, pixels, SURE_MAJORITY * only_sure, values, least=512)
    _commit(inverse, pixels, values, *measured)
    for _ in range(ITERATIONS):
        workers.run(_smooth, len(pixels), inverse, pixels, values, least=8192)
        _commit(inverse, pixels, values, *measured)


@helper
def _range_weights(values: Lanes, reference: Lanes) -> Lanes:
    """max(1 − d², 0), where d is the distance from `reference` in units of `SURFACE_SHARE` of it."""
    distance = (values - reference) / (SURFACE_SHARE * reference)
    return maximum(1 - distance * distance, 0)


@helper
def _look(flat: np.ndarray, pixel: int, step: int) -> tuple[float, int, float]:
    """The first depth along a ray, its distance, and how depth goes on changing beyond it."""
    distance = 1
    while distance < BORDER - 1 and np.isnan(flat[pixel + distance * step]):
        distance += 1
    found = flat[pixel + distance * step]
    return found, distance, flat[pixel + (distance + 1) * step] - found


@helper
def _is_between(opposite: float, found: float, beyond: float) -> bool:
    """Whether depth, having jumped from `opposite` to `found`, jumps on the same way by `beyond`."""
    jump = found - opposite
    return jump * beyond > 0 and abs(beyond) > max(SURFACE_SHARE * found, _ONWARD_SHARE * abs(jump))


@helper
def _cast_votes(
    flat: np.ndarray, pixel: int, stride: int, votes: np.ndarray, say: np.ndarray, weights: np.ndarray
) -> tuple[int, float]:
    """Look both ways along the row, the column and the diagonals. Each ray that finds depth casts a vote.

    Writes each vote's depth, its `say` in the choice of a surface, and its weight in the mean on that
    surface. Returns their count, and the nearest depth that bridges a thin gap, or 0.
    No vote is cast between bars, unless the row or the column crosses a gap in something wider.
    """
    count, bridge, bars, crossed, is_slot = 0, 0.0, 0, False, False
    for step in (1, stride, stride - 1, stride + 1):
        ahead, to_ahead, beyond_ahead = _look(flat, pixel, step)
        behind, to_behind, beyond_behind = _look(flat, pixel, -step)
        span = to_ahead + to_behind
        slope = (ahead - behind) / span
        sides = 0 if crossed else bars_beside(flat, pixel, step, to_ahead, to_behind)
        bars += sides
        if step in (1, stride):
            crossed |= sides == 0 and slope == slope
            is_slot |= slope != slope
        say[count] = say[count + 1] = 1 / span  # A line across a gap knows more than one along it.
        steady = abs(beyond_ahead - slope) + abs(beyond_behind + slope) < abs(slope)
        if steady or abs(ahead - behind) < SURFACE_SHARE * ahead:  # One surface on both sides.
            votes[count] = votes[count + 1] = ahead - slope * to_ahead
            weights[count] = weights[count + 1] = _BRIDGE_WEIGHT / span**2
            if span <= _THIN_SPAN_PX:
                bridge = max(bridge, votes[count])
            count += 2
            continue
        # A mixed pixel must not spread: the gap goes to the other side, which then shows it as mixed.
        if _is_between(behind, ahead, beyond_ahead):
            ahead = behind
        elif _is_between(ahead, behind, beyond_behind):
            behind = ahead
        for found, distance in ((ahead, to_ahead), (behind, to_behind)):
            if found > 0:
                votes[count], weights[count] = found, _ONE_SIDED_WEIGHT / distance**2
                count += 1
    return (0, 0.0) if bars >= (1 if is_slot else _GRILLE_BARS) and not crossed else (count, bridge)


@helper
def _elected(ballots: Lanes, votes: np.ndarray, say: np.ndarray, count: int) -> float:
    """The nearest vote that, with those before it, has over `NEAR_MAJORITY` of the say: a weighted median."""
    say_up_to = repeat8(0)
    for vote in range(count):
        say_up_to = where(votes[vote] >= ballots, say_up_to + say[vote], say_up_to)
    return largest(where(say_up_to > NEAR_MAJORITY * largest(say_up_to), ballots, 0))


@kernel
def _seed(
    start: int, stop: int, inverse: np.ndarray, pixels: np.ndarray, majority: float, values: np.ndarray
) -> None:
    """Choose each pixel's surface by a vote of eight rays, and take the bilateral mean of those on it."""
    flat = inverse.ravel()
    votes, say, weights = (
        np.zeros(_RAYS, np.float32),
        np.zeros(_RAYS, np.float32),
        np.zeros(_RAYS, np.float32),
    )
    for index in range(start, stop):
        count, bridge = _cast_votes(flat, pixels[index], inverse.shape[1], votes, say, weights)
        cast = load8(LANE_NUMBERS, 0) < count
        ballots = where(cast, load8(votes, 0), 0)
        surface = max(_elected(ballots, votes, say, count), bridge)
        weight = where(cast, load8(weights, 0) * _range_weights(ballots, repeat8(surface)), 0)
        mean = total(where(cast, weight * ballots, 0)) / total(weight)
        shares = where(cast, load8(say, 0), 0)
        enclosed = total(shares) == _RAYS / 2  # As a removed speckle is, which must leave no hole.
        sure = enclosed or bridge > 0 or total(where(weight > 0, shares, 0)) >= majority * total(shares)
        values[index] = mean if sure else np.nan


@kernel
def _smooth(start: int, stop: int, inverse: np.ndarray, pixels: np.ndarray, values: np.ndarray) -> None:
    """A bilateral step: the mean of the 3 × 3 pixels around each, by their `_range_weights` from it."""
    flat, stride, near = inverse.ravel(), inverse.shape[1], load4(LANE_NUMBERS, 0) < 3
    for index in range(start, stop):
        centre, summed, summed_weight = repeat4(flat[np.uint64(pixels[index])]), repeat4(0), repeat4(0)
        for row in (-stride, 0, stride):
            around = load4(inverse, pixels[index] + row - 1)
            weight = _range_weights(around, centre)
            summed, summed_weight = (
                where(weight > 0, summed + weight * around, summed),
                summed_weight + weight,
            )
        values[index] = total(where(near, summed, 0)) / total(where(near, summed_weight, 0))


@kernel
def _commit(
    inverse: np.ndarray, pixels: np.ndarray, values: np.ndarray, mask: np.ndarray, flags: np.ndarray
) -> None:
    """Write those `values` that are depth to their `pixels`, and mark them as filled."""
    levels, marks = inverse.ravel(), mask.ravel()
    for index, pixel in enumerate(pixels):
        if values[index] > 0:
            levels[pixel], marks[pixel] = values[index], FILLED
            flags[pixel >> 3] |= 1 << (pixel & 7)
