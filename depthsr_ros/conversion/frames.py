"""The part of a conversion that bags and files share: the stream, the progress bar and the tally."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from tqdm import tqdm

from depthsr_ros.base.errors import FrameError
from depthsr_ros.conversion.job import Job, Tally
from depthsr_ros.geometry.calibrations import Calibrations
from depthsr_ros.messages.pairing import UNPAIRED
from depthsr_ros.recordings.recording import RecordedFrame
from depthsr_ros.stream import Frame, Stream


class FrameProcessor:
    """Use it as a context manager; leaving it raises ValueError if every frame was skipped."""

    def __init__(self, job: Job, frame_count: int, topic: str = "") -> None:
        self.tally = Tally()
        self._job = job
        self.infos = Calibrations()
        self._stream = Stream(job.settings, intrinsics=job.intrinsics, infos=self.infos, topic=topic)
        self._reported: set[str] = set()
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

    @contextmanager
    def counted(self) -> Iterator[None]:
        """Surround the work on one frame. A FrameError skips it."""
        try:
            yield
            self.tally.written += 1
        except FrameError as error:
            self.tally.skip(error.cause, str(error))
        self._progress.update()

    def restart(self) -> None:
        """Forget the frames so far, which were a trial."""
        self.tally = Tally()
        self._stream.reset()
        self._progress.reset()

    def process(self, recorded: RecordedFrame, depth: np.ndarray) -> Frame:
        """Upscale `depth`, which was read from `recorded`."""
        frame = self._stream(depth, recorded.stamp_s or 0.0, rgb=recorded.colour, frame_id=recorded.frame_id)
        for notice in frame.notices:
            self.notify(notice)
        if self._job.rgb and not recorded.colour:
            self.tally.uncoloured[UNPAIRED] += 1
            text = (
                f"--rgb {self._job.rgb} has no image for {recorded.name}, by name or within rgb.max_offset_s"
            )
            self.report_once(text, UNPAIRED)
        elif recorded.colour and (problem := frame.rgb_problem):
            self.tally.uncoloured[problem.cause] += 1
            self.report_once(f"left out {recorded.colour.name}: {problem}", problem.cause)
        return frame

    def report_uncalibrated(self, problem: str) -> None:
        self.report_once(f"no camera_info or cloud is written without a calibration: {problem}", "no camera")

    def report_once(self, text: str, topic: str = "") -> None:
        """Print `text`, unless it or another text on this topic has been printed."""
        if (topic or text) not in self._reported:
            self._reported.add(topic or text)
            self.notify(text)

    def notify(self, text: str) -> None:
        self._progress.write(f"note: {text}", file=sys.stderr)
