"""What `depthsr train` and trainer_node add to the learning settings: the data, the camera, the output."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass

from depthsr_ros.base.declaration import Group, setting
from depthsr_ros.simulation.sensor import SAMPLINGS, Sensor
from depthsr_ros.training.settings import LearningSettings

UNSET = -1.0
_UNIT_HELP = "Metres per count; 0 means what a bag states, or millimetres for integers and metres for floats."


@dataclass(frozen=True)
class SensorSettings(Group):
    """Each term that is left unset stays as in the blend, or as fitted."""

    sampling: str = setting(
        "blend", "How a pixel samples the scene; blend leaves it unset.", choices=("blend", *SAMPLINGS)
    )
    noise: float = setting(UNSET, "Standard deviation as a share of range, at 1 m; -1 is unset.", (-1, 0.1))
    noise_growth: float = setting(UNSET, "That share grows as range to this power; -1 is unset.", (-1, 2))
    blur_px: float = setting(UNSET, "Standard deviation of the optical blur; -1 is unset.", (-1, 3))
    jitter_px: float = setting(UNSET, "Standard deviation of jagged sampling; -1 is unset.", (-1, 2))
    step: float = setting(
        UNSET, "Depth step in metres at 1 m, growing as range squared; -1 is unset.", (-1, 0.1)
    )
    correlation_px: float = setting(
        UNSET, "Standard deviation of the blur by which neighbours share noise; -1 is unset.", (-1, 8)
    )
    correlated_share: float = setting(
        UNSET, "The share of the variance that is shared; -1 is unset.", (-1, 1)
    )
    blanked_px: float = setting(
        UNSET, "Depth is withheld this far to each side of a step; -1 is unset.", (-1, 30)
    )
    shadow_px_m: float = setting(
        UNSET, "Focal length times baseline, which sets the width of shadows; -1 is unset.", (-1, 1000)
    )
    dark_share: float = setting(UNSET, "The share of surfaces that are dark and noisy; -1 is unset.", (-1, 1))
    dropout_share: float = setting(UNSET, "The share of pixels lost at random; -1 is unset.", (-1, 0.5))

    def __post_init__(self) -> None:
        for name, value in self.terms().items():
            if isinstance(value, float) and value < 0 and name != "noise_growth":
                raise ValueError(f"sensor.{name} must be 0 or more, or -1 for unset, not {value}")

    def terms(self) -> dict:
        """Those that are set."""
        return {name: value for name, value in self.values().items() if value not in (UNSET, "blend")}

    def applied_to(self, sensors: Sequence[Sensor], blended: bool) -> list[Sensor]:
        terms = self.terms()
        if blended and "noise" in terms:  # Or a few of the blend would keep noise that was not asked for.
            terms = {"noise_growth": 0.0, "step": 0.0, **terms}
        changed = [dataclasses.replace(sensor, **terms) for sensor in sensors]
        return list(dict.fromkeys(changed)) if terms else changed


@dataclass(frozen=True)
class StillSettings(Group):
    source: str = setting("", "A bag or a folder of frames of a still scene, to fit the sensor model to.")
    topic: str = setting("", "Its depth topic; without still.source, a live topic to record from.")
    unit_m: float = setting(0.0, _UNIT_HELP, (0, 1000))


@dataclass(frozen=True)
class TrainerSettings(LearningSettings):
    output: str = setting("", "The dictionary file to write.")
    overwrite: bool = setting(False, "Replace the output and its picture, once the new ones are complete.")
    source: str = setting("", "High-resolution depth: a bag, an image or a folder; empty generates scenes.")
    topic: str = setting("", "The bag's depth topic; without source, a live topic to collect from.")
    unit_m: float = setting(0.0, _UNIT_HELP, (0, 1000))
    frames: int = setting(200, "Use at most this many frames, spread over the source.", (1, 10_000))
    interval_s: float = setting(0.2, "Live topic: the least time between the frames collected.", (0, 60))
    timeout_s: float = setting(30.0, "Live topics: stop waiting for a frame after this long.", (0.1, 3600))
    sensor: SensorSettings = SensorSettings()
    still: StillSettings = StillSettings()

    @property
    def listens(self) -> bool:
        """Whether frames come from a live topic."""
        return any(part.topic and not part.source for part in (self, self.still))

    def learning(self) -> LearningSettings:
        """The part that a dictionary records, which names no file."""
        return LearningSettings().updated(
            {name: value for name, value in self.values().items() if name in LearningSettings.declarations()}
        )
