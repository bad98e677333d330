"""The scenes that accuracy is measured on."""

from __future__ import annotations

import struct
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from depthsr_ros.base.depth import has_depth, to_metres
from depthsr_ros.base.limits import check_frame_size
from depthsr_ros.files.depth_files import list_depth_files, read_depth
from depthsr_ros.simulation.scenes import FIRST_TEST_SEED, generate_scene

MIN_SIDE_PX = 32


@dataclass(frozen=True)
class Scene:
    name: str
    depth: np.ndarray
    """float32 metres, NaN where unknown."""
    is_disparity: bool = False
    """`depth` holds the grey levels of an 8-bit disparity image instead."""


def generated_scenes(count: int, height: int = 480, width: int = 640) -> list[Scene]:
    """Scenes from seeds that training never uses."""
    seeds = range(FIRST_TEST_SEED, FIRST_TEST_SEED + count)
    return [Scene(f"scene {seed}", generate_scene(seed, height, width)) for seed in seeds]


def depth_paths(source: Path) -> list[Path]:
    """The depth files of a folder, or the one file given."""
    return list_depth_files(source) if source.is_dir() else [source]


def read_metres(path: Path, unit_m: float) -> np.ndarray:
    """float32 metres, NaN where there is no depth. A `unit_m` of 0 means mm for integers, m for floats."""
    counts = read_depth(path)
    if not has_depth(counts).any():
        raise ValueError(f"{path} holds no depth")
    return to_metres(counts, unit_m)


def read_scene(path: Path, unit_m: float) -> Scene:
    grey = _read_grey_png(path)
    if grey is not None and grey.any():
        scene = Scene(path.name, np.where(grey > 0, grey, np.nan).astype(np.float32), is_disparity=True)
    else:
        scene = Scene(path.name, read_metres(path, unit_m))
    if min(scene.depth.shape) < MIN_SIDE_PX:
        raise ValueError(f"{path} is too small to score: each side must have {MIN_SIDE_PX} pixels")
    return scene


def _read_grey_png(path: Path) -> np.ndarray | None:
    """An 8-bit grey PNG, which `read_depth` rightly refuses; None for any other file."""
    with path.open("rb") as file:
        signature, width, height, bits, colours = struct.unpack(">4s12xIIBB", file.read(26).ljust(26))
    if (signature, bits, colours) != (b"\x89PNG", 8, 0):
        return None
    check_frame_size(height, width)
    return cv2.imread(str(path), cv2.IMREAD_GRAYSCALE)
