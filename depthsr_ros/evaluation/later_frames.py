"""Figures without ground truth: noise differs from frame to frame, so later frames judge earlier ones.

Frames are float32 metres of one size, with NaN for no depth.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence

import numpy as np

from depthsr_ros.evaluation.metrics import Figures, mean, normals
from depthsr_ros.evaluation.registration import reference
from depthsr_ros.simulation.sequence import Intrinsics

Filter = Callable[[Sequence[np.ndarray]], Iterable[np.ndarray]]
"""Gives one frame for each that it takes, in order."""

WRONG_SHARE = 0.03
"""Of depth. No difference counts for more, and a missing pixel counts for this."""
LEAST_FRAMES, MOST_FRAMES = 20, 60
_STEADY_SHARE, _UNMOVED_SHARE = 0.8, 0.01
_SCORED_FRAMES, _JUDGING_FRAMES = (10, 15, 20, 25), 14


class StillJudge:
    """The median of the second half judges the second quarter, wherever nothing moved."""

    def __init__(self, frames: Sequence[np.ndarray]) -> None:
        self._inputs, later = frames[: len(frames) // 2], frames[len(frames) // 2 :]
        self._first = len(self._inputs) // 2 - 1
        self.shown = len(self._inputs) - 1
        self.reference = np.where(np.isfinite(later).mean(0) >= _STEADY_SHARE, median(later), np.nan)
        unmoved = np.abs(median(self._inputs) - self.reference) < _UNMOVED_SHARE * self.reference
        self._scored = np.isfinite(self._inputs[self._first :]) & unmoved
        self.scored_share = float(self._scored.mean())

    def __call__(self, method: Filter) -> tuple[Figures, np.ndarray]:
        """The figures, and the output for the frame `shown`."""
        outputs = np.array(list(method(self._inputs))[self._first :])
        changes, twice_scored = outputs[1:] - outputs[:-1], self._scored[1:] & self._scored[:-1]
        return {
            "error_mm": capped_mm(outputs - self.reference, self.reference, self._scored),
            "flicker_mm": capped_mm(changes, self.reference, twice_scored),
            "jumps_percent": 100 * mean(np.abs(changes) > WRONG_SHARE * outputs[1:]),
        }, outputs[-1]


class MovingJudge:
    """Each of a few frames is judged by the next 14, registered to it."""

    def __init__(self, frames: Sequence[np.ndarray], lens: Intrinsics) -> None:
        latest = len(frames) - 1 - _JUDGING_FRAMES
        indices = [index for index in _SCORED_FRAMES if index <= latest] or [latest]
        self.shown = indices[-1]
        self._inputs, self._lens = frames[: self.shown + 1], lens
        self._references = {i: reference(frames[i], frames[i + 1 :][:_JUDGING_FRAMES], lens) for i in indices}
        self.reference = self._references[self.shown]
        self.scored_share = min(mean(self._scored(index)) for index in indices)

    def __call__(self, method: Filter) -> tuple[Figures, np.ndarray]:
        """The figures, and the output for the frame `shown`."""
        outputs = list(method(self._inputs))
        scores = [self._figures(index, outputs[index]) for index in self._references]
        return {key: float(np.mean([each[key] for each in scores])) for key in scores[0]}, outputs[-1]

    def _scored(self, index: int) -> np.ndarray:
        return np.abs(self._inputs[index] - self._references[index]) < WRONG_SHARE * self._references[index]

    def _figures(self, index: int, output: np.ndarray) -> Figures:
        raw, truth = self._inputs[index], self._references[index]
        true_normals = normals(truth, self._lens)
        has_normals = np.isfinite(normals(raw, self._lens)[2] + true_normals[2])
        cosines = (normals(output, self._lens) * true_normals).sum(0)[has_normals]
        filled = np.isnan(raw) & np.isfinite(output) & np.isfinite(truth)
        wrong = filled & (np.abs(output - truth) > WRONG_SHARE * truth)
        return {
            "error_mm": capped_mm(output - truth, truth, self._scored(index)),
            # A normal that is missing counts as a right angle.
            "normals_degrees": mean(np.degrees(np.arccos(np.nan_to_num(cosines).clip(-1, 1)))),
            "filled_percent": 100 * mean(np.isnan(raw) & np.isfinite(output)),
            "wrong_fills_percent": 100 * float(wrong.sum() / max(filled.sum(), 1)),
        }


def is_still(frames: Sequence[np.ndarray]) -> bool:
    """Whether the two halves' medians differ less, in most pixels, than one frame does from the next."""
    sample = np.array([frame[:: len(frame) // 120 + 1, :: len(frame) // 120 + 1] for frame in frames])
    drift = np.abs(median(sample[: len(sample) // 2]) - median(sample[len(sample) // 2 :]))
    changes = np.abs(np.diff(sample, axis=0))
    flicker = np.nansum(changes, 0) / np.maximum(np.isfinite(changes).sum(0), 1)
    return mean((drift <= flicker)[np.isfinite(drift)]) > 0.5


def median(frames: Sequence[np.ndarray] | np.ndarray) -> np.ndarray:
    """For each pixel, over the frames in which it has depth."""
    ordered = np.sort(frames, axis=0)  # NaN goes last. Several times faster than np.nanmedian.
    count = np.isfinite(ordered).sum(0, keepdims=True)
    lower, upper = (np.take_along_axis(ordered, rank // 2, 0)[0] for rank in (count - 1, count))
    return (lower + upper) / 2


def capped_mm(differences: np.ndarray, depth: np.ndarray, scored: np.ndarray) -> float:
    return 1000 * mean(np.fmin(np.abs(differences), WRONG_SHARE * depth)[scored])
