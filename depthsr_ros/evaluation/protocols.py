"""The protocols with ground truth. Each takes a `Study` and yields tables."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from depthsr_ros.base.depth import has_depth
from depthsr_ros.evaluation import baselines
from depthsr_ros.evaluation.baselines import Method
from depthsr_ros.evaluation.metrics import Figures, rmse, ssim
from depthsr_ros.evaluation.tables import Row, Table, format_value
from depthsr_ros.evaluation.trials import Trial, as_method, observed, punched, score_mask, score_trials
from depthsr_ros.evaluation.truth import Scene
from depthsr_ros.simulation.sensor import Sensor
from depthsr_ros.upscaler import Upscaler

CAMERA_NOISE = 0.004
NOISE_LEVELS = (0.0, 0.004, 0.01, 0.015, 0.02)
BLURRED, BLUR_PX = "blurred", 0.8
"""Mixed sampling behind a lens with this blur."""
BEST = "Best baseline"


@dataclass(frozen=True)
class Study:
    scenes: Sequence[Scene]
    chosen: Mapping[str, Any] = field(default_factory=dict)
    """Settings by dotted name. They override a protocol's own, and stop it from varying them."""
    samplings: Sequence[str] = ()
    """Instead of the protocol's own."""
    seed: int = 0
    draw: Callable[[str, Trial, Mapping[str, Method]], None] = lambda name, trial, methods: None
    """Called for each case with its name, its first scene, and the methods worth a picture."""

    def scales(self, *usual: int) -> Sequence[int]:
        return [self.chosen["scale"]] if "scale" in self.chosen else usual

    def upscalers(self, varied: str, values: Sequence[str], **settings: Any) -> dict[str, Upscaler]:
        """One for each value of the setting `varied`."""
        values = [self.chosen[varied]] if varied in self.chosen else values
        return {
            f"depthsr, {value}": Upscaler(**{**settings, **self.chosen, varied: value}) for value in values
        }

    def truths_m(self) -> list[np.ndarray]:
        for scene in self.scenes:
            if scene.is_disparity:
                raise ValueError(f"{scene.name} is an 8-bit image, which only the paper protocol can use")
        return [scene.depth for scene in self.scenes]


def camera_protocol(study: Study) -> Iterator[Table]:
    """Four kinds of sensor with 0.4% noise."""
    rows: list[Row] = []
    summary = []
    for scale in study.scales(2, 3, 4):
        peers = baselines.upscaling_baselines(scale)
        upscalers = study.upscalers("edges", ("sharp", "soft"), scale=scale)
        ours = _methods(upscalers)
        for sampling in study.samplings or ("point", "mixed", "jagged", BLURRED):
            trials = observed(study.truths_m(), sensor_for(sampling, CAMERA_NOISE), scale, study.seed)
            scores = score_trials(peers, trials)
            scores[BEST] = {key: min(peer[key] for peer in scores.values()) for key in scores["Nearest"]}
            for name, figures in score_trials(ours, trials).items():
                scores[name] = {**figures, **score_mask(upscalers[name], trials)}
            case = {"scale": scale, "sampling": sampling}
            rows += [{**case, "method": name, **figures} for name, figures in scores.items()]
            summary.append({**case, **{name: _cell(scores[name]) for name in ("Nearest", BEST, *ours)}})
            shown = {name: peers[name] for name in ("Nearest", "Bilateral, bicubic")}
            study.draw(f"camera_x{scale}_{sampling}", trials[0], {**shown, **ours})
    yield Table("Camera protocol", rows)
    yield Table("Camera protocol in brief: RMSE mm / MAE mm / bad % / flying %", summary)


