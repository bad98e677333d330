"""Planes on a coarse sensor, where a row or a column is often too short to show a zone's slope."""

from __future__ import annotations

import numpy as np

from depthsr_ros.base.mask import FILLED, MIXED
from depthsr_ros.compute.planes import flagged_pixels
from depthsr_ros.filters.mixing import PLANAR_CHANGE
from depthsr_ros.filters.surfaces import BEND_SHARE, MOST_BENT_SLOPE, Surfaces

_ROUNDS = 2
_MOST_GENTLE = 1.001 * MOST_BENT_SLOPE
"""A slope that was cut down to that limit may have been rounded up."""


def extend_planes(surfaces: Surfaces) -> None:
    """Give an edge pixel the steep slopes that it lacks, from a neighbour whose plane runs through it.

    Such a pixel is not mixed, though it stays a guess.
    """
    levels, marks = surfaces.inverse.ravel(), surfaces.mask.ravel()
    slopes = surfaces.slope_x.ravel(), surfaces.slope_y.ravel()
    pixels, stride = flagged_pixels(surfaces.edge_flags), surfaces.inverse.shape[1]
    for axis, sign in ((1, 1), (1, -1), (0, 1), (0, -1)) * _ROUNDS:
        others = pixels + sign * (1, stride)[axis]
        rise = sign * slopes[axis][others]
        is_steep = (abs(rise) > 2 * MOST_BENT_SLOPE * levels[others]) & (marks[others] >= FILLED)
        tolerance = PLANAR_CHANGE / 2 * abs(rise) + 2 * BEND_SHARE * levels[pixels]
        on_plane = is_steep & (abs(levels[others] - rise - levels[pixels]) < tolerance)
        for pixel in pixels[on_plane & (marks[pixels] == MIXED)]:
            marks[pixel] = FILLED
            surfaces.mixed_flags[pixel >> 3] ^= np.uint8(1 << (pixel & 7))
        for slope in slopes:
            lacks = on_plane & (abs(slope[pixels]) <= _MOST_GENTLE * levels[pixels])
            slope[pixels[lacks]] = slope[others[lacks]]
