"""The camera's motion, from depth alone: projective point-to-plane ICP on a sparse grid.

A plane is g · (x, y, 1) = w. Turning a point on it by ω and moving it by τ changes its disagreement with the
history by ω · ((x, y, 1) × g) + w τ · g. The planes are those of the current frame, so these derivatives are
found once, and each step only looks the samples up again. Disagreements are divided by √w, which lies
between the noise of stereo (even in w) and a fixed share of range.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from depthsr_ros.compute.jit import helper, kernel
from depthsr_ros.compute.lanes import LANES, gather, load, maximum, repeat, root, store, total, where
from depthsr_ros.compute.planes import BORDER
from depthsr_ros.fusion.median import median_size
from depthsr_ros.fusion.optics import NO_MOTION, Optics, carried, ray_at, rounded, rows_of

SAMPLES = 2000
LEAST_SAMPLES = 12
FLAT_SHARE = 0.05
"""A sample whose second difference is over this share of its depth lies at an edge, and is left out."""
LEAST_NOISE_SHARE = 2e-4
"""Of depth. Exact frames have no noise to measure disagreement by."""
LEAST_OVERLAP = 0.4
MOST_NOISE, MOST_MISFIT = 3.0, 5.0
"""As multiples of the current frame's own roughness: what can pass for noise, and the disagreement at which
the motion counts as unknown."""
STOP_CHI2, STILL_CHI2, STILL_SHARE = 10.0, 30.0, 0.05
"""The camera is still if moving it would explain no more than chance does: the first χ², or after a shift
of under `SLOW_PX` the second, plus this share of the noise that neighbours have in common."""
SLOW_PX = 1.0
_STEPS = 12
_LAG_PX = 8
"""Slopes and roughness are measured this far out, since stereo noise is smooth over several pixels."""
_FIRST_REACH_SHARE, _REACH_SIGMAS = 0.03, 4.0
"""Geman and McClure's weight is ¼ at a miss that shrinks from this share of depth to this many deviations."""
_DAMPING = 1e-4
"""Directions that depth cannot tell, such as along a bare wall, get next to no step."""
_MEDIAN_TO_SIGMA = 1.4826

# The rows of the table of samples.
_COLUMN, _ROW, _W, _OWN, _SLOPE_X, _SLOPE_Y, _BEND, _X, _Y, _UNIT, _MISS, _WEIGHT, _SPARE, _TWIST = range(14)
_FIELDS = _TWIST + 6


class Motion(NamedTuple):
    pose: np.ndarray = NO_MOTION
    """`NO_MOTION` itself if the camera is still, or its motion unknown."""
    known: bool = False
    noise: float = 0.0
    """The typical deviation of a pixel from the history, over √w."""
    mean_w: float = 0.0
    shift_px: float = 0.0
    """About how far the picture has moved."""
    checksum: float = 0.0
    """Of the samples: the same for a frame that is sent again."""


def find_motion(
    current: np.ndarray,
    history: np.ndarray,
    shape: tuple[int, int],
    optics: Optics,
    last: Motion,
    pace: float,
    correlation: float,
) -> Motion:
    """Register two planes of inverse depth, starting from `pace` times the `last` motion.

    `correlation` is the share of the noise's variance that neighbours have in common.
    """
    samples, count, checksum = _sample(current, *shape)
    pose = last.pose.copy()
    chance = STILL_CHI2 + STILL_SHARE * correlation * count if last.shift_px < SLOW_PX else STOP_CHI2
    known, still, noise, mean_w, shift_px = _register(
        samples, count, history, *shape, optics, pose, pace, chance
    )
    return Motion(pose if known and not still else NO_MOTION, known, noise, mean_w, shift_px, checksum)


