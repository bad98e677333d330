"""Hole filling by an iterative bilateral filter that never blends two surfaces."""

from __future__ import annotations

import numpy as np

from depthsr_ros.compute.jit import helper, kernel
from depthsr_ros.compute.planes import BORDER
from depthsr_ros.compute.workers import Workers
from depthsr_ros.mask import FILLED

SURFACE_SHARE = 0.04
"""Depths that differ by less than this share belong to one surface."""
NEAR_MAJORITY = 0.55
"""The share of the vote that the nearer surface needs: a close one goes behind, where shadows fall."""
ITERATIONS = 2
_THIN_SPAN_PX = 2


def fill_holes(
    depth: np.ndarray, raw: np.ndarray, pixels: np.ndarray, mask: np.ndarray, workers: Workers
) -> None:
    """Fill `pixels` of `depth` in place and mark them in `mask`, except where `raw` is infinite."""
    values = np.empty(len(pixels), np.float32)
    workers.run(_seed, len(pixels), depth, raw, pixels, values, least=512)
    _commit(depth, pixels, values, mask)
    for _ in range(ITERATIONS):
        workers.run(_smooth, len(pixels), depth, pixels, values, least=8192)
        _commit(depth, pixels, values, mask)


@helper
def _range_weight(value: float, reference: float) -> float:
    weight = 1 - ((value - reference) / (SURFACE_SHARE * reference)) ** 2
    return weight if weight > 0 else 0.0


@helper
def _look(flat: np.ndarray, pixel: int, step: int) -> tuple[float, int, float]:
    """The first depth along a ray, its distance, and how depth goes on changing beyond it."""
    distance = 1
    while distance < BORDER - 1 and np.isnan(flat[pixel + distance * step]):
        distance += 1
    found = flat[pixel + distance * step]
    return found, distance, flat[pixel + (distance + 1) * step] - found


@kernel
def _seed(
    start: int, stop: int, depth: np.ndarray, raw: np.ndarray, pixels: np.ndarray, values: np.ndarray
) -> None:
    """Choose each pixel's surface by a vote of eight rays, and take the bilateral mean of those on it."""
    flat, raw_flat, stride = depth.ravel(), raw.ravel(), depth.shape[1]
    votes, say, weights = np.empty((3, 8), np.float32)
    for index in range(start, stop):
        pixel, count, bridge = pixels[index], 0, np.inf
        for step in (1, stride, stride - 1, stride + 1):
            ahead, to_ahead, beyond_ahead = _look(flat, pixel, step)
            behind, to_behind, beyond_behind = _look(flat, pixel, -step)
            span = to_ahead + to_behind
            slope = (ahead - behind) / span
            say[count] = say[count + 1] = 1 / span  # A line across a gap knows more than one along it.
            steady = abs(beyond_ahead - slope) + abs(beyond_behind + slope) < abs(slope)
            if steady or abs(ahead - behind) < SURFACE_SHARE * ahead:  # One surface on both sides.
                votes[count] = votes[count + 1] = ahead - slope * to_ahead
                weights[count] = weights[count + 1] = 8 / span**2
                if span <= _THIN_SPAN_PX:
                    bridge = min(bridge, votes[count])
                count += 2
            else:
                for found, distance in ((ahead, to_ahead), (behind, to_behind)):
                    if found > 0:
                        votes[count], weights[count] = found, 0.25 / distance**2
                        count += 1
        reference, majority = np.inf, NEAR_MAJORITY * say[:count].sum()
        for vote in range(count):
            at_most = 0.0
            for other in range(count):
                at_most += say[other] * (votes[other] <= votes[vote])
            if at_most > majority:
                reference = min(reference, votes[vote])
        reference = min(reference, bridge)  # A gap in a thin pole belongs to the pole.
        summed = summed_weight = 0.0
        for vote in range(count):
            weight = weights[vote] * _range_weight(votes[vote], reference)
            summed, summed_weight = summed + weight * votes[vote], summed_weight + weight
        values[index] = np.nan if np.isinf(raw_flat[pixel]) else summed / summed_weight


@kernel
def _smooth(start: int, stop: int, depth: np.ndarray, pixels: np.ndarray, values: np.ndarray) -> None:
    flat, stride = depth.ravel(), depth.shape[1]
    for index in range(start, stop):
        pixel = pixels[index]
        summed = summed_weight = 0.0
        for offset in (0, -1, 1, -stride, stride):
            weight = _range_weight(flat[pixel + offset], flat[pixel])
            if weight > 0:
                summed, summed_weight = summed + weight * flat[pixel + offset], summed_weight + weight
        values[index] = summed / summed_weight


@kernel
def _commit(depth: np.ndarray, pixels: np.ndarray, values: np.ndarray, mask: np.ndarray) -> None:
    for index in range(len(pixels)):
        if values[index] > 0:
            row, column = divmod(np.uint32(pixels[index]), np.uint32(depth.shape[1]))
            depth[row, column] = values[index]
            mask[row - BORDER, column - BORDER] = FILLED
