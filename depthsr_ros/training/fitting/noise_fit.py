"""A camera's noise and depth steps, from how a still scene differs between frames."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np
from scipy import ndimage, special

from depthsr_ros.simulation import faults
from depthsr_ros.simulation.sensor import Sensor

_LEAST_LAG_PX = 4
"""Each change is taken less one at least this far away, which removes drift but not shared noise."""
_CORRELATION_LAGS_PX = np.array([1, 2, 3, 4, 6, 8, 12, 16])
_LEAST_CORRELATED_SHARE = 0.2
_DARK_GAIN, _DARK_WINDOW_PX, _LEAST_DARK_SHARE = 2.5, 7, 0.01
_RANGE_BINS = 10
_LEAST_SAMPLES = 500
_MOST_SAMPLES_A_PAIR = 100_000
_FLATTEST_SHARE = 0.4
_CLIP = 4.0


def fit_noise(frames: Sequence[np.ndarray], jitter_px: float = 0.0) -> Sensor:
    """A sensor with the frames' noise, its correlation and their `step`, less what `jitter_px` explains."""
    sensor = _fit_correlation(frames)
    lag_px = max(round(4 * sensor.correlation_px), _LEAST_LAG_PX)
    step = _depth_step(frames[0])
    ranges, slopes, changes = np.hstack([_changes(*pair, lag_px) for pair in pairwise(frames)])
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
    return replace(sensor, noise=float(f"{noise:.3g}"), noise_growth=round(growth, 2) + 0.0, step=step)


def dark_pixels(frames: Sequence[np.ndarray], sensor: Sensor) -> np.ndarray:
    """Patches that are several times as noisy as is usual at their range."""
    total, count = np.zeros((2, *frames[0].shape))
    for before, after in pairwise(frames):
        change = (after - before) / before ** (1 + sensor.noise_growth)
        # Neighbours differ by the unshared noise alone, so a small window holds many samples of it.
        roughness = np.abs(np.diff(change, append=np.nan))
        known = roughness * before**sensor.noise_growth < 3 * faults.STEP_SHARE
        total, count = total + np.where(known, roughness, 0), count + known
    total, count = (ndimage.uniform_filter(each, _DARK_WINDOW_PX) for each in (total, count))
    measured = count > 0.02
    level = total / np.maximum(count, 0.02)
    usual = np.median(level[measured]) if measured.any() else 0
    square = np.ones((_DARK_WINDOW_PX + 2,) * 2, bool)  # An edge that flickers is no patch.
    return ndimage.binary_opening(measured & (level > _DARK_GAIN * usual) & (usual > 1e-6), square)


def dark_share(frames: Sequence[np.ndarray], dark: np.ndarray) -> float:
    """The sensor's term, which also counts the rims of the `dark` patches."""
    share = dark.sum() / (dark | np.isfinite(frames).any(0)).sum()
    rim = faults.DARK_RAMP * (_DARK_GAIN - 1) / (faults.DARK_NOISE_GAIN - 1)
    return round(float(special.ndtr(special.ndtri(share) + rim)), 2) if share >= _LEAST_DARK_SHARE else 0.0


def smooth_pixels(frame: np.ndarray) -> np.ndarray:
    """Those with depth that are not at an edge."""
    filled = np.nan_to_num(frame)
    relief = ndimage.morphological_gradient(filled, 5) / frame
    known = np.minimum(relief[frame > 0], 1)
    return relief < 2 * (np.median(known) if known.size else 0) + 0.01


def _fit_correlation(frames: Sequence[np.ndarray]) -> Sensor:
    """Changes a distance d apart differ by a variance ∝ 1 - share · exp(-d² / 4σ²); this fits both."""
    changes = np.array([_change(*pair)[1] for pair in pairwise(frames[:4])])
    spreads = []
    for lag in _CORRELATION_LAGS_PX:
        differences = np.abs(changes[..., lag:] - changes[..., :-lag])
        differences = differences[np.isfinite(differences)]
        if len(differences) < _LEAST_SAMPLES or not differences.any():
            return Sensor()
        spreads.append(np.minimum(differences, np.quantile(differences, 0.95) or np.inf).mean())
    sigmas, shares = np.meshgrid(np.arange(0.5, 6.1, 0.1), np.arange(0, 1, 0.01))
    variances = 1 - shares[..., None] * np.exp(-((_CORRELATION_LAGS_PX / (2 * sigmas[..., None])) ** 2))
    best = np.log(variances / np.square(spreads)).var(2).argmin()
    sigma_px, share = round(float(sigmas.flat[best]), 1), round(float(shares.flat[best]), 2)
    return (
        Sensor(correlation_px=sigma_px, correlated_share=share)
        if share >= _LEAST_CORRELATED_SHARE
        else Sensor()
    )


def _change(before: np.ndarray, after: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean depth, and the change as a share of it; NaN at edges."""
    mean = (before + after) / 2  # Independent of the change, so that choosing by it biases nothing.
    return mean, np.where(smooth_pixels(mean), (after - before) / mean, np.nan)


def _changes(before: np.ndarray, after: np.ndarray, lag_px: int) -> np.ndarray:
    """Rows of range, slope, and a change with the deviation of one frame's noise, as a share of range."""
    mean, change = _change(before, after)
    lagged = (change[:, lag_px:] - change[:, :-lag_px]) / 2
    slope = ndimage.gaussian_gradient_magnitude(np.nan_to_num(mean), 1.5) / mean
    steeper = np.maximum(slope[:, lag_px:], slope[:, :-lag_px])
    samples = np.stack([mean[:, lag_px:], steeper, lagged])[:, np.isfinite(lagged)]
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