@kernel
def _sample(plane: np.ndarray, height: int, width: int) -> tuple[np.ndarray, int, float]:
    """Pixels on flat surfaces, on a grid: a table padded with NaN, their number, and the grid's checksum."""
    spacing = max(int(math.sqrt(height * width / SAMPLES)), 1)
    lag = min(max(spacing // 2, min(_LAG_PX, min(height, width) // 24), 1), BORDER)
    blur = 1 if lag >= 2 else 0  # A mean of 3 × 3 pixels shows a small real change as an outlier.
    size = (height // spacing + 1) * (width // spacing + 1)
    samples, count, checksum = np.empty((_FIELDS, size + LANES), np.float32), 0, 0.0
    flat, stride = plane.ravel(), plane.shape[1]
    for row in range(min(spacing, height) // 2, height, spacing):
        for column in range(min(spacing, width) // 2, width, spacing):
            pixel = (row + BORDER) * stride + column + BORDER
            w = flat[np.uint64(pixel)]
            left, right = flat[np.uint64(pixel - lag)], flat[np.uint64(pixel + lag)]
            above, below = flat[np.uint64(pixel - lag * stride)], flat[np.uint64(pixel + lag * stride)]
            summed = np.float32(0)
            for dy in range(-1, 2):
                middle = pixel + dy * blur * stride
                summed += (
                    flat[np.uint64(middle - blur)] + flat[np.uint64(middle)] + flat[np.uint64(middle + blur)]
                )
            bend_x, bend_y, most = abs(left + right - w - w), abs(above + below - w - w), FLAT_SHARE * w
            samples[_COLUMN, count], samples[_ROW, count] = column, row
            samples[_W, count], samples[_OWN, count] = summed * (1 / 9), w
            samples[_SLOPE_X, count] = (right - left) * (0.5 / lag)
            samples[_SLOPE_Y, count] = (below - above) * (0.5 / lag)
            samples[_BEND, count] = math.sqrt((bend_x * bend_x + bend_y * bend_y) / (12 * w))
            count += (bend_x < most) & (bend_y < most) & (abs(summed - 9 * w) < 9 * most)
            checksum += w if 0 < w < np.inf else 0
    for field in range(_FIELDS):
        store(samples, field * samples.shape[1] + count, repeat(np.nan))
    return samples, count, checksum


@helper
def _derive(samples: np.ndarray, count: int, optics: Optics) -> float:
    """Fill in each sample's ray and derivatives, and return the mean inverse depth."""
    size, summed = samples.shape[1], repeat(0)
    for at in range(0, count, LANES):
        column, row = load(samples, _COLUMN * size + at), load(samples, _ROW * size + at)
        w = load(samples, _W * size + at)
        x, y = ray_at(column, row, optics)
        gx = load(samples, _SLOPE_X * size + at) / (ray_at(column + 1, row, optics)[0] - x)
        gy = load(samples, _SLOPE_Y * size + at) / (ray_at(column, row + 1, optics)[1] - y)
        gz, unit = w - gx * x - gy * y, 1 / root(w)
        store(samples, _X * size + at, x)
        store(samples, _Y * size + at, y)
        store(samples, _UNIT * size + at, unit)
        for axis, change in enumerate((y * gz - gy, gx - x * gz, x * gy - y * gx, w * gx, w * gy, w * gz)):
            store(samples, (_TWIST + axis) * size + at, where(w > 0, change * unit, 0))
        summed = where(w > 0, summed + w, summed)
    return total(summed) / count


@kernel
def _look_up(
    samples: np.ndarray,
    count: int,
    history: np.ndarray,
    height: int,
    width: int,
    optics: Optics,
    pose: np.ndarray,
) -> None:
    """Fill in each sample's miss: the history less the sample, over √w, or NaN."""
    size, stride, rows = samples.shape[1], history.shape[1], rows_of(pose)
    for at in range(0, count, LANES):
        w = load(samples, _W * size + at)
        across, down, growth = carried(
            load(samples, _X * size + at), load(samples, _Y * size + at), w, rows, optics
        )
        whole_across, whole_down = rounded(across), rounded(down)
        column = load(samples, _COLUMN * size + at) + whole_across
        row = load(samples, _ROW * size + at) + whole_down
        inside = (column >= 0) & (column < width) & (row >= 0) & (row < height) & (growth > 0)
        found = gather(history, BORDER * stride + BORDER, where(inside, row * stride + column, -1))
        found += (across - whole_across) * load(samples, _SLOPE_X * size + at)
        found += (down - whole_down) * load(samples, _SLOPE_Y * size + at)
        store(samples, _MISS * size + at, (found - w / growth) * load(samples, _UNIT * size + at))


@kernel
def _best_step(samples: np.ndarray, count: int, reach: float, mean_w: float, step: np.ndarray) -> float:
    """Write the Gauss-Newton step (ω, τ), and return the weighted sum of squares that it removes."""
    size, system = samples.shape[1], np.empty((6, 8))
    for at in range(0, count, LANES):
        miss = load(samples, _MISS * size + at)
        closeness = maximum(1 / (1 + miss * miss * reach**-2), 0)
        weight = closeness * closeness
        store(samples, _WEIGHT * size + at, weight)
        store(samples, _SPARE * size + at, where(weight > 0, -miss, 0))
    for i in range(6):
        for j in range(i, 7):
            other, summed = (_TWIST + j if j < 6 else _SPARE) * size, repeat(0)
            for at in range(0, count, LANES):
                weighted = load(samples, _WEIGHT * size + at) * load(samples, (_TWIST + i) * size + at)
                summed += weighted * load(samples, other + at)
            system[i, j] = total(summed)
        system[i, i] += _DAMPING * count * mean_w * (1 if i < 3 else mean_w * mean_w)
    explained = 0.0
    for i in range(6):  # Gaussian elimination, on the upper triangle of a symmetric matrix.
        for j in range(i + 1, 6):
            for k in range(j, 7):
                system[j, k] -= system[i, j] / system[i, i] * system[i, k]
        explained += system[i, 6] * system[i, 6] / system[i, i]
    for i in range(5, -1, -1):
        step[i] = system[i, 6] / system[i, i]
        for j in range(i):
            system[j, 6] -= system[j, i] * step[i]
    return explained


@helper
def _advance(pose: np.ndarray, step: np.ndarray) -> None:
    """pose ← pose · step, with the turn as the rotation of the quaternion (1, ω/2)."""
    x, y, z = step[0] / 2, step[1] / 2, step[2] / 2
    gain = 2 / (1 + x * x + y * y + z * z)
    for row in range(3):
        a, b, c = pose[row, 0], pose[row, 1], pose[row, 2]
        pose[row, 3] += a * step[3] + b * step[4] + c * step[5]
        p, q, r = b * z - c * y, c * x - a * z, a * y - b * x
        pose[row, 0] = a + gain * (p + q * z - r * y)
        pose[row, 1] = b + gain * (q + r * x - p * z)
        pose[row, 2] = c + gain * (r + p * y - q * x)


@helper
def _scale(pose: np.ndarray, factor: float, step: np.ndarray) -> None:
    """Make a small motion `factor` times as large."""
    for axis in range(3):
        after, before = (axis + 1) % 3, (axis + 2) % 3
        step[axis] = factor * (pose[before, after] - pose[after, before]) / 2
        step[3 + axis] = factor * pose[axis, 3]
    for row in range(3):
        for column in range(4):
            pose[row, column] = row == column
    _advance(pose, step)


@kernel
def _register(
    samples: np.ndarray,
    count: int,
    history: np.ndarray,
    height: int,
    width: int,
    optics: Optics,
    pose: np.ndarray,
    pace: float,
    still_chi2: float,
) -> tuple[bool, bool, float, float, float]:
    """Improve `pose` in place. Returns if it is known, if it is none, and `Motion`'s figures."""
    if count < LEAST_SAMPLES:
        return False, False, 0.0, 0.0, 0.0
    mean_w, step, misses = _derive(samples, count, optics), np.empty(6), samples[_MISS]
    least = LEAST_NOISE_SHARE * math.sqrt(mean_w) / _MEDIAN_TO_SIGMA
    # The root mean square of two Gaussians has its median at 0.83 of their deviation.
    roughness = median_size(samples[_BEND], count, least)[0] / 0.83

    _look_up(samples, count, history, height, width, optics, NO_MOTION.copy())
    at_rest, found = median_size(misses, count, least)
    sigma = _MEDIAN_TO_SIGMA * at_rest
    still = sigma < MOST_MISFIT * roughness
    still = still and _best_step(samples, count, _REACH_SIGMAS * sigma, mean_w, step) < still_chi2 * sigma**2
    _scale(pose, pace, step)
    for done in range(0 if still else _STEPS):
        _look_up(samples, count, history, height, width, optics, pose)
        median, found = median_size(misses, count, least)
        if done == 0 and not (median < at_rest and found > LEAST_OVERLAP * count):  # A poor guess.
            _scale(pose, 0.0, step)
            continue
        sigma, wide = _MEDIAN_TO_SIGMA * median, _FIRST_REACH_SHARE * math.sqrt(mean_w) * 0.4**done
        explained = _best_step(samples, count, max(_REACH_SIGMAS * sigma, wide), mean_w, step)
        _advance(pose, step)
        if wide < _REACH_SIGMAS * sigma and explained < 0.002 * found * sigma * sigma:
            break

    for at in range(count):  # From the mean of 3 × 3 pixels back to the pixel itself.
        misses[at] += (samples[_W, at] - samples[_OWN, at]) * samples[_UNIT, at]
    noise = _MEDIAN_TO_SIGMA * median_size(misses, count, least)[0]
    known = found >= max(LEAST_OVERLAP * count, LEAST_SAMPLES) and noise < MOST_MISFIT * roughness
    across, down = pose[0, 2] + pose[0, 3] * mean_w, pose[1, 2] + pose[1, 3] * mean_w
    around, along = pose[0, 1] / 2, pose[2, 3] * mean_w / 2  # As seen half a focal length off centre.
    shift_px = optics.fx * math.sqrt(across**2 + down**2 + around**2 + along**2)
    return known, still, min(noise, MOST_NOISE * roughness), mean_w, 0.0 if still else shift_px
