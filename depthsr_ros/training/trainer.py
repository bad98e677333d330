"""One training run, from settings to a judged dictionary: all of `depthsr train` and trainer_node."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Sequence
from pathlib import Path

import cv2
import numpy as np

from depthsr_ros.base.atomic import atomic_output
from depthsr_ros.simulation.sensor import Sensor
from depthsr_ros.training.atom_picture import draw_atoms
from depthsr_ros.training.fitting.sensor_fit import STILL_FRAMES, describe, fit_sensors
from depthsr_ros.training.learn import Progress, learn_dictionary
from depthsr_ros.training.material import Material, generated_material, recorded_material
from depthsr_ros.training.recordings import Listen, TrainingSource
from depthsr_ros.training.sensors import BLEND, PLAIN
from depthsr_ros.training.settings import LearningSettings
from depthsr_ros.training.trainer_settings import SensorSettings, StillSettings, TrainerSettings

HELD_OUT_FRAMES, LEAST_HELD_OUT_FRAMES = 20, 5
"""Of a still recording, after those that the sensor is fitted to."""


@dataclasses.dataclass(frozen=True)
class Candidate:
    """A new dictionary, and what it can be judged on."""

    dictionary: Path
    learning: LearningSettings
    sensors: Sequence[Sensor]
    material: Material
    still_frames: Sequence[np.ndarray]
    """Empty without a still recording."""
    still_frames_name: str


def train(
    settings: TrainerSettings,
    judge: Callable[[Candidate], str],
    say: Callable[[str], None] = print,
    progress: Progress = lambda phase, share: None,
    listen: Listen | None = None,
) -> None:
    """Write the dictionary and the picture of its atoms, and say what `judge` makes of it."""
    output, learning = _checked_output(settings), settings.learning()
    picture = output.with_name(f"{output.stem}.atoms.png")
    # Claimed first, so that an output that cannot be written is refused before the work.
    with (
        atomic_output(output, settings.overwrite) as draft,
        atomic_output(picture, settings.overwrite) as picture_draft,
    ):
        still_frames = _still_frames(settings.still, say, listen)
        sensors, origin = _sensors(settings.sensor, still_frames[:STILL_FRAMES], say)
        if settings.source or settings.topic:
            recording = TrainingSource(settings.source, settings.topic, settings.unit_m, say, listen)
            frames = recording.spread(settings.frames, settings.interval_s)
            material = recorded_material(frames, recording.kind, sensors, learning, say)
        else:
            material = generated_material(learning)
        learning = dataclasses.replace(learning, patches=material.patches)
        dictionary = learn_dictionary(material.truths, sensors, learning, progress)
        record = {**dictionary.training, "source": material.record, "sensors_from": origin}
        dataclasses.replace(dictionary, training=record).save(draft)
        picture_draft.write_bytes(cv2.imencode(".png", draw_atoms(dictionary))[1].tobytes())
        verdict = judge(Candidate(draft, learning, sensors, material, *_held_out(still_frames)))
    say(f"Wrote {output} and {picture}.")
    say(verdict)


def _checked_output(settings: TrainerSettings) -> Path:
    if not settings.output:
        raise ValueError("set output to the dictionary file to write")
    output = Path(settings.output).expanduser()
    if output.is_dir():
        raise ValueError(f"{output} is a folder; name the dictionary file to write, such as mine.npz")
    for source in filter(None, (settings.source, settings.still.source)):
        taken = Path(source).expanduser().resolve()
        # Among depth images, the picture of the atoms would be taken for one.
        if taken in (output.resolve(), output.parent.resolve()):
            raise ValueError(f"{output} would change the input {source}; write it elsewhere")
    return output


def _still_frames(
    still: StillSettings, say: Callable[[str], None], listen: Listen | None
) -> list[np.ndarray]:
    if not (still.source or still.topic):
        return []
    return TrainingSource(still.source, still.topic, still.unit_m, say, listen).first(
        STILL_FRAMES + HELD_OUT_FRAMES
    )


def _held_out(still_frames: list[np.ndarray]) -> tuple[list[np.ndarray], str]:
    later = [frame for frame in still_frames[STILL_FRAMES:] if frame.shape == still_frames[0].shape]
    if len(later) >= LEAST_HELD_OUT_FRAMES:
        return later, f"{len(later)} held-out frames of the still recording"
    fitted = still_frames[:STILL_FRAMES]
    return fitted, f"the {len(fitted)} still frames that were fitted (too few to hold any out)"


def _sensors(
    given: SensorSettings, still_frames: Sequence[np.ndarray], say: Callable[[str], None]
) -> tuple[list[Sensor], str]:
    """The sensors to train for, and a word on where they come from."""
    if not still_frames:
        return (given.applied_to(PLAIN, blended=True), "set") if given.terms() else (list(BLEND), "blend")
    sensors = given.applied_to(fit_sensors(still_frames, say), blended=False)
    for sensor in sensors:
        say(f"Sensor, from {len(still_frames)} still frames: {describe(sensor)}.")
    return sensors, "fitted"
