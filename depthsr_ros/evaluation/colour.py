"""The colour protocol: the camera protocol with a picture, with a wrong picture, and with holes."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import cv2
import numpy as np

from depthsr_ros.evaluation.baselines import interpolate
from depthsr_ros.evaluation.metrics import Figures, score
from depthsr_ros.evaluation.protocols import CAMERA_NOISE, Study, sensor_for
from depthsr_ros.evaluation.tables import Row, Table
from depthsr_ros.evaluation.trials import Trial, observed, punched
from depthsr_ros.evaluation.truth import Scene
from depthsr_ros.simulation.colour import paint, photograph
from depthsr_ros.upscaler import Upscaler

Guided = Callable[..., np.ndarray]
"""From depth and RGB to upscaled depth."""

UNGUIDED, GUIDED = "depthsr, unguided", "depthsr, guided"
SHIFTS_PX = ((1, 0), (0, -2), (-3, 3))
"""Right and down, in pixels of the truth."""


def colour_protocol(study: Study) -> Iterator[Table]:
    """MAE in mm, and its mean over the samplings as a share of the unguided result's."""
    rng = np.random.default_rng(study.seed)
    truths, pictures = study.truths_m(), [_picture(scene, rng) for scene in study.scenes]
    rows: list[Row] = []
    for scale in study.scales(2, 4):
        upscale = Upscaler(**{**study.chosen, "scale": scale})
        methods: dict[str, Guided] = {
            UNGUIDED: partial(_unguided, upscale),
            GUIDED: partial(_guided, upscale),
        }
        cases = {name: (method, pictures) for name, method in {**methods, **guided_peers(scale)}.items()}
        cases.update({f"{GUIDED}, {fault}": (methods[GUIDED], wrong) for fault, wrong in _wrong(pictures)})
        errors: dict[str, dict[str, float]] = {name: {} for name in cases}
        flying: dict[str, list[float]] = {name: [] for name in cases}
        for sampling in study.samplings or ("point", "mixed", "jagged"):
            trials = observed(truths, sensor_for(sampling, CAMERA_NOISE), scale, study.seed)
            for name, (method, given) in cases.items():
                figures = _score(method, trials, given)
                errors[name][f"{sampling}_mae_mm"] = figures["mae_mm"]
                flying[name].append(figures["flying_percent"])
            shown = {
                name: partial(method, rgb=_cropped(pictures[0], trials[0]))
                for name, method in methods.items()
            }
            study.draw(f"colour_x{scale}_{sampling}", trials[0], shown)
        for name, figures in errors.items():
            share = sum(figures.values()) / sum(errors[UNGUIDED].values())
            means = {"share_of_unguided": share, "flying_percent": float(np.mean(flying[name]))}
            rows.append({"scale": scale, "method": name, **figures, **means})
    yield Table("Colour protocol", rows)
    if 1 in study.scales(1):
        yield Table("Colour protocol, holes at scale 1", list(_hole_rows(study, truths, pictures)))


def guided_peers(scale: int) -> dict[str, Guided]:
    """opencv-contrib's filters, if installed, each at the best of a coarse search on Middlebury scenes."""
    contrib: Any = getattr(cv2, "ximgproc", None)
    if not hasattr(contrib, "jointBilateralFilter"):
        return {}
    nearest, bilinear = (
        partial(interpolate, scale=scale, interpolation=name) for name in ("nearest", "bilinear")
    )
    return {
        "Joint bilateral": lambda depth, rgb: contrib.jointBilateralFilter(
            rgb.astype(np.float32), nearest(depth), 4 * scale + 1, 15, scale
        ),
        "Weighted median": lambda depth, rgb: contrib.weightedMedianFilter(rgb, nearest(depth), 4, sigma=40),
        "Fast global smoother": lambda depth, rgb: contrib.fastGlobalSmootherFilter(
            rgb, bilinear(depth), scale**2, 3
        ),
    }


def _picture(scene: Scene, rng: np.random.Generator) -> np.ndarray:
    """The scene's own picture, at its size; or else a painted one."""
    if scene.rgb is None:
        return photograph(paint(scene.depth, rng), 0.7, rng)
    rgb = scene.rgb if scene.rgb.ndim == 3 else cv2.cvtColor(scene.rgb, cv2.COLOR_GRAY2RGB)
    return cv2.resize(rgb, scene.depth.shape[::-1], interpolation=cv2.INTER_AREA)


def _wrong(pictures: Sequence[np.ndarray]) -> Iterator[tuple[str, list[np.ndarray]]]:
    """Pictures that are poorer than they might be, or misleading."""
    yield "grey", [cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY) for rgb in pictures]
    for right, down in SHIFTS_PX:
        yield f"shifted ({right}, {down})", [np.roll(rgb, (down, right), (0, 1)) for rgb in pictures]
    yield "black", [np.zeros_like(rgb) for rgb in pictures]
    others = [pictures[-1][::-1], *pictures[:-1]]  # Upside down, so that a single scene has another too.
    yield (
        "other scene",
        [cv2.resize(other, rgb.shape[1::-1]) for other, rgb in zip(others, pictures, strict=True)],
    )


def _hole_rows(study: Study, truths: Sequence[np.ndarray], pictures: Sequence[np.ndarray]) -> Iterator[Row]:
    upscale = Upscaler(**{**study.chosen, "scale": 1})
    for pattern in ("scattered", "shadows"):
        scenes = zip(truths, pictures, strict=True)
        pairs = [(trial, rgb) for truth, rgb in scenes for trial in punched([truth], pattern, study.seed)]
        if pairs:
            trials, given = zip(*pairs, strict=True)
            unguided, guided = (
                _score(partial(method, upscale), trials, given)["mae_mm"] for method in (_unguided, _guided)
            )
            yield {"holes": pattern, "unguided_mae_mm": unguided, "guided_mae_mm": guided}


def _unguided(upscale: Upscaler, depth: np.ndarray, rgb: np.ndarray) -> np.ndarray:
    return upscale(depth).depth


def _guided(upscale: Upscaler, depth: np.ndarray, rgb: np.ndarray) -> np.ndarray:
    return upscale(depth, rgb).depth


def _cropped(rgb: np.ndarray, trial: Trial) -> np.ndarray:
    return np.ascontiguousarray(rgb[: len(trial.truth), : trial.truth.shape[1]])


def _score(method: Guided, trials: Sequence[Trial], pictures: Sequence[np.ndarray]) -> Figures:
    scores = [
        score(method(trial.frame, _cropped(rgb, trial)), trial.truth, trial.scored, trial.scale)
        for trial, rgb in zip(trials, pictures, strict=True)
    ]
    return {key: float(np.mean([figures[key] for figures in scores])) for key in scores[0]}
