"""What each input pixel is: part of a smooth surface, on a surface at an edge, or mixed from two."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from depthsr_ros.base.mask import FILLED, MIXED
from depthsr_ros.compute.jit import helper, kernel
from depthsr_ros.compute.lanes import LANES, Lanes, Mask, bits, load, maximum, minimum, repeat, store, where
from depthsr_ros.compute.planes import Planes, minmod, or_zero, row_span, store_flags
from depthsr_ros.compute.workers import Workers
from depthsr_ros.filters.mixing import BLURRING, MIXING, PLANAR_CHANGE, ZONED
from depthsr_ros.filters.noise import Law, Noise, deviation_at, region_factor
from depthsr_ros.filters.speckle import is_coarse

# Each is a share of inverse depth, to which one standard deviation of the frame's noise is added.
BEND_SHARE = 0.012
"""A second difference above this marks an edge."""
STEP_SHARE = 0.007
"""A pixel this far from the neighbours on both sides of it has no surface in common with either."""
JUMP_SHARE = 0.03
"""A neighbour this far away is another object, or on a steep slope."""
DIAGONAL_BEND, DIAGONAL_STEP = 0.7, 1.5
"""Diagonal neighbours are farther off: their bend counts less, and their step must be greater."""
SLOPE_CHANGE = 0.25
"""A slope that changes by less than this share from one pixel to the next is a steep surface, not a step."""
SMEAR_PX, SMEAR_END = 9, 0.25
"""A steep slope that falls under this part of itself within so many pixels both ways may be a smear."""
RAMP_SHARE = 0.1
"""A camera that mixes edges without blurring them smears nothing gentler than this."""
MOST_BENT_SLOPE = 0.03
"""As a share of inverse depth a pixel. Only a plane is carried on more steeply than this."""
UNRESOLVED_SHARE = 0.6
"""Of a crest's prominence. Where its two neighbours lie this far behind it together, it is all blur."""
PLANE_SLACK = 0.15
"""On a steep plane, a step is no step if this part of the slope makes up for it."""
SUPPORT, GAP_SUPPORT = 2, 3
"""Where a camera mixes edges, a pixel beside a jump needs this many neighbours on its own surface, or in a
narrow gap this many: a thin pole has two, while a sliver of background is seldom seen unmixed."""


class Surfaces(NamedTuple):
    """Planes that describe the surface through each pixel."""

    inverse: np.ndarray
    """1 / z in 1/m. The slopes are its change from one pixel to the next."""
    slope_x: np.ndarray
    slope_y: np.ndarray
    depth: np.ndarray
    """z in metres, in which time of flight mixes surfaces and dictionaries work."""
    mask: np.ndarray
    """uint8, with `MIXED` where a pixel is on no surface."""
    edge_flags: np.ndarray
    mixed_flags: np.ndarray


def find_surfaces(
    inverse: np.ndarray, mask: np.ndarray, noise: Noise, mixing: int, planes: Planes, workers: Workers
) -> Surfaces:
    """Lowers `mask` in place, where a pixel is mixed or may be smeared."""
    surfaces = Surfaces(
        inverse, planes.new(), planes.new(), planes.new(), mask, planes.new_flags(), planes.new_flags()
    )
    workers.run(
        _classify, planes.height, surfaces, noise.law, noise.regions, mixing, is_coarse(planes), least=40
    )
    return surfaces


@helper
def _line(inverse: np.ndarray, pixel: int, step: int, centre: Lanes) -> tuple[Lanes, Lanes, Lanes, Lanes]:
    """The four successive slopes along a line of five pixels; NaN where a pixel has no depth."""
    behind, ahead = load(inverse, pixel - step), load(inverse, pixel + step)
    return (
        behind - load(inverse, pixel - 2 * step),
        centre - behind,
        ahead - centre,
        load(inverse, pixel + 2 * step) - ahead,
    )


@helper
def _slope_and_bend(inverse: np.ndarray, pixel: int, step: int, centre: Lanes) -> tuple[Lanes, Lanes]:
    """Along one axis: the mean slope, and the departure from a line."""
    far_behind, behind, ahead, far_ahead = _line(inverse, pixel, step, centre)
    # A pixel half way down a step has no second difference, but its slope stops short on both sides.
    stops_short = minimum(abs(behind + ahead), abs(far_behind + far_ahead - behind - ahead))
    # Beside a hole, the next slope on the other side stands in for the missing one.
    behind = where(behind == behind, behind, or_zero(far_ahead))
    ahead = where(ahead == ahead, ahead, or_zero(far_behind))
    return (behind + ahead) * 0.5, maximum(stops_short, abs(ahead - behind))


@helper
def _or_next(slope: Lanes, opposite: Lanes, next_opposite: Lanes) -> Lanes:
    """`slope`; or, beside a hole, the next one on the other side, unless a step lies between."""
    return where(slope == slope, slope, where(2 * abs(next_opposite) > abs(opposite), next_opposite, 0))


