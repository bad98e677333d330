"""What speaks for the near or the far surface, at each output pixel that lies between two."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from depthsr_ros.base.mask import MEASURED
from depthsr_ros.compute.jit import helper, kernel
from depthsr_ros.compute.lanes import LANES, Float, Lanes, load4, repeat4, store
from depthsr_ros.compute.planes import aligned
from depthsr_ros.filters.surfaces import Surfaces
from depthsr_ros.reconstruction.colour.picture import Picture, apart, colour_at, dot
from depthsr_ros.reconstruction.colour.sides import RAYS, find_witnesses, side_colours, towards_near
from depthsr_ros.reconstruction.output import Blocks

JUMP_SHARE = 0.02
"""Surfaces that differ by less than this share of depth are not worth a choice."""
CLUES = 25
GRAIN = np.float32(5.5)
"""A distance between colours, in levels, that noise alone can make."""
_ASIDE_PX = np.float32(0.5)
"""Colour is also read this far to each side, to see on which side of a pixel it changes more."""
_ONE, _TWO = np.float32(1), np.float32(2)


class Scene(NamedTuple):
    """What all the contests of a frame share."""

    surfaces: Surfaces
    picture: Picture
    places: np.ndarray
    """(2, scale²): x and y of each output pixel within a block."""
    frame_clues: tuple[np.float32, ...]


class Contest(NamedTuple):
    """The output pixels of some `Blocks` that may belong to a nearer or to a farther measured surface."""

    outputs: np.ndarray
    """Flat indices into the blocks' values."""
    sides: np.ndarray
    """(outputs, 2): the depth of the near and of the far surface. One is the pixel's snapped depth."""
    clues: np.ndarray
    """(groups, `CLUES`, `LANES`): figures from about -1 to 1, for `LANES` outputs side by side."""


