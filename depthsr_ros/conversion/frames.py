"""The part of a conversion that bags and files share: the stream, the progress bar and the tally."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from types import SimpleNamespace
from typing import Any

import numpy as np
from tqdm import tqdm

from depthsr_ros.base.errors import FrameError
from depthsr_ros.conversion.job import Job, Tally
from depthsr_ros.geometry.camera import Camera
from depthsr_ros.stream import Frame, Stream


class FrameProcessor:
    """Use it as a context manager; leaving it raises ValueError if every frame was skipped."""

    def __init__(self, job: Job, frame_count: int, topic: str = "") -> None:
        self.tally = Tally()
        self._job = job
        self._stream = Stream(job.settings, topic)
        self._pending_intrinsics = job.intrinsics
        self._problem_reported = False
        # disable=None shows the bar on a terminal only.
        self._progress = tqdm(total=frame_count, unit="frame", leave=False, disable=None)

    def __enter__(self) -> FrameProcessor:
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        self._progress.close()
        if not failure and not self.tally.written:
            cause = next(iter(self.tally.examples.values()), "there are none")
            several = self.tally.skipped.total() != 1
            raise ValueError(f"no frame of {self._job.source} can be upscaled: {cause}" if several else cause)

    def set_info(self, message: Any) -> None:
        if not self._job.intrinsics:
            self._stream.set_info(message)

    @contextmanager
    def counted(self) -> Iterator[None]:
        """Surround the work on one frame. A FrameError skips it."""
        try:
            yield
            self.tally.written += 1
        except FrameError as error:
            self.tally.skip(error.cause, str(error))
        self._progress.update()

    def process(self, depth: np.ndarray, stamp_s: float = 0.0) -> tuple[Frame, np.ndarray | None]:
        """The upscaled frame, and its cloud if one is wanted and can be had."""
        if self._pending_intrinsics:
            self._stream.set_info(_pinhole_info(depth.shape, *self._pending_intrinsics))
            self._pending_intrinsics = None
        frame = self._stream.process(depth, stamp_s)
        cloud = frame.cloud() if self._job.points else None
        self.tally.clouds += cloud is not None
        for notice in frame.notices:
            self._notify(notice)
        return frame, cloud

    def report_uncalibrated(self, problem: str) -> None:
        if not self._problem_reported:
            self._notify(f"no camera_info or cloud is written without a calibration: {problem}")
        self._problem_reported = True

    def _notify(self, text: str) -> None:
        self._progress.write(f"note: {text}", file=sys.stderr)


def _pinhole_info(shape: tuple[int, ...], fx: float, fy: float, cx: float, cy: float) -> SimpleNamespace:
    fields = Camera.pinhole(shape[1], shape[0], fx, fy, cx, cy).info_fields()
    whole_image = SimpleNamespace(x_offset=0, y_offset=0, width=0, height=0)
    return SimpleNamespace(**fields, binning_x=0, binning_y=0, roi=whole_image)
