"""Pairs of a frame and its truth, and the scores of methods on them."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from depthsr_ros.base.depth import has_depth
from depthsr_ros.base.mask import MEASURED
from depthsr_ros.evaluation.baselines import Method
from depthsr_ros.evaluation.metrics import Figures, flying_pixels, mean, score
from depthsr_ros.simulation import punching
from depthsr_ros.simulation.sensor import Sensor
from depthsr_ros.upscaler import Upscaler


@dataclass(frozen=True)
class Trial:
    frame: np.ndarray
    truth: np.ndarray
    """Dense: unknown pixels hold the nearest known depth."""
    scored: np.ndarray

    @property
    def scale(self) -> int:
        return len(self.truth) // len(self.frame)


def score_trials(methods: Mapping[str, Method], trials: Sequence[Trial]) -> dict[str, Figures]:
    def averaged(method: Method) -> Figures:
        scores = [score(method(trial.frame), trial.truth, trial.scored, trial.scale) for trial in trials]
        return {key: float(np.mean([figures[key] for figures in scores])) for key in scores[0]}

    return {name: averaged(method) for name, method in methods.items()}


def score_mask(upscale: Upscaler, trials: Sequence[Trial]) -> Figures:
    """The share of pixels that the mask calls measured, and the share of those that fly."""
    shares = []
    for trial in trials:
        result = upscale(trial.frame)
        measured = trial.scored & (result.mask == MEASURED)
        flying = flying_pixels(result.depth, trial.truth, trial.scale)
        shares.append((mean(measured[trial.scored]), mean(flying[measured])))
    measured_percent, flying_percent = (100 * np.mean(shares, 0)).tolist()
    return {"measured_percent": measured_percent, "measured_flying_percent": flying_percent}


def as_method(upscale: Upscaler) -> Method:
    return lambda depth: upscale(depth).depth


def observed(truths: Iterable[np.ndarray], sensor: Sensor, scale: int, seed: int = 0) -> list[Trial]:
    """Crop each truth to a multiple of `scale`, fill it, and sample it. Known pixels are scored."""
    rng = np.random.default_rng(seed)
    dense = (
        _filled(truth[: len(truth) // scale * scale, : truth.shape[1] // scale * scale]) for truth in truths
    )
    return [Trial(sensor.observe(truth, scale, rng), truth, known) for truth, known in dense]


def punched(truths: Iterable[np.ndarray], pattern: str, seed: int = 0) -> list[Trial]:
    """Punch `scattered` holes or `shadows` in each truth. Punched, known pixels are scored."""
    rng = np.random.default_rng(seed)
    trials = []
    for truth, known in map(_filled, truths):
        holes = punching.scattered(truth.shape, rng) if pattern == "scattered" else punching.shadows(truth)
        if (holes & known).any():
            trials.append(Trial(np.where(holes, np.float32(np.nan), truth), truth, holes & known))
    return trials


def _filled(truth: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    known = has_depth(truth)
    nearest = ndimage.distance_transform_edt(~known, return_distances=False, return_indices=True)
    return truth[tuple(nearest)].astype(np.float32), known
