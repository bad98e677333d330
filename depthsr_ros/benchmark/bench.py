"""What every section is given: the frames, the settings and the time to spend."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from depthsr_ros.benchmark.frames import RATE_HZ, Clip, forth_and_back
from depthsr_ros.benchmark.timing import Job
from depthsr_ros.settings import Settings
from depthsr_ros.stream import Frame, Stream

SCALES = (1, 2, 4)
VGA = (640, 480)


@dataclass(frozen=True)
class Bench:
    clip: Clip
    chosen: Mapping[str, Any]
    """Settings by dotted name, for every row that does not set them itself."""
    seconds: float
    """How long each row is timed for, at least."""
    training_patches: int
    soak_frames: int
    soak_size: tuple[int, int]

    def settings(self, changes: Mapping[str, Any]) -> Settings:
        return Settings().updated(self.chosen).updated(changes)

    def options(self) -> list[Any]:
        """`chosen`, for a child `depthsr`."""
        return [text for name, value in self.chosen.items() for text in (f"--{name}", value)]

    def job(self, clip: Clip | None = None, note: str = "", **changes: Any) -> Job:
        """A `Stream` with `changes`, following `clip` or the bench's own."""
        clip = clip or self.clip
        stream = Stream(self.settings(changes), intrinsics=clip.intrinsics)
        name = f"{clip.size} ×{stream.settings.scale}{note and ', '}{note}"
        return following(name, stream, [{"depth": frame} for frame in clip.frames])


def following(name: str, stream: Callable[..., Frame], shots: Sequence[Mapping[str, Any]]) -> Job:
    """Calls `stream` with each shot's keywords, forth and back, with stamps that advance as a camera's."""
    stamps_s = itertools.count(1.0, 1 / RATE_HZ)
    return Job(name, lambda shot: stream(stamp_s=next(stamps_s), **shot), forth_and_back(shots))
