"""How a camera samples edges, from short lines of pixels across the depth steps of a still scene."""

from __future__ import annotations

import dataclasses
import itertools
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from depthsr_ros.simulation.sensor import Sensor
from depthsr_ros.training.learn import generated_scenes

_REACH_PX = 5
_LEAST_STEP_SHARE, _LEAST_STEP_SIGMAS = 0.08, 12
_BLURS_PX = (0.0, 0.2, 0.3, 0.45, 0.6, 0.8, 1.0, 1.3, 1.6)
_PIXEL_BLUR_PX = 12**-0.5
"""The standard deviation of a pixel's own square."""
_LEAST_PX = 0.16
"""Less blur or jitter than this cannot be told from none."""
_SIMULATED_SCENES, _SIMULATED_SCALE = 4, 3


class Edges(NamedTuple):
    lines: int
    """Lines without a hole, for each pair of frames."""
    blanked_share: float
    """Of all lines, those with a hole."""
    sharpness: float
    """The share of a step that falls between two adjacent pixels."""
    flicker_px: float
    """How far a step moves between frames."""


def measure_edges(pairs: Iterable[tuple[np.ndarray, np.ndarray]], noise: Sensor) -> Edges:
    found = [_lines(a, b, noise) for pair in pairs for a, b in (pair, (pair[0].T, pair[1].T))]
    lines, sigmas = (np.concatenate(part) for part in zip(*found, strict=True))
    whole = np.isfinite(lines).all((1, 2))
    if not whole.any():
        return Edges(0, float(len(lines) > 0), np.nan, np.nan)
    lines, sigmas = lines[whole], sigmas[whole]
    sharpness = np.sort(np.diff(lines[:, 0]).max(1))
    change = np.abs(lines[:, 0] - lines[:, 1])
    flicker = (change * (change > 5 * sigmas[:, None] + 0.05)).sum(1)
    # Rounded and slanted objects make an edge softer than the camera does, so the sharper ones count.
    sharper = sharpness[len(lines) // 2 : len(lines) - len(lines) // 10]
    return Edges(2 * len(lines) // len(found), 1 - whole.mean(), sharper.mean(), flicker.mean())


def fit_edges(edges: Edges, noise: Sensor) -> Sensor:
    """Add to `noise` the sampling, blur and jitter under which generated scenes show the same `edges`."""
    scenes = list(itertools.islice(generated_scenes(0, _SIMULATED_SCALE), _SIMULATED_SCENES))

    def simulated(sensor: Sensor) -> Edges:
        rng = np.random.default_rng(0)
        views = ([sensor.observe(scene, _SIMULATED_SCALE, rng) for _ in "ab"] for scene in scenes)
        return measure_edges(((a, b) for a, b in views), noise)

    def with_blur(sensor: Sensor) -> Sensor:
        curve = [simulated(dataclasses.replace(sensor, blur_px=blur)).sharpness for blur in _BLURS_PX]
        blur = np.interp(-edges.sharpness, -np.fmin.accumulate(curve), _BLURS_PX)
        return dataclasses.replace(sensor, blur_px=_rounded(blur))

    # Two displacements of deviation 1 differ by 2 / √π on average.
    jitter = edges.flicker_px * np.sqrt(np.pi) / 2
    if jitter < _LEAST_PX:
        sensor = with_blur(dataclasses.replace(noise, sampling="point"))
        if not sensor.blur_px:
            return sensor
        beyond_pixel = np.sqrt(max(sensor.blur_px**2 - _PIXEL_BLUR_PX**2, 0))
        return dataclasses.replace(sensor, sampling="mixed", blur_px=_rounded(beyond_pixel))
    sensor = with_blur(dataclasses.replace(noise, sampling="jagged", jitter_px=jitter))
    correction = edges.flicker_px / simulated(sensor).flicker_px
    # Jitter makes a blurred step look sharper, so the blur is fitted again under the corrected one.
    return with_blur(dataclasses.replace(sensor, jitter_px=round(float(jitter * correction), 2)))


def _rounded(length_px: float) -> float:
    return round(float(length_px), 2) if length_px >= _LEAST_PX else 0.0


def _lines(first: np.ndarray, second: np.ndarray, noise: Sensor) -> tuple[np.ndarray, np.ndarray]:
    """Pieces of rows that cross one clear step, as (line, frame, pixel) from 0 to 1, and their noise."""
    mean = (first + second) / 2
    nearest = ndimage.distance_transform_edt(np.isnan(mean), return_distances=False, return_indices=True)
    filled = mean[tuple(nearest)]
    along, across = (np.abs(ndimage.gaussian_filter(filled, 1.5, order)) for order in ((0, 1), (1, 0)))
    rise = np.abs(np.diff(filled, append=filled[:, -1:]))
    steepest = (rise == ndimage.maximum_filter1d(rise, 2 * _REACH_PX - 1)) & (rise > 0.01 * filled)
    steepest[:, :_REACH_PX] = steepest[:, -_REACH_PX:] = False
    rows, columns = np.nonzero(steepest & (along > across))
    where = rows[:, None], columns[:, None] + np.arange(1 - _REACH_PX, _REACH_PX + 1)

    line = filled[where]
    start, step, far = line[:, 1], line[:, -2] - line[:, 1], line.max(1, initial=0)
    sigma = np.hypot(noise.noise * far ** (1 + noise.noise_growth), noise.step * far**2 / 3)
    clear = np.abs(step) > np.maximum(_LEAST_STEP_SHARE * far, _LEAST_STEP_SIGMAS * sigma)
    for end_slope in (line[:, 1] - line[:, 0], line[:, -1] - line[:, -2]):
        clear &= np.abs(end_slope) < 0.04 * np.abs(step) + 2 * sigma
    clear &= np.ptp(line, axis=1) < 1.1 * np.abs(step) + 4 * sigma
    lines = np.stack([first[where], second[where]], 1)[clear, :, 1:-1]
    return (lines - start[clear, None, None]) / step[clear, None, None], sigma[clear] / np.abs(step[clear])