def paper_protocol(study: Study) -> Iterator[Table]:
    """Noise-free samples, scored in each file's own unit."""
    for scale in study.scales(3, 4):
        ours = _methods(study.upscalers("method", ("sparse", "anchored"), scale=scale, edges="soft"))
        methods = {**baselines.interpolators(scale), **ours}
        for sampling in study.samplings or ("paper", "bicubic"):
            trials = observed(
                [scene.depth for scene in study.scenes], sensor_for(sampling, 0), scale, study.seed
            )
            errors: dict[str, Figures] = {name: {} for name in methods}
            likeness: dict[str, Figures] = {name: {} for name in methods}
            for scene, trial in zip(study.scenes, trials, strict=True):
                value_range = 255 if scene.is_disparity else float(np.ptp(trial.truth))
                for name, method in methods.items():
                    estimate = method(trial.frame)
                    errors[name][scene.name] = rmse(estimate[trial.scored], trial.truth[trial.scored])
                    likeness[name][scene.name] = ssim(estimate, trial.truth, value_range)
            nearest = list(errors["Nearest"].values())
            for name in methods:
                shares = np.divide(list(errors[name].values()), nearest)
                errors[name]["mean_share_of_nearest"] = float(shares.mean())
            for figure, scores in (("RMSE", errors), ("SSIM", likeness)):
                rows = [{"method": name, **figures} for name, figures in scores.items()]
                yield Table(f"Paper protocol, ×{scale}, {sampling} sampling: {figure}", rows, digits=4)
            study.draw(f"paper_x{scale}_{sampling}", trials[0], {"Bicubic": methods["Bicubic"], **ours})


def noise_protocol(study: Study) -> Iterator[Table]:
    """Noise from none to 2% of range. The bilateral filter is tuned on the very frames it is scored on."""
    rows: list[Row] = []
    for scale in study.scales(1, 2):
        nearest = baselines.interpolators(scale)["Nearest"]
        ours = _methods(
            study.upscalers("edges", ("sharp",) if scale == 1 else ("sharp", "soft"), scale=scale)
        )
        for sampling in study.samplings or ("point",):
            for noise in NOISE_LEVELS:
                trials = observed(study.truths_m(), sensor_for(sampling, noise), scale, study.seed)
                tuned = {
                    f"Bilateral, tuned for {figure}": baselines.tune_bilateral(
                        scale, noise, partial(_mean_error, trials, power)
                    )
                    for figure, power in (("RMSE", 2), ("MAE", 1))
                }
                methods: dict[str, Method] = {"Nearest": nearest, **tuned, **ours}
                case = {"scale": scale, "sampling": sampling, "noise_percent": 100 * noise}
                rows += [
                    {**case, "method": name, **figures, "parameters": str(tuned.get(name, ""))}
                    for name, figures in score_trials(methods, trials).items()
                ]
                study.draw(f"noise_x{scale}_{sampling}_{100 * noise:g}_percent", trials[0], methods)
    yield Table("Noise protocol", rows)


def hole_protocol(study: Study) -> Iterator[Table]:
    """Holes punched in noise-free truth, at scale 1.

    A hole left open has no error and does not fly, so every method is scored again on just the pixels
    that depthsr filled.
    """
    if study.chosen.get("scale", 1) != 1:
        raise ValueError("the hole protocol runs at scale 1 only")
    fill = as_method(Upscaler(**{**study.chosen, "scale": 1}))
    methods = {**baselines.INPAINTERS, "depthsr": fill}
    rows: list[Row] = []
    for pattern in ("scattered", "shadows"):
        trials = punched(study.truths_m(), pattern, study.seed)
        if not trials:
            continue  # Scenes without edges cast no shadows.
        filled = [replace(trial, scored=trial.scored & has_depth(fill(trial.frame))) for trial in trials]
        for pixels, subset in (("punched", trials), ("filled by depthsr", filled)):
            scores = score_trials(methods, subset)
            rows += [{"holes": pattern, "pixels": pixels, "method": name, **scores[name]} for name in scores]
        study.draw(f"holes_{pattern}", trials[0], {"Input": lambda depth: depth, **methods})
    yield Table("Hole protocol", rows)


PROTOCOLS = {
    "camera": camera_protocol,
    "paper": paper_protocol,
    "noise": noise_protocol,
    "holes": hole_protocol,
}


def sensor_for(sampling: str, noise: float) -> Sensor:
    return Sensor("mixed", noise, blur_px=BLUR_PX) if sampling == BLURRED else Sensor(sampling, noise)


def _methods(upscalers: Mapping[str, Upscaler]) -> dict[str, Method]:
    return {name: as_method(upscale) for name, upscale in upscalers.items()}


def _cell(figures: Figures) -> str:
    keys = ("rmse_mm", "mae_mm", "bad_percent", "flying_percent")
    return " / ".join(format_value(key, figures[key]) for key in keys)


def _mean_error(trials: Sequence[Trial], power: int, method: Method) -> float:
    """MAE (`power` 1) or RMSE (2) alone: a search has no time for the other figures."""
    errors = (np.abs(method(trial.frame) - trial.truth)[trial.scored] for trial in trials)
    return float(np.mean([np.mean(error**power) ** (1 / power) for error in errors]))
