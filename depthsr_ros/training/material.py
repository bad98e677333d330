"""What a run learns from, and the scenes that it holds out to be judged on."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from depthsr_ros.compute.workers import Workers
from depthsr_ros.filters.preprocessing import Preprocessor
from depthsr_ros.settings import Settings
from depthsr_ros.simulation.scenes import FIRST_TEST_SEED, generate_scene
from depthsr_ros.simulation.sensor import Sensor
from depthsr_ros.training.learn import generated_scenes
from depthsr_ros.training.settings import LearningSettings

JUDGED_SCENES = 8
HELD_OUT_SHARE, GAP_SHARE = 0.2, 0.05
MOST_VIEWS_A_FRAME = 40
"""Further views of a frame repeat its edges, with nothing new but the noise."""
LEAST_SIDE_PX = 8
"""Of a frame once the sensor has shrunk it."""
LEAST_PATCHES = 1000


@dataclass(frozen=True)
class Material:
    truths: Iterator[np.ndarray]
    """Endless."""
    patches: int
    held_out: Sequence[np.ndarray]
    held_out_name: str
    record: dict[str, Any]


def generated_material(settings: LearningSettings) -> Material:
    height = max(480, 60 * settings.scale)
    held_out = [
        generate_scene(FIRST_TEST_SEED + index, height, height * 4 // 3) for index in range(JUDGED_SCENES)
    ]
    scenes = generated_scenes(settings.seed, settings.scale)
    name = f"{JUDGED_SCENES} held-out generated scenes"
    return Material(scenes, settings.patches, held_out, name, {"kind": "generated"})


def recorded_material(
    frames: Sequence[np.ndarray],
    kind: str,
    sensors: Sequence[Sensor],
    settings: LearningSettings,
    say: Callable[[str], None],
) -> Material:
    training, held_out, name = split(frames)
    least_px = LEAST_SIDE_PX * settings.scale
    if any(min(frame.shape) < least_px for frame in [*training, *held_out]):
        part = " in the fifth that is held out" if len(frames) == 1 else ""
        raise ValueError(f"a frame is too small: scale {settings.scale} takes {least_px} pixels a side{part}")
    if any(_look_alike(frame, held_out[-1]) for frame in training):
        say("The held-out frames show the same view as training frames do, so the table will flatter.")

    supply = MOST_VIEWS_A_FRAME * len(training) * _edge_pixels_a_view(training, sensors, settings)
    if supply < max(LEAST_PATCHES, 8 * settings.atoms):
        raise ValueError(
            f"the frames have too few depth edges to learn {settings.atoms} atoms from; "
            "add frames of objects in front of one another"
        )
    if supply < settings.patches:
        say(f"These frames are good for {supply:,} patches, so it stops there; more frames would give more.")
    rng = np.random.default_rng(settings.seed)
    truths = (training[index] for _ in itertools.count() for index in rng.permutation(len(training)))
    record = {"kind": kind, "frames": len(frames), "held_out": name}
    return Material(truths, min(supply, settings.patches), _evenly(held_out, JUDGED_SCENES), name, record)


def split(frames: Sequence[np.ndarray]) -> tuple[Sequence[np.ndarray], Sequence[np.ndarray], str]:
    """Frames to learn from, frames to hold out, and a name for those.

    Neighbours in a recording are nearly the same, so the end is held out, after a gap.
    """
    if len(frames) == 1:
        # By pixels with depth, since a frame's sides are often empty.
        columns = np.nonzero(np.isfinite(frames[0]))[1]
        left, right = np.hsplit(frames[0], [int(np.quantile(columns, 1 - HELD_OUT_SHARE))])
        return [left], [right], "the held-out right fifth of the only frame"
    held, gap = max(round(HELD_OUT_SHARE * len(frames)), 1), int(GAP_SHARE * len(frames))
    return frames[: -held - gap], frames[-held:], f"the held-out last {held} of {len(frames)} frames"


def _evenly(frames: Sequence[np.ndarray], most: int) -> Sequence[np.ndarray]:
    return frames[:: -(-len(frames) // most)]


def _look_alike(first: np.ndarray, second: np.ndarray) -> bool:
    if first.shape != second.shape:
        return False
    change = np.abs(first[::8, ::8] / second[::8, ::8] - 1)
    return bool((change < 0.02).sum() > 0.9 * np.isfinite(change).sum())


def _edge_pixels_a_view(
    frames: Sequence[np.ndarray], sensors: Sequence[Sensor], settings: LearningSettings
) -> int:
    preprocess, rng = (
        Preprocessor(Settings(denoise=settings.denoise), 0, Workers(1)),
        np.random.default_rng(0),
    )
    counts = [
        len(preprocess(sensor.observe(frame, settings.scale, rng)).edge_pixels)
        for frame, sensor in paired(_evenly(frames, 20), sensors)
    ]
    return round(np.mean(counts))


def paired(frames: Sequence[np.ndarray], sensors: Sequence[Sensor]) -> Iterator[tuple[np.ndarray, Sensor]]:
    """Each frame and each sensor at least once."""
    for index in range(max(len(frames), len(sensors))):
        yield frames[index % len(frames)], sensors[index % len(sensors)]
