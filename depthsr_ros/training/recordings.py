"""The user's own frames, from files, a bag or a live topic, in bounded memory."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from depthsr_ros.bags.paths import is_bag
from depthsr_ros.base.errors import UNSUPPORTED, FrameError
from depthsr_ros.messages.image_message import decode_image
from depthsr_ros.recordings.opening import open_recording
from depthsr_ros.recordings.recording import RecordedFrame

MOST_PIXELS = 128 << 20
"""Of all the frames that are kept: 512 MiB."""
PLAUSIBLE_RANGE_M = (0.02, 200.0)
MOST_BAD_MESSAGES = 100
"""Of a live topic, which would otherwise never end."""

Listen = Callable[[str, float], Generator[Any, None, None]]
"""Takes a topic and the least seconds between frames. Yields image messages until the topic is silent."""


def check_plausible(metres: np.ndarray, source: str, unit_setting: str) -> None:
    low, high = PLAUSIBLE_RANGE_M
    if not low <= (middle := np.nanmedian(metres)) <= high:
        raise ValueError(f"{source} reads as a scene {middle:.3g} m away; set {unit_setting}")


@dataclass(frozen=True)
class TrainingSource:
    """A file, folder or bag; or, without `source`, the live `topic`. Frames are metres, NaN for no depth."""

    source: str
    topic: str
    unit_m: float
    say: Callable[[str], None]
    listen: Listen | None = None

    @property
    def path(self) -> Path:
        return Path(self.source).expanduser()

    @property
    def kind(self) -> str:
        return "topic" if not self.source else "bag" if is_bag(self.path) else "files"

    def __str__(self) -> str:
        return self.source or self.topic

    def first(self, most: int) -> list[np.ndarray]:
        """Consecutive frames from the start."""
        with self._opened(0.0) as (recorded, _):
            frames: list[np.ndarray] = []
            for _, frame in self._decoded(enumerate(recorded)):
                frames.append(frame)
                if len(frames) == most or (len(frames) + 1) * frame.size > MOST_PIXELS:
                    break
        return frames

    def spread(self, most: int, interval_s: float) -> list[np.ndarray]:
        """Frames at even steps from start to end. A live topic ends after `most`."""
        kept: list[tuple[int, np.ndarray]] = []
        with self._opened(interval_s) as (recorded, count):
            stride = max(-(-count // most), 1)
            numbered = enumerate(recorded if count else itertools.islice(recorded, most))
            # Lazy, so that it follows `stride` as that grows.
            for index, frame in self._decoded(item for item in numbered if item[0] % stride == 0):
                kept.append((index, frame))
                if len(kept) > most or sum(frame.size for _, frame in kept) > MOST_PIXELS:
                    kept, stride = kept[::2], 2 * stride
        return [frame for _, frame in kept]

    @contextmanager
    def _opened(self, interval_s: float) -> Iterator[tuple[Iterable[RecordedFrame], int]]:
        """The frames and their number, which is 0 if it is not known."""
        if self.source:
            with open_recording(self.source, topic=self.topic, unit_m=self.unit_m) as recording:
                yield recording.frames(), recording.frame_count
            for sentence in recording.passed_over:
                self.say(sentence)
        elif self.listen:
            with closing(self.listen(self.topic, interval_s)) as messages:
                readers = (partial(decode_image, message) for message in messages)
                yield (RecordedFrame("a frame", read, self.unit_m) for read in readers), 0
        else:
            raise ValueError(f"the live topic {self.topic} cannot be read without a ROS node")

    def _decoded(self, numbered: Iterable[tuple[int, RecordedFrame]]) -> Iterator[tuple[int, np.ndarray]]:
        """Leaves out bad and empty messages, but raises if there is nothing else."""
        problem, skipped, used = "no frame arrived", 0, 0
        for index, frame in numbered:
            try:
                metres = frame.read_metres()
            except FrameError as error:
                problem, skipped = str(error), skipped + 1
                if not self.source and (error.cause == UNSUPPORTED or skipped == MOST_BAD_MESSAGES):
                    break
                continue
            if not used:
                check_plausible(metres, str(self), "its unit_m")
            used += 1
            yield index, metres
        if not used:
            raise ValueError(f"{self} gives no usable depth: {problem}")
        if skipped:
            self.say(f"Skipped {skipped} of the frames of {self}: {problem}.")
