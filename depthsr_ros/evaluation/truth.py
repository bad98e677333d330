"""The scenes that accuracy is measured on."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import islice

import numpy as np

from depthsr_ros.files.colour_files import GREY, picture_kind, read_colour
from depthsr_ros.recordings.recording import RecordedFrame, Recording
from depthsr_ros.simulation.scenes import FIRST_TEST_SEED, generate_scene

MIN_SIDE_PX = 32
MAX_SCENES = 100


@dataclass(frozen=True)
class Scene:
    name: str
    depth: np.ndarray
    """float32 metres, NaN where unknown."""
    is_disparity: bool = False
    """`depth` holds the grey levels of an 8-bit disparity image instead."""
    rgb: np.ndarray | None = None


def generated_scenes(count: int, height: int = 480, width: int = 640) -> list[Scene]:
    """Scenes from seeds that training never uses."""
    seeds = range(FIRST_TEST_SEED, FIRST_TEST_SEED + count)
    return [Scene(f"scene {seed}", generate_scene(seed, height, width)) for seed in seeds]


def read_scenes(recording: Recording) -> list[Scene]:
    """Each frame as a scene; of a long recording, MAX_SCENES at even steps."""
    step = -(-recording.frame_count // MAX_SCENES)
    return [_scene(frame) for frame in islice(recording.frames(), 0, None, step)]


def _scene(frame: RecordedFrame) -> Scene:
    name = frame.path.name if frame.path else frame.name
    rgb = frame.colour.read() if frame.colour else None
    if frame.path and picture_kind(frame.path) == GREY and (grey := read_colour(frame.path)).any():
        scene = Scene(name, np.where(grey > 0, grey, np.nan).astype(np.float32), is_disparity=True)
    else:
        scene = Scene(name, frame.read_metres(), rgb=rgb)
    if min(scene.depth.shape) < MIN_SIDE_PX:
        raise ValueError(f"{frame.name} is too small to score: each side must have {MIN_SIDE_PX} pixels")
    return scene
