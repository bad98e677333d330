"""The stretch of a recording that is scored, and how a recording is told from ground truth."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from itertools import islice

import numpy as np

from depthsr_ros.base.errors import FrameError
from depthsr_ros.evaluation.later_frames import LEAST_FRAMES, MOST_FRAMES
from depthsr_ros.evaluation.metrics import mean
from depthsr_ros.geometry.camera import Camera
from depthsr_ros.recordings.recording import Recording
from depthsr_ros.training.recordings import check_plausible

MOST_PIXELS = 1920 * 1200
"""Of one frame. Scoring holds some 200 in memory."""
_ASSUMED_RATE_HZ = 30.0
_MOST_LOOKED_AT = 10 * MOST_FRAMES
_ALIKE_SHARE = 0.05
_FLICKERING_HOLES_SHARE = 0.0005
_ROUGH_SHARE, _ROUGH_M = 0.0005, 0.0015


@dataclass(frozen=True)
class Clip:
    frames: list[np.ndarray]
    """float32 metres of one size, NaN for no depth. No frame repeats the one before."""
    stamps_s: list[float]
    camera: Camera | None
    topic: str = ""


def read_clip(recording: Recording, first: int, say: Callable[[str], None]) -> Clip:
    """Up to MOST_FRAMES from the frame numbered `first`, less exact repeats and unreadable frames."""
    frames: list[np.ndarray] = []
    stamps_s, problems, camera = [], [], None
    for recorded in islice(recording.frames(), first, first + _MOST_LOOKED_AT):
        try:
            frame = recorded.read_metres()
        except FrameError as error:
            problems.append(str(error))
            continue
        if not frames:
            check_plausible(frame, str(recording.path), "--input.unit_m")
            if frame.size > MOST_PIXELS:
                raise ValueError(f"{recorded.name} has over {MOST_PIXELS:,} pixels, too many to score")
        elif frame.shape != frames[0].shape:
            raise ValueError(f"{recorded.name} has another size than the frames before it")
        elif np.array_equal(frame, frames[-1], equal_nan=True):
            continue
        stamps_s.append(recorded.stamp_s or 1 + len(frames) / _ASSUMED_RATE_HZ)
        frames.append(frame)
        camera = camera or recorded.camera
        if len(frames) == MOST_FRAMES:
            break
    skipped = f"{len(problems)} could not be used: {problems[-1]}" if problems else ""
    if len(frames) < LEAST_FRAMES:
        raise ValueError(
            f"scoring a recording takes {LEAST_FRAMES} different frames, "
            + f"but {recording.path} has {len(frames)}"
            + (f" from frame {first} on" if first else "")
            + (f" ({skipped})" if skipped else "; if it is ground truth, give --protocol camera")
        )
    if skipped:
        say(f"Of the frames, {skipped}.")
    return Clip(frames, stamps_s, camera, recording.topic)


def is_from_a_camera(recording: Recording, first: int = 0) -> bool:
    """Whether three successive frames show one view, with noise or flickering holes.

    Ground truth is separate scenes, or a sequence without either.
    """
    frames: list[np.ndarray] = []
    for recorded in islice(recording.frames(), first, first + LEAST_FRAMES):
        try:
            frame = recorded.read_metres()
        except FrameError:
            continue
        if not frames or not np.array_equal(frame, frames[-1], equal_nan=True):
            frames.append(frame)
        if len(frames) == 3:
            break
    if len(frames) < 3 or len({frame.shape for frame in frames}) > 1:
        return False
    before, now, after = frames
    changes = np.abs(np.diff(frames, axis=0)) / now
    if not mean(changes[np.isfinite(changes)] < _ALIKE_SHARE) > 0.7:
        return False
    # A plane is straight in 1 / z. Rounding to millimetres bends it a little.
    bend_m = np.abs(np.diff(1 / now, 2)) * now[:, 1:-1] ** 2
    rough = (bend_m > np.maximum(_ROUGH_SHARE * now[:, 1:-1], _ROUGH_M))[np.isfinite(bend_m)]
    return mean(rough) > 0.4 or mean(np.isnan(now) & np.isfinite(before + after)) > _FLICKERING_HOLES_SHARE
