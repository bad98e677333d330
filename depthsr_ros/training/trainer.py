"""One training run, from settings to a judged dictionary: all of `depthsr train` and trainer_node."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from pathlib import Path

import cv2

from depthsr_ros.base.atomic import atomic_output
from depthsr_ros.evaluation.metrics import Figures
from depthsr_ros.simulation.sensor import Sensor
from depthsr_ros.training.atom_picture import draw_atoms
from depthsr_ros.training.fitting.sensor_fit import STILL_FRAMES, describe, fit_sensors
from depthsr_ros.training.learn import Progress, learn_dictionary
from depthsr_ros.training.material import generated_material, recorded_material
from depthsr_ros.training.recordings import Listen, TrainingSource
from depthsr_ros.training.sensors import BLEND
from depthsr_ros.training.trainer_settings import TrainerSettings
from depthsr_ros.training.verdict import compare, table, verdict


def train(
    settings: TrainerSettings,
    say: Callable[[str], None] = print,
    progress: Progress = lambda phase, share: None,
    listen: Listen | None = None,
) -> dict[str, Figures]:
    """Write the dictionary and the picture of its atoms, and return the held-out figures by method."""
    output, learning = _checked_output(settings), settings.learning()
    picture = output.with_name(f"{output.stem}.atoms.png")
    # Claimed first, so that an output that cannot be written is refused before the work.
    with (
        atomic_output(output, settings.overwrite) as draft,
        atomic_output(picture, settings.overwrite) as picture_draft,
    ):
        sensors, origin = _sensors(settings, say, listen)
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
        scores = compare(draft, material, sensors, learning)
    say(f"Wrote {output} and {picture}.")
    say(f"At scale {learning.scale}, on {material.held_out_name}, through the sensor model:")
    say(f"\n{table(scores)}\n")
    say(verdict(scores))
    return scores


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


def _sensors(
    settings: TrainerSettings, say: Callable[[str], None], listen: Listen | None
) -> tuple[list[Sensor], str]:
    """The sensors to train for, and a word on where they come from."""
    still = settings.still
    if not (still.source or still.topic):
        return settings.sensor.applied_to(BLEND, blended=True), "set" if settings.sensor.terms() else "blend"
    frames = TrainingSource(still.source, still.topic, still.unit_m, say, listen).first(STILL_FRAMES)
    sensors = settings.sensor.applied_to(fit_sensors(frames, say), blended=False)
    for sensor in sensors:
        say(f"Sensor, from {len(frames)} still frames: {describe(sensor)}.")
    return sensors, "fitted"
