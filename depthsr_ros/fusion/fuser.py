"""One camera's history: when it serves, when it is dropped, and the steps that each frame takes."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from depthsr_ros.base.depth import ENCODINGS
from depthsr_ros.compute.planes import Planes
from depthsr_ros.compute.workers import Pass, Workers
from depthsr_ros.filters.preprocessing import Fused
from depthsr_ros.fusion.history import Bands, Memory, blend, recall, shared_variance
from depthsr_ros.fusion.motion import Motion, find_motion
from depthsr_ros.fusion.optics import NO_MOTION, Optics
from depthsr_ros.fusion.specks import SPARSE_COUNT, SPARSE_SHARE, find_specks, hold_back
from depthsr_ros.fusion.steady import Evidence, Held, keep_surfaces

LONGEST_GAP_S = 0.75
STILL_PX = 1.0
"""Edges are held steady while the picture moves by less than this from one frame to the next."""
_MOST_PACE = 4.0
_NO_PIXELS = np.empty(0, np.int32)


@dataclass(frozen=True)
class FusionReport:
    """What fusion did with one frame."""

    fused_share: float = 0.0
    """Of the pixels with depth, the share that earlier frames had a say in."""
    reset: str = ""
    """Why the history was dropped at this frame, as one of a few fixed phrases; else empty."""


class Source(NamedTuple):
    """What must stay the same for frames to be fused."""

    shape: tuple[int, ...]
    frame_id: str
    optics: Optics | None


class Fuser:
    """For each frame, call `expect`, and then hand this to the `Upscaler`, which calls it and `steady`."""

    def __init__(self, frames: int, workers: Workers) -> None:
        self._frames, self._workers = frames, workers
        self._compile()
        self.reset()

    def reset(self) -> None:
        self._source: Source | None = None
        self._history: _History | None = None
        self._stamp_s = self._interval_s = 0.0
        self._pace = 1.0
        self.report = FusionReport()

    def expect(self, source: Source, stamp_s: float) -> None:
        """Announce the next frame. The history is dropped if that cannot follow on from it."""
        interval_s = stamp_s - self._stamp_s
        cause = self._break_before(source, interval_s)
        if cause:
            self.reset()
        self._pace = min(interval_s / self._interval_s, _MOST_PACE) if interval_s * self._interval_s else 1.0
        self._interval_s = interval_s if self._source else 0.0
        self._source, self._stamp_s, self.report = source, stamp_s, FusionReport(reset=cause)

    def __call__(self, w: np.ndarray, planes: Planes) -> Fused:
        """Blend a plane of inverse depth with the history, which then holds the result."""
        if self._history is None:
            optics = self._source and self._source.optics
            optics = optics or Optics.guessed(planes.height, planes.width)
            self._history = _History(planes, optics, self._frames, self._workers)
        history = self._history
        was_empty = history.is_empty
        fused = history.add(w, planes.new(), self._pace)
        if not was_empty:
            self.report = FusionReport(history.fused_share, "" if history.motion.known else "motion unknown")
        return fused

    def steady(self, out: np.ndarray, input_mask: np.ndarray) -> Held | None:
        """Undo needless jumps in the upscaled frame, in place."""
        return self._history.steady(out, input_mask) if self._history else None

    def _break_before(self, source: Source, interval_s: float) -> str:
        if self._source is None:
            return ""
        for name, new, old in zip(("size", "frame_id", "calibration"), source, self._source, strict=True):
            if new != old:
                return f"{name} changed"
        if interval_s < 0:
            return "time went back"
        return "" if interval_s <= LONGEST_GAP_S else "gap in time"

    def _compile(self) -> None:
        planes = Planes(4, 4)
        w = planes.new()
        w.fill(np.nan)
        self.reset()
        for dtype in ENCODINGS.values():
            self(w, planes)
            out, mask = np.zeros((4, 4), dtype), np.zeros((4, 4), np.uint8)
            keep_surfaces(out, out.copy(), mask, Evidence(w, w, 0.0), self._workers)


class _History:
    def __init__(self, planes: Planes, optics: Optics, frames: int, workers: Workers) -> None:
        self._shape, self._optics = (planes.height, planes.width), optics.packed()
        self._frames, self._workers = float(frames), workers
        self._old, self._new = Memory.blank(planes.shape), Memory.blank(planes.shape)
        self._bands = Bands.fitting(planes.height, planes.shape[1])
        self._specks = np.empty(int(SPARSE_SHARE * math.prod(self._shape)) + SPARSE_COUNT, np.int32)
        self._correlation = 0.0
        self._evidence = Evidence(self._old.w, self._old.w, 0.0)
        self._last_output: np.ndarray | None = None
        self.motion = Motion(NO_MOTION, False, 0.0, 0.0, 0.0)
        self.is_empty, self.fused_share = True, 0.0

    def add(self, w: np.ndarray, fused: np.ndarray, pace: float) -> Fused:
        old, new, bands, shape, optics = self._old, self._new, self._bands, self._shape, self._optics
        motion = find_motion(w, old.w, shape, optics, self.motion.pose, pace, self._correlation)

        moving, frames = motion.pose is not NO_MOTION, self._frames if motion.known else 1.0
        passes = [
            Pass(recall, (w, old, new, bands, shape, optics, motion.pose, moving, motion.noise), 0),
            Pass(blend, (w, new, bands, fused, shape[0], frames, self._correlation), 1),
        ]
        self._workers.run_passes(passes, len(bands.fused))
        if motion.known:  # It rises by steps, so that one change of the whole scene cannot pass for noise.
            self._correlation = min(shared_variance(bands.surprise), 2 * self._correlation + 0.05, 1.0)
        present, helped = bands.fused.sum(0).tolist()

        confirmed, count = _NO_PIXELS, find_specks(w, new, shape[0], self._specks)
        if not self.is_empty and count <= max(SPARSE_SHARE * present, SPARSE_COUNT):
            confirmed = hold_back(self._specks[:count], w, new.noise, old, shape, optics, motion.pose, fused)
        if motion.checksum == self.motion.checksum:  # A frame that is sent again is no second witness.
            confirmed = _NO_PIXELS

        self._old, self._new, self._evidence = new, old, Evidence(w, old.w, motion.noise)
        self.motion, self.is_empty, self.fused_share = motion, False, helped / max(present, 1)
        return Fused(fused, confirmed)

    def steady(self, out: np.ndarray, input_mask: np.ndarray) -> Held | None:
        previous, motion = self._last_output, self.motion
        if motion.known and motion.shift_px >= STILL_PX:
            self._last_output = None
            return None
        if previous is None or previous.dtype != out.dtype or not motion.known:
            self._last_output = out.copy()
            return None
        return keep_surfaces(out, previous, input_mask, self._evidence, self._workers)
