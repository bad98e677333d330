"""Fits the denoiser's reaches and weights to generated scenes, and prints them for `denoise_figures.py`.

python -m depthsr_ros.training.fit_denoiser
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.optimize import least_squares

from depthsr_ros.compute.planes import Planes
from depthsr_ros.compute.workers import Workers
from depthsr_ros.filters.decode import decode
from depthsr_ros.filters.denoise import Denoiser
from depthsr_ros.filters.denoise_figures import FITTED, Figures, Tables
from depthsr_ros.filters.noise import estimate_noise
from depthsr_ros.simulation.scenes import generate_scene
from depthsr_ros.simulation.sensor import Sensor
from depthsr_ros.simulation.sensors import STRUCTURED_LIGHT

LOUD_CAMERAS = (
    (Sensor("mixed"), 4),
    (Sensor("point"), 1),
    (Sensor("mixed"), 2),
    (Sensor("point"), 2),
    (Sensor("jagged"), 4),
    (Sensor("point", noise=0.015), 1),
    (Sensor("mixed", noise=0.04), 1),
    (STRUCTURED_LIGHT, 1),
)
"""Each sensor, and how many pixels of the scene make one of its own, each way."""
QUIET_CAMERAS = (
    (Sensor("point", noise=0.0015, correlation_px=1, correlated_share=0.8), 1),
    (Sensor("point", noise=0.002, correlation_px=2, correlated_share=0.8), 1),
    (replace(STRUCTURED_LIGHT, noise=0.0005, step=0.001), 1),
)
SCENES_EACH, SAMPLES_EACH, ROUNDS = 4, 5000, 15
START, START_RESIDUES = (3.0, 0.2, 2.5, 0.7, 3.0, 0.1), (0.2, 0.1, 0.05)
"""Every pass starts from these, and is drawn back to them a little, so that an idle figure stays sane."""
_PULLS = {"full": 0.5, "quick": 3.0}


class _Case:
    def __init__(self, seed: int, sensor: Sensor, scale: int) -> None:
        scene, self._workers = generate_scene(seed, 480, 640), Workers(1)
        frame, truth = (
            camera.observe(scene, scale, np.random.default_rng(seed))[-240:, -320:]
            for camera in (sensor, replace(sensor, noise=0, step=0))
        )
        self._planes = Planes(*frame.shape)
        self._inverse = decode(frame, 1.0, self._planes, self._workers).inverse
        self._noise = estimate_noise(self._inverse, self._planes)
        known = np.argwhere(np.abs(frame / truth - 1) < 0.2)
        self._places = tuple(np.random.default_rng(seed).choice(known, SAMPLES_EACH).T)
        self._truth = truth[self._places]
        self._raw_error = np.abs(self._truth / frame[self._places] - 1).mean()

    def errors(self, figures: Figures) -> np.ndarray:
        """At sampled pixels, over the mean error before denoising."""
        denoised = Denoiser(self._planes, 1.0, self._workers, figures)(self._inverse, self._noise).inverse
        return (self._planes.interior(denoised)[self._places] * self._truth - 1) / self._raw_error


def fit(given: Figures, kind: str, cameras: Sequence[tuple[Sensor, int]]) -> tuple[Figures, np.ndarray]:
    """`given`, with the tables of that `kind` refitted for the least mean error; and that error by camera.

    Lines and spacings stay, and so does a weight of 0. The residues are fitted with the full tables.
    """
    cases = [_Case(seed, *cameras[seed % len(cameras)]) for seed in range(SCENES_EACH * len(cameras))]
    layout, first = np.vstack(getattr(given, kind)), len(getattr(given, kind).before)
    start = np.log([*np.tile(START, len(layout)), *START_RESIDUES])

    def figures_of(logarithms: np.ndarray) -> Figures:
        values, residues = np.split(np.exp(logarithms), [-len(START_RESIDUES)])
        rows = np.hstack([layout[:, :2], values.reshape(len(layout), -1)]).astype(np.float32)
        rows[layout[:, -1] == 0, -2:] = 1, 0
        tables = Tables(rows[:first], rows[first:])
        return Figures(tables, given.quick, residues) if kind == "full" else given._replace(quick=tables)

    def residuals(change: np.ndarray) -> np.ndarray:
        return np.concatenate(
            [*(case.errors(figures_of(start + change)) for case in cases), _PULLS[kind] * change]
        )

    def slopes(change: np.ndarray) -> np.ndarray:
        here = residuals(change)
        return np.transpose([(residuals(change + step) - here) / 0.02 for step in 0.02 * np.eye(len(change))])

    found = least_squares(residuals, 0 * start, slopes, loss="soft_l1", f_scale=0.3, max_nfev=ROUNDS)
    errors = np.abs(found.fun[: -len(start)]).reshape(SCENES_EACH, len(cameras), -1)
    return figures_of(start + found.x), errors.mean((0, 2))


if __name__ == "__main__":
    fitted = FITTED
    for name, its_cameras in ("full", LOUD_CAMERAS), ("quick", QUIET_CAMERAS):
        fitted, left = fit(fitted, name, its_cameras)
        print(name, *(table.astype(float).round(2).tolist() for table in getattr(fitted, name)), sep="\n")
        print("share of the noise that is left, by camera:", left.round(3).tolist())
    print("residues", fitted.residues.round(2).tolist())
