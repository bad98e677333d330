"""Telling bags from images. It needs none of the libraries that reading a bag does."""

from __future__ import annotations

import os
from pathlib import Path

METADATA_FILE = "metadata.yaml"
METADATA_KEY = "rosbag2_bagfile_information"
BAG_SUFFIXES = (".bag", ".db3", ".mcap")
_ROSBAG2_FILES = (".db3", ".mcap", ".db3.zstd", ".mcap.zstd")


def is_bag(path: str | os.PathLike[str]) -> bool:
    """Whether `path` is meant as a bag, whole or not, rather than as an image or a folder of images."""
    path = Path(path)
    if path.is_dir():
        return has_metadata(path) or any(entry.name.endswith(_ROSBAG2_FILES) for entry in path.iterdir())
    return path.suffix.lower() in BAG_SUFFIXES


def has_metadata(folder: Path) -> bool:
    """Whether `folder` has rosbag2's metadata.yaml; folders of images have files of that name too."""
    metadata = folder / METADATA_FILE
    return metadata.is_file() and METADATA_KEY.encode() in metadata.read_bytes()