@helper
def _slope_at_edge(inverse: np.ndarray, pixel: int, step: int, centre: Lanes, coarse: bool) -> Lanes:
    """A slope that crosses no step: a plane's on one side, or else the gentler of the two at the pixel."""
    far_behind, behind, ahead, far_ahead = _line(inverse, pixel, step, centre)
    slope = minmod(_or_next(behind, ahead, far_ahead), _or_next(ahead, behind, far_behind))
    most = or_zero(MOST_BENT_SLOPE * centre)
    slope = maximum(minimum(slope, most), -most)
    before = load(inverse, pixel - 2 * step) - load(inverse, pixel - 3 * step)
    after = load(inverse, pixel + 3 * step) - load(inverse, pixel + 2 * step)
    for near, second, third in (
        (ahead, far_ahead, after),
        (behind, far_behind, before),
        (behind, ahead, far_ahead),
        (ahead, behind, far_behind),
    ):
        # Where there is no room for a third slope to agree, two will do that agree more closely.
        change, most = abs(near - second), PLANAR_CHANGE * abs(second)
        planar = (change < most) & (abs(second - third) < most)
        close = 3 * change < most
        # A coarse sensor may see a floor in just three rows, and nothing has smoothed their noise.
        planar |= close | (1.5 * change < most) & (third != third) if coarse else close & (third != third)
        slope = where(planar, minmod(near, second), slope)
    return slope


@helper
def _is_mixed(inverse: np.ndarray, pixel: int, centre: Lanes, sigma: Lanes, mixing: bool) -> Mask:
    """Whether a pixel is part way down a step along some line, or, if `mixing`, short of neighbours."""
    stride, apart, jump = inverse.shape[1], STEP_SHARE * centre + sigma, JUMP_SHARE * centre + sigma
    between = is_gap = has_jump = centre < 0
    support = repeat(0)
    for line, step in enumerate((1, stride, stride - 1, stride + 1)):
        far_behind, behind, ahead, far_ahead = _line(inverse, pixel, step, centre)
        steady_behind = abs(behind - far_behind) < SLOPE_CHANGE * abs(behind)
        steady_ahead = abs(ahead - far_ahead) < SLOPE_CHANGE * abs(ahead)
        least = apart * (DIAGONAL_STEP if line >= 2 else 1.0)
        halfway = (behind * ahead > 0) & (minimum(abs(behind), abs(ahead)) > least)
        # A plane that a hole or the frame's border cuts short has only these two slopes to agree. A
        # diagonal that is cut short says nothing: it may cross the foot of a wall.
        cut_short = (far_behind != far_behind) | (far_ahead != far_ahead)
        planar = cut_short & (abs(ahead - behind) < PLANAR_CHANGE * abs(ahead))
        between |= halfway & ~(steady_behind | steady_ahead | (cut_short if line >= 2 else planar))
        if mixing:
            is_gap |= (behind < -jump) & (ahead > jump)
            has_jump |= (abs(behind) > jump) | (abs(ahead) > jump)
            support = where((abs(behind) > apart) & ~steady_behind, support, support + 1)
            support = where((abs(ahead) > apart) & ~steady_ahead, support, support + 1)
    # A near pixel with no neighbour at all is a thin thing's return, or speckle removal would have taken it.
    return between | has_jump & (support < where(is_gap, GAP_SUPPORT, SUPPORT)) & (is_gap | (support > 0))


@helper
def _levels_off(inverse: np.ndarray, pixel: int, step: int, slope: Lanes) -> Mask:
    """Whether `slope`, the change a `step`, falls under `SMEAR_END` of itself within `SMEAR_PX` steps."""
    here = load(inverse, pixel + step)
    ended = here < 0
    for distance in range(2, SMEAR_PX + 1):
        there = load(inverse, pixel + distance * step) + 0 * here  # A hole ends the search.
        ended, here = ended | ((there - here) * slope < SMEAR_END * slope * slope), there
    return ended


@helper
def _is_smeared(
    inverse: np.ndarray, pixel: int, step: int, centre: Lanes, sigma: Lanes, own_slope: Lanes
) -> tuple[Mask, Mask]:
    """Whether a pixel is on a short, steep slope between two surfaces; and inside one that is no plane."""
    far_behind, behind, ahead, far_ahead = _line(inverse, pixel, step, centre)
    gentler, slope = minmod(behind, ahead), (behind + ahead) * 0.5
    inside = (abs(gentler) > STEP_SHARE * centre + sigma) & (abs(slope) > JUMP_SHARE * centre)
    smeared = inside | (abs(own_slope) > MOST_BENT_SLOPE * centre)  # At its end, a pixel is partly on it.
    if bits(smeared):
        smeared &= _levels_off(inverse, pixel, step, slope) & _levels_off(inverse, pixel, -step, -slope)
    # Three slopes in a row must agree: any blur has two that do.
    change = minimum(abs(far_behind - ahead), abs(far_ahead - behind))
    planar = maximum(change, abs(ahead - behind)) < PLANAR_CHANGE * abs(gentler)
    return smeared, smeared & inside & ~planar


