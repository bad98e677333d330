"""The nearer and the farther measured surface around a pixel, and the colour of each.

Eight rays leave the pixel, and pass over filled and mixed pixels. The first measured pixel on each is a
witness, as is the pixel itself if it was measured.
"""

from __future__ import annotations

import numpy as np

from depthsr_ros.base.mask import MEASURED, NO_DEPTH
from depthsr_ros.compute.jit import helper
from depthsr_ros.compute.lanes import Float, Lanes, repeat4
from depthsr_ros.compute.planes import BORDER
from depthsr_ros.filters.surfaces import Surfaces
from depthsr_ros.reconstruction.colour.picture import Picture, dot, nearest_colour

RAYS = np.array([(1, 0), (-1, 0), (0, 1), (0, -1), (1, 1), (-1, -1), (1, -1), (-1, 1), (0, 0)], np.int32)
"""x and y. The last finds the pixel itself."""
MOST_DISTANCE_PX = BORDER - 4
MOST_CARRY_PX = 2
"""A witness's slope is followed this far at most."""

SAME_SHARE = np.float32(0.03)
"""The pixel beyond a witness is on its surface if their depths are within this share."""

_ZERO, _ONE = np.float32(0), np.float32(1)


@helper
def find_witnesses(
    surfaces: Surfaces, pixel: int, levels: np.ndarray, distances: np.ndarray
) -> tuple[Float, Float]:
    """Write each ray's length, and the depth of its witness's plane at `pixel` (NaN if it has none).

    Returns the least and the greatest of those. A slanted surface thus shows no jump, however steep.
    """
    near, far, marks = np.float32(np.inf), _ZERO, surfaces.mask.flat
    for ray in range(len(RAYS)):
        step, distance = RAYS[ray, 1] * surfaces.mask.shape[1] + RAYS[ray, 0], 1
        at = np.uint64(pixel + step)
        while step and NO_DEPTH != marks[at] != MEASURED and distance < MOST_DISTANCE_PX:
            at, distance = at + np.uint64(step), distance + 1
        slope = (
            np.float32(RAYS[ray, 0]) * surfaces.slope_x.flat[at]
            + np.float32(RAYS[ray, 1]) * surfaces.slope_y.flat[at]
        )
        level = _ONE / (surfaces.inverse.flat[at] - np.float32(min(distance, MOST_CARRY_PX)) * slope)
        level = level if (marks[at] == MEASURED) & (level > _ZERO) & (level < np.inf) else np.float32(np.nan)
        levels[ray], distances[ray] = level, distance
        near, far = level if level < near else near, level if level > far else far
    return near, far


@helper
def side_colours(
    picture: Picture, surfaces: Surfaces, x: int, y: int, leans: np.ndarray, distances: np.ndarray
) -> tuple[Lanes, Lanes, Float, Float, Float]:
    """The mean colours of the near and the far side of the pixel (x, y), their variances and balance.

    `leans` is 1 for a witness on the near surface, -1 on the far one, and 0 for none. The pixel beyond a
    witness counts too if it is on the same surface, since blur mixes less of the other side into it.
    Each has the weight |lean| / (2 + distance²). The balance is 1 if the near side has all the weight.
    """
    near = far = near_squares = far_squares = repeat4(0)
    near_weight = far_weight = np.float32(1e-20)
    depths, stride = surfaces.depth.flat, surfaces.depth.shape[1]
    for ray in range(len(RAYS)):
        dx, dy = distances[ray] * RAYS[ray, 0], distances[ray] * RAYS[ray, 1]
        far_x, far_y = dx + RAYS[ray, 0], dy + RAYS[ray, 1]
        depth = depths[np.uint64((y + dy) * stride + x + dx)]
        beyond = depths[np.uint64((y + far_y) * stride + x + far_x)]
        goes_on = (abs(beyond - depth) < SAME_SHARE * depth) & (ray < len(RAYS) - 1)
        first, second = nearest_colour(picture, x + dx, y + dy), nearest_colour(picture, x + far_x, y + far_y)
        first_weight = _ONE / np.float32(2 + dx * dx + dy * dy)
        second_weight = np.float32(goes_on) / np.float32(2 + far_x * far_x + far_y * far_y)
        summed = first_weight * first + second_weight * second
        squares = first_weight * first * first + second_weight * second * second
        to_near, to_far = max(leans[ray], _ZERO), max(-leans[ray], _ZERO)
        near, near_squares = near + to_near * summed, near_squares + to_near * squares
        far, far_squares = far + to_far * summed, far_squares + to_far * squares
        near_weight += to_near * (first_weight + second_weight)
        far_weight += to_far * (first_weight + second_weight)
    near, far = near / near_weight, far / far_weight
    near_variance = max(dot(near_squares / near_weight - near * near, repeat4(1)), _ZERO)
    far_variance = max(dot(far_squares / far_weight - far * far, repeat4(1)), _ZERO)
    return near, far, near_variance, far_variance, (near_weight - far_weight) / (near_weight + far_weight)


@helper
def towards_near(leans: np.ndarray, distances: np.ndarray) -> tuple[float, float, float]:
    """x and y of the unit vector across the outline towards the near side, and how clearly there is one."""
    x = y = _ZERO
    for ray in range(len(RAYS) - 1):
        weight = leans[ray] / np.float32(distances[ray] * (1 if ray < 4 else 3))
        x, y = x + weight * np.float32(RAYS[ray, 0]), y + weight * np.float32(RAYS[ray, 1])
    length = np.sqrt(x * x + y * y) + np.float32(1e-6)
    return x / length, y / length, length
