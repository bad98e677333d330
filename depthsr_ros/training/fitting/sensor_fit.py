"""A sensor model from a few frames of a still scene."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np
from scipy import ndimage

from depthsr_ros.simulation.sensor import Sensor
from depthsr_ros.training.fitting.edge_fit import fit_edges, measure_edges
from depthsr_ros.training.fitting.hole_fit import fit_holes
from depthsr_ros.training.fitting.noise_fit import dark_pixels, dark_share, fit_noise, smooth_pixels

STILL_FRAMES = 10
LEAST_SIDE_PX = 32
LEAST_EDGE_LINES = 60
MOST_BLANKED_SHARE = 0.75
"""Where a camera blanks more of its edges than this, those that are left are not typical."""
MOST_SHIFT_PX, _LEAST_EXPLAINED_SHARE = 0.25, 0.05
MOST_CHANGED_SHARE = 0.03
"""Up to this share of the surfaces may move. They are left out of the fit of the edges."""


def fit_sensors(frames: Sequence[np.ndarray], say: Callable[[str], None]) -> list[Sensor]:
    """The sensor that took `frames` (metres, NaN for no depth); several, if its edges cannot be measured."""
    if len(frames) < 2:
        raise ValueError("fitting the sensor takes at least two frames of a still scene, but there is one")
    if len({frame.shape for frame in frames}) > 1:
        raise ValueError("the frames of the still scene differ in size")
    if min(frames[0].shape) < LEAST_SIDE_PX:
        raise ValueError(f"fitting the sensor takes frames of at least {LEAST_SIDE_PX} pixels a side")
    dark = dark_pixels(frames, fit_noise(frames))
    bright = [np.where(ndimage.binary_dilation(dark, iterations=2), np.nan, frame) for frame in frames]
    noise = fit_noise(bright)
    moved = np.any([_moved_pixels(bright[0], frame, noise) for frame in bright[1:]], axis=0)
    unmoved = [np.where(ndimage.binary_dilation(moved, iterations=4), np.nan, frame) for frame in frames]
    if not noise.noise:
        say("The still frames show no noise: they are simulated, filtered over time, or copies of one frame.")
    sensors = _fit_sampling(unmoved, bright, noise, say)
    return [
        fit_holes(frames, dataclasses.replace(each, dark_share=dark_share(frames, dark)), dark)
        for each in sensors
    ]


def _fit_sampling(
    frames: Sequence[np.ndarray], bright: Sequence[np.ndarray], noise: Sensor, say: Callable[[str], None]
) -> list[Sensor]:
    edges = measure_edges(pairwise(frames), noise)
    if edges.blanked_share > MOST_BLANKED_SHARE:
        reason = f"The camera leaves holes in {edges.blanked_share:.0%} of its edges"
    elif edges.lines < LEAST_EDGE_LINES:
        reason = "The still scene has too few clear edges (put some boxes well in front of a wall)"
    else:
        sensor = fit_edges(edges, noise)
        if sensor.sampling == "jagged":
            rest = fit_noise(bright, sensor.jitter_px)
            sensor = dataclasses.replace(sensor, noise=rest.noise, noise_growth=rest.noise_growth)
        return [sensor]
    say(f"{reason}, so blur is not fitted and the sampling stays a blend.")
    return [dataclasses.replace(noise, sampling=sampling) for sampling in ("point", "mixed", "jagged")]


def describe(sensor: Sensor) -> str:
    """As the settings that would give it."""
    terms = dataclasses.asdict(sensor)
    if not sensor.correlation_px:
        del terms["correlated_share"]
    if sensor.sampling != "jagged":
        del terms["jitter_px"]
    return ", ".join(f"{name} {value}" for name, value in terms.items() if value or name == "noise")


def _moved_pixels(first: np.ndarray, later: np.ndarray, noise: Sensor) -> np.ndarray:
    """Raises ValueError if they are many, or if the camera moved."""
    change = np.log(later / first)
    known = np.isfinite(change)
    change = ndimage.uniform_filter(np.where(known, change, 0), 3)
    allowed = 0.01 + 3 * noise.noise * first**noise.noise_growth + noise.step * first
    flat = known & (smooth_pixels(first) | smooth_pixels(later))
    # Eroded, because edges may flicker and single pixels may be wild.
    moved = ndimage.binary_erosion(flat & (np.abs(change) > allowed))
    changed = moved.sum() / max(flat.sum(), 1)

    # A shift of the whole picture changes each pixel by its gradient (Lucas and Kanade).
    gradients = np.stack(np.gradient(ndimage.gaussian_filter(np.log(first * later) / 2, 1, truncate=2)), 2)
    usable = np.isfinite(gradients).all(2)
    slopes = gradients[usable].astype(np.float64)
    normal = slopes.T @ slopes + 0.01 * np.eye(2)  # A bare wall shows no shift.
    shift = np.linalg.solve(normal, slopes.T @ change[usable])
    # Shared noise has gradients of its own, and so mimics a shift that explains next to nothing.
    explains = np.sum((slopes @ shift) ** 2) > _LEAST_EXPLAINED_SHARE * np.sum(change[usable] ** 2)
    shift_px = np.hypot(*shift) * explains

    if changed > MOST_CHANGED_SHARE or shift_px > MOST_SHIFT_PX:
        raise ValueError(
            f"the scene moved during the still recording ({changed:.1%} of its surfaces changed, and the "
            f"picture shifted by {shift_px:.1f} pixels); fix the camera in place and record again"
        )
    return moved