def find_contest(blocks: Blocks, soft: np.ndarray, sure_lean: float, scene: Scene) -> Contest:
    """`blocks` are `soft`, snapped. One that leans over `sure_lean` to its side is not contested."""
    most = len(blocks.pixels) * scene.places.shape[1]
    outputs, sides = np.empty(most, np.int32), np.empty((most, 2), np.float32)
    clues = aligned((most // LANES + 1, CLUES, LANES))
    count = _weigh(*blocks, soft, sure_lean, *scene, outputs, sides, clues)
    return Contest(outputs[:count], sides[:count], clues[: -(-count // LANES)])


@helper
def _clip(value: Float, most: float) -> Float:
    """Within ±`most`, and 0 for NaN."""
    limit = np.float32(most)
    value = value if value == value else np.float32(0)
    value = value if value < limit else limit
    return value if value > -limit else -limit


@helper
def _balance(first: float, second: float) -> float:
    """From 1, where the first is all, to -1, where the second is."""
    return (first - second) / (first + second)


@helper
def _changes_beside(
    picture: Picture, colour: Lanes, x: float, y: float, dx: float, dy: float
) -> tuple[float, float]:
    """How the change of colour around (x, y) is shared between the way (dx, dy) and the opposite one."""
    ahead = apart(colour, colour_at(picture, x + _ASIDE_PX * dx, y + _ASIDE_PX * dy))
    behind = apart(colour, colour_at(picture, x - _ASIDE_PX * dx, y - _ASIDE_PX * dy))
    per_change = _TWO / (ahead + behind + _TWO * GRAIN)
    return ahead * per_change - _ONE, behind * per_change - _ONE


@kernel
def _weigh(
    pixels: np.ndarray,
    snapped: np.ndarray,
    soft: np.ndarray,
    sure_lean: float,
    surfaces: Surfaces,
    picture: Picture,
    places: np.ndarray,
    frame_clues: tuple[np.float32, ...],
    outputs: np.ndarray,
    sides: np.ndarray,
    clues: np.ndarray,
) -> int:
    """Fill in a `Contest`, and return its size.

    A lean is 1 at the near side and -1 at the far one. That of a depth z is (far + near − 2z) / (far − near).
    With N and F the sides' colours, that of a colour c is (2c − N − F)·(N − F) / |N − F|².
    """
    size, count = places.shape[1], 0
    leans, distances = np.empty(len(RAYS), np.float32), np.empty(len(RAYS), np.int64)
    open_lanes, colours = np.empty(size, np.int64), np.empty(4 * size, np.float32)
    for index in range(len(pixels)):
        pixel = pixels[index]
        near_m, far_m = find_witnesses(surfaces, pixel, leans, distances)
        if not far_m > near_m * (1 + JUMP_SHARE):
            continue
        middle_m, per_m = (near_m + far_m) / _TWO, _TWO / (far_m - near_m)
        open_count, mean_estimate = 0, np.float32(0)
        for lane in range(size):
            estimate = _clip((middle_m - soft[index, lane]) * per_m, 1.5)
            open_lanes[open_count], mean_estimate = lane, mean_estimate + estimate
            open_count += (estimate if snapped[index, lane] < middle_m else -estimate) < sure_lean
        if not open_count:
            continue

        for ray in range(len(RAYS)):
            leans[ray] = _clip((middle_m - leans[ray]) * per_m, 1)
        row, column = divmod(np.int32(pixel), np.int32(surfaces.depth.shape[1]))
        near, far, near_variance, far_variance, share = side_colours(
            picture, surfaces, column, row, leans, distances
        )
        dx, dy, clarity = towards_near(leans, distances)
        squared = dot(near - far, near - far) + GRAIN * GRAIN
        contrast, middle, axis = np.sqrt(squared), (near + far) * 0.5, (near - far) * (_TWO / squared)
        trust = squared / (squared + _TWO * (near_variance + far_variance + GRAIN * GRAIN))
        centre, summed = colour_at(picture, column, row), repeat4(0)
        for lane in range(size):
            colour = colour_at(
                picture, np.float32(column) + places[0, lane], np.float32(row) + places[1, lane]
            )
            store(colours, 4 * lane, colour)
            summed += colour
        mean_lean = _clip(dot(summed / size - middle, axis), 2)
        block_clues = (
            _clip((middle_m - surfaces.depth.flat[pixel]) * per_m, 1.5),
            mean_estimate / np.float32(size),
            _clip(dot(centre - middle, axis), 2),
            mean_lean,
            _balance(np.sqrt(near_variance) + GRAIN, contrast),
            _balance(np.sqrt(far_variance) + GRAIN, contrast),
            _balance(far_m - near_m, np.float32(0.1) * near_m),
            share,
            clarity / _TWO - _ONE,
            np.float32(surfaces.mask.flat[pixel] != MEASURED),
        )

        for lane in open_lanes[:open_count]:
            x, y, colour, own_m = (
                places[0, lane],
                places[1, lane],
                load4(colours, 4 * lane),
                snapped[index, lane],
            )
            lean = _clip(dot(colour - middle, axis), 2)
            own_clues = (
                _clip((middle_m - soft[index, lane]) * per_m, 1.5),
                _clip((middle_m - own_m) * per_m, 1.5),
                lean,
                lean * trust,
                (lean - mean_lean) * trust,
                _balance(apart(colour, near), contrast),
                _balance(apart(colour, far), contrast),
                _balance(apart(colour, centre), np.float32(0.3) * contrast),
                np.float32(3) * (x * dx + y * dy),
                np.float32(6) * (x * x + y * y) - _ONE,
            )
            changes = _changes_beside(picture, colour, np.float32(column) + x, np.float32(row) + y, dx, dy)
            at = np.uint64(count // LANES * CLUES * LANES + count % LANES)
            for clue, value in enumerate(own_clues + changes + block_clues + frame_clues):
                clues.flat[at + np.uint64(clue * LANES)] = value
            outputs[count] = index * snapped.shape[1] + lane
            sides[count, 0], sides[count, 1] = (own_m, far_m) if own_m < middle_m else (near_m, own_m)
            count += 1
    clues[count // LANES, :, count % LANES :] = 0
    return count
