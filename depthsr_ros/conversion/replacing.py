"""What `--overwrite` may remove: only what this command could have written.

Each check raises ValueError. Replacing a folder deletes all that it holds, so every entry must be known.
"""

from __future__ import annotations

from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NoReturn

from depthsr_ros.base.errors import FrameError
from depthsr_ros.files.colour_files import GREY, MATRIX, picture_kind
from depthsr_ros.files.depth_files import read_depth
from depthsr_ros.files.ply import is_our_ply
from depthsr_ros.recordings.images import ImageRecording

MASK_FOLDER = "mask"


def refuse(target: Path, reason: str) -> NoReturn:
    raise ValueError(f"{target} is not replaced: {reason}; choose another name, or delete it yourself")


def check_depth_file(path: Path) -> None:
    if (kind := picture_kind(path)) not in ("", MATRIX):
        refuse(path, f"it is a picture ({kind}), not depth")


def check_mask_file(depth: Path, path: Path) -> None:
    if not depth.exists() or picture_kind(path) != GREY:
        refuse(path, f"it is not the mask of an earlier {depth.name}")


def check_cloud_file(depth: Path, path: Path) -> None:
    if not depth.exists() or not is_our_ply(path):
        refuse(path, f"it is not the cloud of an earlier {depth.name}")


def check_image_folder(folder: Path, source: ImageRecording, scale: int) -> None:
    """It must hold enlarged frames of the camera that took `source`, and their clouds and masks."""
    frames = {frame.path.stem: frame for frame in source.frames() if frame.path}

    @cache
    def input_shape(name: str) -> tuple[int, ...]:
        """Of the frame of this name, or else of the first."""
        for frame in [frames[name]] if name in frames else frames.values():
            with suppress(FrameError):
                return frame.read().shape
        return 1, 1

    def is_output(path: Path) -> bool:
        try:
            shape = read_depth(path).shape
        except ValueError:
            return False
        height, width = input_shape(path.stem if path.stem in frames else "")
        factor = shape[0] // height
        # An image of the input's own size is more likely another recording.
        is_enlarged = factor > 1 or (scale == 1 and path.stem in frames)
        return is_enlarged and shape == (factor * height, factor * width)

    masks = folder / MASK_FOLDER
    entries = sorted(entry for entry in folder.iterdir() if not (entry == masks and entry.is_dir()))
    images = [entry for entry in entries if entry.suffix != ".ply"]
    stems = {image.stem for image in images}
    strangers = (
        (image for image in images if not is_output(image)),
        (each for each in entries if each.suffix == ".ply" and not (each.stem in stems and is_our_ply(each))),
        (each for each in masks.glob("*") if not (each.stem in stems and picture_kind(each) == GREY)),
    )
    for group in strangers:
        for entry in group:
            refuse(folder, f"it holds {entry.relative_to(folder)}, which this command would not have written")
