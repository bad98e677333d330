"""One camera's history: when it serves, when it is dropped, and the steps that each frame takes."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from depthsr_ros.compute.planes import Planes
from depthsr_ros.compute.workers import Workers
from depthsr_ros.filters.preprocessing import Fused
from depthsr_ros.fusion.blend import Bands
from depthsr_ros.fusion.history import History
from depthsr_ros.fusion.optics import Optics
from depthsr_ros.fusion.steady import Evidence, Held, SteadyImage

LONGEST_GAP_S = 0.75
STILL_PX = 0.1
"""Edges are held steady until the picture has moved this far."""
_MOST_PACE = 4.0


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
        self._history: History | None = None
        self._last_output: SteadyImage | None = None
        self._stamp_s = self._interval_s = self._shift_px = 0.0
        self._pace = 1.0
        self.report = FusionReport()

    def expect(self, source: Source, stamp_s: float) -> None:
        """Announce the next frame. The history is dropped if that cannot follow on from it."""
        interval_s = float(stamp_s - self._stamp_s)
        cause = self._break_before(source, interval_s)
        if cause:
            self.reset()
        self._pace = min(interval_s / self._interval_s, _MOST_PACE) if self._interval_s else 1.0
        self._interval_s = interval_s if self._source else 0.0
        self._source, self._stamp_s, self.report = source, stamp_s, FusionReport(reset=cause)

    def __call__(self, w: np.ndarray, planes: Planes) -> Fused:
        """Blend a plane of inverse depth with the history, which then holds the result."""
        if self._history is None:
            optics = self._source and self._source.optics
            optics = optics or Optics.guessed(planes.height, planes.width)
            self._history = History(planes, optics, self._frames, self._workers)
        history = self._history
        was_empty = history.is_empty
        fused = history.add(w, self._pace)
        if not was_empty:
            self.report = FusionReport(history.fused_share, "" if history.motion.known else "motion unknown")
        return fused

    def steady(self, out: np.ndarray, mask: np.ndarray) -> Held | None:
        """Undo needless jumps in the upscaled frame, in place. `mask` is the input's, as a plane."""
        history, previous = self._history, self._last_output
        self._shift_px += history.motion.shift_px if history and history.motion.known else 0.0
        if history is None or self._shift_px >= STILL_PX:
            self._last_output, self._shift_px = None, 0.0
        elif previous is None or previous.image.dtype != out.dtype or not history.motion.known:
            self._last_output = SteadyImage(out, history.shape)
        else:
            return previous.follow(out, mask, history.evidence, self._workers)
        return None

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
        Bands.fitting(planes.height, planes.shape[1]).shared_variance()
        self.reset()
        for dtype in np.uint16, np.float32:
            self(w, planes)
            out, mask = np.zeros((4, 4), dtype), np.zeros(planes.shape, np.uint8)
            SteadyImage(out, out.shape).follow(out, mask, Evidence(w, w, 0.0), self._workers)
