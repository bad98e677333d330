"""The frames that speed is measured on: uint16 millimetres, 0 for no depth."""

from __future__ import annotations

import struct
from itertools import islice

import cv2
import numpy as np

from depthsr_ros.base.depth import from_metres
from depthsr_ros.base.errors import FrameError
from depthsr_ros.recordings.recording import Recording
from depthsr_ros.simulation.camera import SimulatedCamera

MAX_FRAMES = 40


def simulated_frames() -> list[np.ndarray]:
    return [from_metres(SimulatedCamera(640, 480, seed).frame(0), np.uint16) for seed in range(3)]


def read_frames(recording: Recording) -> list[np.ndarray]:
    """The first frames, less any that are bad or empty."""
    frames, problem = [], ""
    for frame in islice(recording.frames(), MAX_FRAMES):
        try:
            frames.append(from_metres(frame.read_metres(), np.uint16))
        except FrameError as error:
            problem = str(error)
    if not frames:
        raise ValueError(problem)
    if len({frame.shape for frame in frames}) > 1:
        raise ValueError(
            f"the frames in {recording.path} differ in size; give one camera's folder, or one file"
        )
    return frames


def fitted(frame: np.ndarray, width: int, height: int) -> np.ndarray:
    """Subsample or mirror `frame` to a size. Enlarging it would make it smoother, and so cheaper."""
    zoom = min(max(width / frame.shape[1], height / frame.shape[0]), 1)
    frame = cv2.resize(frame, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_NEAREST)[:height, :width]
    return np.pad(frame, ((0, height - frame.shape[0]), (0, width - frame.shape[1])), mode="symmetric")


def hole_ridden(frame: np.ndarray) -> np.ndarray:
    """`frame` less 30% of its 3 × 3 blocks."""
    return np.where(_random_blocks(frame.shape) < 0.3, np.uint16(0), frame)


def edges_everywhere(shape: tuple[int, ...]) -> np.ndarray:
    """3 × 3 blocks, each at a random depth of 1 to 4 m."""
    return (1000 + 3000 * _random_blocks(shape)).astype(np.uint16)


def encode_rvl(frame: np.ndarray) -> bytes:
    """`frame` as compressedDepth's RVL payload, for timing the decoder."""
    pixels = frame.ravel().astype(np.int64)
    valid = pixels > 0
    steps = np.diff(pixels[valid], prepend=0)
    zigzag = (steps << 1) ^ (steps >> 63)
    # Runs alternate, zeros first; each pair of lengths goes ahead of its non-zero pixels.
    runs = np.diff(np.flatnonzero(np.diff(valid, prepend=False)), prepend=0, append=len(pixels))
    runs = np.append(runs, np.zeros(len(runs) % 2, int))
    values = np.insert(zigzag, (np.cumsum(runs[1::2]) - runs[1::2]).repeat(2), runs)
    groups = values[:, None] >> np.arange(0, 27, 3)
    nibbles = (groups & 7 | (groups > 7) * 8)[(groups > 0) | (np.arange(9) == 0)]
    words = np.pad(nibbles, (0, -len(nibbles) % 8)).reshape(-1, 8) @ (1 << np.arange(28, -1, -4))
    return struct.pack("<II", *frame.shape[::-1]) + words.astype("<u4").tobytes()


def _random_blocks(shape: tuple[int, ...]) -> np.ndarray:
    rows, columns = np.indices(shape) // 3
    return np.random.default_rng(0).random(shape)[rows, columns]