@helper
def _is_overshadowed(inverse: np.ndarray, pixel: int, centre: Lanes, sigma: Lanes) -> Mask:
    """Whether a pixel has something nearer beside it, which a blur mixes in."""
    stride, nearest = inverse.shape[1], centre
    for step in (-stride - 1, -stride, 1 - stride, -1, 1, stride - 1, stride, stride + 1):
        nearest = maximum(load(inverse, pixel + step), nearest)
    return nearest - centre > STEP_SHARE * centre + sigma


@helper
def _is_cut_short(inverse: np.ndarray, pixel: int) -> Mask:
    """Whether a hole or the border lies two pixels away, which leaves a smear looking like a plane."""
    two_rows = 2 * inverse.shape[1]
    around = load(inverse, pixel - 2) + load(inverse, pixel + 2)
    around = around + load(inverse, pixel - two_rows) + load(inverse, pixel + two_rows)
    return around != around


@helper
def _is_unresolved(inverse: np.ndarray, pixel: int, step: int, centre: Lanes) -> Mask:
    """Whether a pixel is the crest of something thinner than the blur, and so short of that thing's depth."""
    z = 1 / centre
    # Among slats, the farthest pixel is the second one out; the third is on the next slat.
    before = minimum(load(inverse, pixel - 2 * step), load(inverse, pixel - 3 * step))
    after = minimum(load(inverse, pixel + 2 * step), load(inverse, pixel + 3 * step))
    prominence = 1 / maximum(before, after) - z
    flanks = 1 / load(inverse, pixel - step) + 1 / load(inverse, pixel + step) - 2 * z
    return (prominence > 2 * JUMP_SHARE * z) & (flanks > UNRESOLVED_SHARE * prominence)


@kernel
def _classify(
    start: int, stop: int, surfaces: Surfaces, law: Law, regions: np.ndarray, mixing: int, coarse: bool
) -> None:
    """Fill in `surfaces` from its inverse depth.

    An edge pixel bends along a row, column or diagonal. A smeared pixel is a guess, and where the camera
    mixes edges it counts as mixed, unless it lies in a plane.
    """
    inverse, slope_x, slope_y, depth, mask, edge_flags, mixed_flags = surfaces
    stride = inverse.shape[1]
    for row in range(start, stop):
        first, end = row_span(inverse, row)
        for pixel in range(first, end, LANES):
            centre = load(inverse, pixel)
            gx = gy = repeat(0)
            if bits(centre == centre):
                sigma = deviation_at(law, centre) * region_factor(regions, row, pixel - first)
                gx, bend_x = _slope_and_bend(inverse, pixel, 1, centre)
                gy, bend_y = _slope_and_bend(inverse, pixel, stride, centre)
                bend = maximum(bend_x, bend_y)
                for step in (stride - 1, stride + 1):
                    diagonal = load(inverse, pixel - step) + load(inverse, pixel + step) - 2 * centre
                    bend = maximum(DIAGONAL_BEND * abs(diagonal), bend)
                edge = bend > BEND_SHARE * centre + sigma
                if bits(edge | (abs(gx) + abs(gy) > JUMP_SHARE * centre)):
                    steep = maximum(abs(gx), abs(gy)) > RAMP_SHARE * centre
                    gx = where(edge, _slope_at_edge(inverse, pixel, 1, centre, coarse), gx)
                    gy = where(edge, _slope_at_edge(inverse, pixel, stride, centre, coarse), gy)
                    smeared_x, bent_x = _is_smeared(inverse, pixel, 1, centre, sigma, gx)
                    smeared_y, bent_y = _is_smeared(inverse, pixel, stride, centre, sigma, gy)
                    steepness = maximum(maximum(abs(gx), abs(gy)) - MOST_BENT_SLOPE * centre, 0)
                    mixed = edge & _is_mixed(
                        inverse, pixel, centre, sigma + PLANE_SLACK * steepness, mixing >= MIXING
                    )
                    guess = smeared_x | smeared_y
                    if mixing == ZONED:
                        mixed = guess = centre < 0
                    if mixing == BLURRING:
                        mixed |= bent_x | bent_y
                        doubtful = edge | steep & _is_cut_short(inverse, pixel)
                        guess |= doubtful & _is_overshadowed(inverse, pixel, centre, sigma)
                        guess |= _is_unresolved(inverse, pixel, 1, centre)
                        guess |= _is_unresolved(inverse, pixel, stride, centre)
                    elif mixing == MIXING:
                        mixed |= (bent_x | bent_y) & steep
                    store(
                        mask,
                        pixel,
                        where(mixed, MIXED, where(guess, FILLED, load(mask, pixel))),
                    )
                    store_flags(edge_flags, pixel, edge | mixed)
                    store_flags(mixed_flags, pixel, mixed)
            store(depth, pixel, 1 / centre)
            store(slope_x, pixel, gx)
            store(slope_y, pixel, gy)
