"""Whether the picture's edges lie where the depth's do, and how far off they are.

Across each depth jump, colour changes somewhere. Summed over hundreds of jumps, that change peaks at the
offset between the two images. Patterns on the surfaces, and an unrelated picture, add only a level floor.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from depthsr_ros.compute.jit import kernel
from depthsr_ros.reconstruction.colour.picture import Picture, apart, colour_at, shifted

JUMP_SHARE = 0.05
MOST_SHIFT_PX = 3.5
LEAST_SHIFT_PX = 0.2
"""A smaller shift is more often the estimate's error than the camera's."""
_STEP_PX = 0.5
_FLANK = 3
"""A peak is compared with the profile this many steps to each side."""
_STEPS = 2 * (round(MOST_SHIFT_PX / _STEP_PX) + _FLANK)
_MOST_JUMPS = 200
_QUIET = 25.0
"""A line along which colour changes by this many levels in all counts half."""


class Alignment(NamedTuple):
    """Lengths are in depth pixels."""

    right_px: float
    down_px: float
    agreement: float
    """The share of the peak that stands above its higher flank."""
    mixing: float
    """From 0 to 1: how much of a jump the two pixels beside it share."""
    jumps: int
    """How many were read along the rows or along the columns, whichever is fewer."""


def align(picture: Picture, depth: np.ndarray, edge_pixels: np.ndarray) -> Alignment:
    few = np.ascontiguousarray(edge_pixels[:: len(edge_pixels) // (20 * _MOST_JUMPS) + 1])
    jumps = [_jumps(depth, few, axis) for axis in (0, 1)]
    shift, agreements = [0.0, 0.0], [0.0, 0.0]
    for _ in range(2):  # A slanted edge shows a shift on both axes, so a large one is measured again.
        for axis in 0, 1:
            offset, agreements[axis] = _peak(_profile(shifted(picture, *shift), jumps[axis], axis))
            shift[axis] += offset
        if max(map(abs, shift)) < _STEP_PX / 2:
            break
    right, down = (part if abs(part) >= LEAST_SHIFT_PX else 0.0 for part in shift)
    mixing = sum(float(found[:, 2].sum()) for found in jumps) / max(sum(map(len, jumps)), 1)
    return Alignment(right, down, sum(agreements) / 2, mixing, min(*map(len, jumps), _MOST_JUMPS))


@kernel
def _jumps(depth: np.ndarray, pixels: np.ndarray, axis: int) -> np.ndarray:
    """(jumps, 3): x and y where depth jumps from one of `pixels` to the next along `axis`, and how mixed."""
    depths, stride, count = depth.ravel(), depth.shape[1], 0
    step, found = stride if axis else 1, np.empty((len(pixels), 3))
    for pixel in pixels:
        a, b, c, d = depths[pixel - step], depths[pixel], depths[pixel + step], depths[pixel + 2 * step]
        rise = abs(c - b)
        if rise > JUMP_SHARE * b and rise > abs(b - a) and rise >= abs(d - c) and abs(d - a) > 0.7 * rise:
            # A mixed pixel shows how much of it the first surface covers.
            first, second = min(max((d - b) / (d - a), 0), 1), min(max((d - c) / (d - a), 0), 1)
            found[count, 1], found[count, 0] = divmod(pixel, stride)
            found[count, axis] += first + second - 0.5
            found[count, 2] = min(2 * (1 - first + second), 1)
            count += 1
    return found[:count]


@kernel
def _profile(picture: Picture, jumps: np.ndarray, axis: int) -> np.ndarray:
    """The change of colour at each step along `axis`, as a share of its line's, summed over `jumps`."""
    profile, changes = np.zeros(_STEPS), np.empty(_STEPS)
    dx, dy = (0.0, _STEP_PX) if axis else (_STEP_PX, 0.0)
    used = min(len(jumps), _MOST_JUMPS)
    for line in range(used):
        jump = line * len(jumps) // used
        x, y = jumps[jump, 0] - dx * _STEPS / 2, jumps[jump, 1] - dy * _STEPS / 2
        before, summed = colour_at(picture, x, y), _QUIET
        for step in range(_STEPS):
            colour = colour_at(picture, x + dx * (step + 1), y + dy * (step + 1))
            changes[step], before = apart(colour, before), colour
            summed += changes[step]
        for step in range(_STEPS):
            profile[step] += changes[step] * (1 / summed)
    return profile


@kernel
def _peak(profile: np.ndarray) -> tuple[float, float]:
    """The centroid of the highest peak, in depth pixels from the profile's middle, and its agreement."""
    top, most = 0, 0.0
    for step in range(_FLANK, _STEPS - _FLANK):
        height = (profile[step - 1] + 2 * profile[step] + profile[step + 1]) / 4
        if height > most:
            top, most = step, height
    flank = max(profile[top - _FLANK], profile[top + _FLANK])
    if most <= flank:
        return 0.0, 0.0
    moment = mass = 0.0
    for step in range(top - _FLANK + 1, top + _FLANK):
        above = max(profile[step] - (0.75 * flank + 0.25 * most), 0.0)
        moment, mass = moment + step * above, mass + above
    return (moment / mass + 0.5 - _STEPS / 2) * _STEP_PX, 1 - flank / most
