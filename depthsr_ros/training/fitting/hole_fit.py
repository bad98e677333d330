"""Where a camera gives no depth: beside steps, in shadows, and at random."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from depthsr_ros.simulation import faults
from depthsr_ros.simulation.sensor import Sensor

_LEAST_STEP_SHARE = 0.1
_WIDEST_GAP_PX = 60
_LEAST_CROSSINGS = 30
"""In each frame, and each way."""
_LEAST_BLANKED_PX, _LEAST_SHADOW_PX, _LEAST_DROPOUT_SHARE = 0.15, 1.0, 0.001


def fit_holes(frames: Sequence[np.ndarray], sensor: Sensor, dark: np.ndarray) -> Sensor:
    """Add `blanked_px`, `shadow_px_m` and `dropout_share` to `sensor`. `dark` pixels are no dropouts."""
    sensor = dataclasses.replace(sensor, dropout_share=_dropout_share(frames, dark))
    gaps_px, rises = np.hstack([_crossings(frame) for frame in frames])
    ways = [rises > 0, rises < 0]
    if min(way.sum() for way in ways) < _LEAST_CROSSINGS * len(frames):
        return sensor
    # A shadow falls on one side only. Training mirrors its patches, so which one does not matter.
    lit, shaded = sorted(ways, key=lambda way: _usual(gaps_px[way]))
    blanked_px = _usual(gaps_px[lit]) / 2
    if blanked_px >= _LEAST_BLANKED_PX:
        sensor = dataclasses.replace(sensor, blanked_px=round(blanked_px, 1))
    if _usual(gaps_px[shaded]) > _usual(gaps_px[lit]) + _LEAST_SHADOW_PX:
        shadow_px_m = np.median((gaps_px[shaded] - blanked_px) / np.abs(rises[shaded]))
        sensor = dataclasses.replace(sensor, shadow_px_m=max(float(f"{shadow_px_m:.2g}"), 0.0))
    return sensor


def _crossings(frame: np.ndarray) -> np.ndarray:
    """For each step along a row: the pixels without depth in it, and its rise in 1 / z."""
    rows, columns = np.nonzero(np.isfinite(frame))
    inverse = 1 / frame[rows, columns]
    gaps_px, rises = np.diff(columns) - 1, np.diff(inverse)
    is_step = np.abs(rises) > _LEAST_STEP_SHARE * np.minimum(inverse[:-1], inverse[1:])
    return np.stack([gaps_px, rises])[:, is_step & (np.diff(rows) == 0) & (gaps_px <= _WIDEST_GAP_PX)]


def _usual(gaps_px: np.ndarray) -> float:
    """The mean, less the long gaps of rows that run along an edge."""
    return float(gaps_px[gaps_px <= np.median(gaps_px) + 2].mean())


def _dropout_share(frames: Sequence[np.ndarray], dark: np.ndarray) -> float:
    nearest = np.fmin.reduce(frames)
    plain = ~ndimage.binary_dilation(np.isnan(nearest) | faults.steps(nearest) | dark, iterations=4)
    share = float(np.isnan(frames)[:, plain].mean()) if plain.any() else 0.0
    return float(f"{share:.2g}") if share >= _LEAST_DROPOUT_SHARE else 0.0
