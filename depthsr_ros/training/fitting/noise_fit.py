"""A camera's noise and depth steps, from how a still scene differs between frames."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from scipy import ndimage

from depthsr_ros.simulation.sensor import Sensor

_LAG_PX = 4
"""Each change is taken less the one this far away, which removes drift but not shared noise."""
_RANGE_BINS = 10
_LEAST_SAMPLES = 500
_MOST_SAMPLES_A_PAIR = 100_000
_FLATTEST_SHARE = 0.4
_CLIP = 4.0


def fit_noise(frames: Sequence[np.ndarray], jitter_px: float = 0.0) -> Sensor:
    """A sensor with the frames' `noise`, `noise_growth` and `step`, less what `jitter_px` explains."""
    step = _depth_step(frames[0])
    ranges, slopes, changes = np.hstack([_changes(*pair) for pair in pairwise(frames)])
    if len(ranges) < _LEAST_SAMPLES:
        raise ValueError("the frames have too few pixels with depth in common to measure noise")
    bins = np.array_split(np.argsort(ranges), _RANGE_BINS)
    # On a slope, a pixel that wanders sideways changes its depth too.
    bins = [part[slopes[part] <= np.quantile(slopes[part], _FLATTEST_SHARE)] for part in bins]
    middles = np.array([np.median(ranges[part]) for part in bins])
    shares = np.array([_deviation(changes[part], step * z) for part, z in zip(bins, middles, strict=True)])
    wander = jitter_px**2 * np.array([np.mean(slopes[part] ** 2) for part in bins])
    shares = np.sqrt(np.maximum(shares**2 - wander, shares**2 / 10))
    if np.median(shares) == 0:
        return Sensor(noise=0.0, step=step)
    x, y = np.log(middles[shares > 0]), np.log(shares[shares > 0])
    # Over a short span of range the slope says little, so it shrinks towards 0.
    growth = float(np.clip(np.cov(x, y, bias=True)[0, 1] / (x.var() + 0.001), -0.9, 2))
    noise = np.exp(np.mean(y - growth * x))
    return Sensor(noise=float(f"{noise:.3g}"), noise_growth=round(growth, 2) + 0.0, step=step)


def smooth_pixels(frame: np.ndarray) -> np.ndarray:
    """Those with depth that are not at an edge."""
    filled = np.nan_to_num(frame)
    relief = ndimage.morphological_gradient(filled, 5) / frame
    known = np.minimum(relief[frame > 0], 1)
    return relief < 2 * (np.median(known) if known.size else 0) + 0.01


def _changes(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """Rows of range, slope, and a change with the deviation of one frame's noise, as a share of range."""
    mean = (before + after) / 2  # Independent of the change, so that choosing by it biases nothing.
    change = np.where(smooth_pixels(mean), (after - before) / mean, np.nan)
    lagged = (change[:, _LAG_PX:] - change[:, :-_LAG_PX]) / 2
    slope = ndimage.gaussian_gradient_magnitude(np.nan_to_num(mean), 1.5) / mean
    steeper = np.maximum(slope[:, _LAG_PX:], slope[:, :-_LAG_PX])
    samples = np.stack([mean[:, _LAG_PX:], steeper, lagged])[:, np.isfinite(lagged)]
    return samples[:, :: samples.shape[1] // _MOST_SAMPLES_A_PAIR + 1]


def _deviation(changes: np.ndarray, step: float) -> float:
    """Of the noise ahead of rounding to `step`, without outliers."""
    deviation = float(np.quantile(np.abs(changes), 0.95))
    for _ in range(5):
        deviation = np.sqrt(np.mean(changes[np.abs(changes) <= max(_CLIP * deviation, 1.5 * step)] ** 2))
    if not step or deviation > step:
        return float(np.sqrt(max(deviation**2 - step**2 / 12, 0)))
    # Values d steps apart round to a mean squared difference of d² + f(1 - f), f being d's fraction.
    candidates, normal = np.linspace(0, 1, 101), np.linspace(-4, 4, 401)
    apart = np.sqrt(2) * candidates[:, None] * normal
    seen = np.average(apart**2 + apart % 1 * (1 - apart % 1), 1, np.exp(-(normal**2) / 2)) / 2
    return float(step * np.interp((deviation / step) ** 2, seen, candidates))


def _depth_step(frame: np.ndarray) -> float:
    """The spacing of the frame's levels in 1 / z, if that is even, and more so than their spacing in z."""
    levels, counts = np.unique(frame[frame > 0].astype(np.float64), return_counts=True)
    if len(levels) < 10:
        return 0.0
    inverse, direct = (np.log(np.abs(np.diff(each))).repeat(counts[1:]) for each in (1 / levels, levels))
    inverse_spread, direct_spread = (np.median(np.abs(gaps - np.median(gaps))) for gaps in (inverse, direct))
    return float(f"{np.exp(np.median(inverse)):.3g}") if inverse_spread < min(0.15, direct_spread) else 0.0
