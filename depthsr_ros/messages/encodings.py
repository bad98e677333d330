"""Which image encodings hold depth."""

import numpy as np

from depthsr_ros.base.errors import UNSUPPORTED, FrameError

DEPTH_ENCODINGS: dict[str, np.dtype] = {
    "16UC1": np.dtype(np.uint16),
    "mono16": np.dtype(np.uint16),
    "32FC1": np.dtype(np.float32),
}


def depth_dtype(encoding: str) -> np.dtype:
    if encoding not in DEPTH_ENCODINGS:
        raise FrameError(
            UNSUPPORTED, f"the image is {encoding[:40]!r}, but depth is {', '.join(DEPTH_ENCODINGS)}"
        )
    return DEPTH_ENCODINGS[encoding]


def encoding_of(pixels: np.ndarray) -> str:
    """The encoding that depth, a mask or a picture is published in."""
    return "rgb8" if pixels.ndim == 3 else {1: "mono8", 2: "16UC1", 4: "32FC1"}[pixels.itemsize]
