"""The frames that speed is measured on."""

from __future__ import annotations

import struct
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import TypeVar

import cv2
import numpy as np

from depthsr_ros.base.depth import from_metres
from depthsr_ros.base.errors import FrameError
from depthsr_ros.recordings.recording import Recording
from depthsr_ros.simulation.camera import SimulatedCamera

T = TypeVar("T")

RATE_HZ = 30
MAX_FRAMES = 40
_SIMULATED_FRAMES = 8
_KINECT_FOCAL_SHARE = 525 / 640
_ENLARGED_NOISE_SHARE = 0.002


@dataclass(frozen=True)
class Clip:
    """Consecutive frames of one camera: uint16 millimetres, 0 for no depth."""

    frames: Sequence[np.ndarray]
    intrinsics: tuple[float, ...]
    """fx, fy, cx and cy in pixels."""

    @property
    def size(self) -> str:
        return f"{self.frames[0].shape[1]}×{self.frames[0].shape[0]}"

    def first(self, count: int) -> Clip:
        return replace(self, frames=self.frames[:count])

    def resized(self, width: int, height: int) -> Clip:
        """The same scene and motion from a camera of another size, cropped at the right or the bottom.

        Repeated pixels would be cheaper than real ones, so enlarged frames get noise of their own.
        """
        rows, columns = self.frames[0].shape
        zoom, rng = max(width / columns, height / rows), np.random.default_rng(0)
        picked = np.ix_(*(((np.arange(side) + 0.5) / zoom).astype(int) for side in (height, width)))
        frames = [frame[picked] for frame in self.frames]
        if zoom > 1:
            noisy = (
                frame * rng.normal(0.001, 0.001 * _ENLARGED_NOISE_SHARE, frame.shape) for frame in frames
            )
            frames = [from_metres(metres, np.uint16) for metres in noisy]
        fx, fy, cx, cy = self.intrinsics
        return Clip(frames, (zoom * fx, zoom * fy, zoom * (cx + 0.5) - 0.5, zoom * (cy + 0.5) - 0.5))


def simulated_clip() -> Clip:
    camera = SimulatedCamera(640, 480)
    frames = [from_metres(camera.frame(number / RATE_HZ), np.uint16) for number in range(_SIMULATED_FRAMES)]
    return Clip(frames, camera.intrinsics)


def read_clip(recording: Recording, intrinsics: Sequence[float] | None) -> Clip:
    """The first frames, less any that are bad or empty. Without `intrinsics`, the lens is a Kinect's."""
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
    height, width = frames[0].shape
    focal_px = _KINECT_FOCAL_SHARE * width
    return Clip(frames, tuple(intrinsics or (focal_px, focal_px, (width - 1) / 2, (height - 1) / 2)))


def forth_and_back(frames: Sequence[T]) -> list[T]:
    """One period of a loop in which each frame follows a neighbour, so that fusion sees no jump."""
    return [*frames, *frames[-2:0:-1]]


def hole_ridden(clip: Clip) -> Clip:
    """Less 30% of its 3 × 3 blocks."""
    lost = _random_blocks(clip.frames[0].shape) < 0.3
    return replace(clip, frames=[np.where(lost, np.uint16(0), frame) for frame in clip.frames])


def edges_everywhere(clip: Clip) -> Clip:
    """3 × 3 blocks, each at a random depth of 1 to 4 m."""
    return replace(clip, frames=[(1000 + 3000 * _random_blocks(clip.frames[0].shape)).astype(np.uint16)])


def specks_everywhere(clip: Clip) -> Clip:
    """A tenth of the pixels at a random depth of 0.3 to 8 m, others in each frame."""
    rng = np.random.default_rng(0)
    frames = [
        np.where(rng.random(frame.shape) < 0.1, rng.integers(300, 8000, frame.shape, np.uint16), frame)
        for frame in clip.frames
    ]
    return replace(clip, frames=frames)


def painted(frame: np.ndarray, scale: int = 1) -> np.ndarray:
    """A noisy RGB picture, `scale` times larger, whose edges are those of `frame`: guidance will use it."""
    filled = np.where(frame > 0, frame, cv2.dilate(frame, np.ones((15, 15), np.uint8)))
    phase = np.log1p(filled, dtype=np.float32)[..., None] * np.array([3, 7, 11], np.float32)
    colour = cv2.resize(128 + 100 * np.sin(phase), None, fx=scale, fy=scale)
    return (colour + np.random.default_rng(0).integers(-4, 5, colour.shape, np.int8)).astype(np.uint8)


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
