"""A new dictionary beside the shipped one and nearest-neighbour, on frames that it has not seen."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np
from scipy import ndimage

from depthsr_ros.dictionary.file import SHIPPED
from depthsr_ros.evaluation.baselines import Method, interpolators
from depthsr_ros.evaluation.later_frames import capped_mm, median
from depthsr_ros.evaluation.metrics import Figures
from depthsr_ros.evaluation.tables import format_table
from depthsr_ros.evaluation.trials import as_method, observed, score_trials
from depthsr_ros.settings import Settings
from depthsr_ros.simulation.faults import steps
from depthsr_ros.simulation.sensor import Sensor
from depthsr_ros.training.material import paired
from depthsr_ros.training.trainer import Candidate
from depthsr_ros.upscaler import Upscaler

LEAST_GAIN = 0.01
"""A smaller share of the MAE is within the luck of the seed."""
JUDGED_FRAMES = 4
_EDGE_REACH_PX = 2
_RIVALS = {"Shipped": "the shipped one", "Nearest": "nearest-neighbour"}


def judge(candidate: Candidate) -> str:
    """A table and what it shows: from the camera's own frames if there are any, else from simulated ones."""
    scale, methods = candidate.learning.scale, _methods(candidate)
    if candidate.still_frames:
        scores = _on_still_frames(methods, candidate.still_frames, candidate.sensors, scale)
        basis = f"{candidate.still_frames_name}, each against the median of the others"
    else:
        views = enumerate(paired(candidate.material.held_out, candidate.sensors))
        trials = [observed([truth], sensor, scale, seed)[0] for seed, (truth, sensor) in views]
        scores = score_trials(methods, trials)
        basis = f"{candidate.material.held_out_name}, through the sensor model"
    table = format_table([{"method": name, **figures} for name, figures in scores.items()])
    return f"At scale {scale}, on {basis}:\n\n{table}\n\n{verdict(scores)}"


def verdict(scores: Mapping[str, Figures]) -> str:
    rival = min(_RIVALS.keys() & scores.keys(), key=lambda name: (scores[name]["mae_mm"], name))
    new, old = scores["New"], scores[rival]

    def gain(figure: str) -> float:
        return 1 - new[figure] / old[figure] if old.get(figure) else 0.0

    text = f"The new dictionary is no better than {_RIVALS[rival]}"
    if gain("mae_mm") > LEAST_GAIN:
        text = f"The new dictionary's MAE is {gain('mae_mm'):.1%} below that of {_RIVALS[rival]}"
        if new.get("flying_percent", 0) > 1.1 * old.get("flying_percent", 0) + 0.01:
            text += ", but it leaves more points in mid-air"
    if gain("edge_mae_mm") > LEAST_GAIN:
        text += f" over the whole frame. At edges, its MAE is {gain('edge_mae_mm'):.1%} lower"
    return f"{text}."


def _methods(candidate: Candidate) -> dict[str, Method]:
    learning = candidate.learning
    settings = Settings(scale=learning.scale, threads=learning.threads, denoise=learning.denoise)
    methods = {"New": as_method(Upscaler(settings, dictionary=candidate.dictionary))}
    if (SHIPPED / f"x{learning.scale}.npz").exists():
        methods["Shipped"] = as_method(Upscaler(settings))
    return {**methods, "Nearest": interpolators(learning.scale)["Nearest"]}


def _on_still_frames(
    methods: Mapping[str, Method], frames: Sequence[np.ndarray], sensors: Sequence[Sensor], scale: int
) -> dict[str, Figures]:
    """Each output is shrunk to the camera's pixels again, since the recording holds nothing finer.

    It passes through the fitted blur too, or an edge that was rightly sharpened would count as an error.
    """
    optics, rng = Sensor("mixed", noise=0, blur_px=sensors[0].blur_px), np.random.default_rng(0)
    errors: dict[str, list[tuple[float, float]]] = {name: [] for name in methods}
    for index, frame in enumerate(frames[:JUDGED_FRAMES]):
        reference = median([*frames[:index], *frames[index + 1 :]])
        scored = np.isfinite(frame + reference)
        at_edge = scored & ndimage.binary_dilation(
            steps(reference) | np.isnan(reference), None, _EDGE_REACH_PX
        )
        for name, method in methods.items():
            # As open space, a hole takes no part in its neighbours' means.
            difference = optics.observe(np.nan_to_num(method(frame), nan=np.inf), scale, rng) - reference
            errors[name].append(
                (capped_mm(difference, reference, scored), capped_mm(difference, reference, at_edge))
            )
    return {
        name: dict(zip(("mae_mm", "edge_mae_mm"), np.mean(pairs, 0).tolist(), strict=True))
        for name, pairs in errors.items()
    }
