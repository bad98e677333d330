"""A new dictionary beside the shipped one and nearest-neighbour, on scenes that it has not seen."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path

from depthsr_ros.dictionary.file import SHIPPED
from depthsr_ros.evaluation.baselines import interpolators
from depthsr_ros.evaluation.metrics import Figures
from depthsr_ros.evaluation.tables import format_table
from depthsr_ros.evaluation.trials import as_method, observed, score_trials
from depthsr_ros.settings import Settings
from depthsr_ros.simulation.sensor import Sensor
from depthsr_ros.training.material import Material, paired
from depthsr_ros.training.settings import LearningSettings
from depthsr_ros.upscaler import Upscaler

LEAST_GAIN = 0.01
"""A smaller share of the MAE is within the luck of the seed."""
_RIVALS = {"Shipped": "the shipped one", "Nearest": "nearest-neighbour"}


def compare(
    dictionary: Path, material: Material, sensors: Sequence[Sensor], learning: LearningSettings
) -> dict[str, Figures]:
    scale = learning.scale
    settings = Settings(scale=scale, threads=learning.threads, denoise=learning.denoise)
    methods = {"New": as_method(Upscaler(settings, dictionary=dictionary))}
    if (SHIPPED / f"x{scale}.npz").exists():
        methods["Shipped"] = as_method(Upscaler(settings))
    methods["Nearest"] = interpolators(scale)["Nearest"]
    views = enumerate(paired(material.held_out, sensors))
    return score_trials(
        methods, [observed([truth], sensor, scale, seed)[0] for seed, (truth, sensor) in views]
    )


def table(scores: Mapping[str, Figures]) -> str:
    return format_table([{"method": name, **figures} for name, figures in scores.items()])


def verdict(scores: Mapping[str, Figures]) -> str:
    rival = min(_RIVALS.keys() & scores.keys(), key=lambda name: (scores[name]["mae_mm"], name))
    new, old = scores["New"], scores[rival]
    if not new["mae_mm"] < (1 - LEAST_GAIN) * old["mae_mm"]:
        return f"The new dictionary is no better than {_RIVALS[rival]}."
    gain = 1 - new["mae_mm"] / old["mae_mm"]
    flies = new["flying_percent"] > 1.1 * old["flying_percent"] + 0.01
    caveat = ", but it leaves more points in mid-air" if flies else ""
    return f"The new dictionary's MAE is {gain:.1%} below that of {_RIVALS[rival]}{caveat}."
