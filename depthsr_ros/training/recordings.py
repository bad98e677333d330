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
from depthsr_ros.base.depth import has_depth, to_metres
from depthsr_ros.base.errors import UNSUPPORTED, FrameError
from depthsr_ros.evaluation.truth import depth_paths
from depthsr_ros.files.depth_files import read_depth
from depthsr_ros.messages.image_message import decode_image

MOST_PIXELS = 128 << 20
"""Of all the frames that are kept: 512 MiB."""
PLAUSIBLE_RANGE_M = (0.02, 200.0)
MOST_BAD_MESSAGES = 100
"""Of a live topic, which would otherwise never end."""

Listen = Callable[[str, float], Generator[Any, None, None]]
"""Takes a topic and the least seconds between frames. Yields image messages until the topic is silent."""
_Reader = Callable[[], np.ndarray]


@dataclass(frozen=True)
class Recording:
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
        with self._opened(0.0) as (readers, _, unit_m):
            frames: list[np.ndarray] = []
            for _, frame in self._decoded(enumerate(readers), unit_m):
                frames.append(frame)
                if len(frames) == most or (len(frames) + 1) * frame.size > MOST_PIXELS:
                    break
        return frames

    def spread(self, most: int, interval_s: float) -> list[np.ndarray]:
        """Frames at even steps from start to end. A live topic ends after `most`."""
        kept: list[tuple[int, np.ndarray]] = []
        with self._opened(interval_s) as (readers, count, unit_m):
            stride = max(-(-count // most), 1)
            numbered = enumerate(readers if count else itertools.islice(readers, most))
            # Lazy, so that it follows `stride` as that grows.
            for index, frame in self._decoded((item for item in numbered if item[0] % stride == 0), unit_m):
                kept.append((index, frame))
                if len(kept) > most or sum(frame.size for _, frame in kept) > MOST_PIXELS:
                    kept, stride = kept[::2], 2 * stride
        return [frame for _, frame in kept]

    @contextmanager
    def _opened(self, interval_s: float) -> Iterator[tuple[Iterable[_Reader], int, float]]:
        """A reader for each frame, their number (0 if it is not known) and the unit."""
        if self.source and not self.path.exists():
            raise ValueError(f"{self.source} does not exist")
        if self.kind == "files":
            if self.topic:
                raise ValueError(f"{self.source} is not a bag, so it has no topic {self.topic}")
            paths = depth_paths(self.path)
            yield (partial(read_depth, path) for path in paths), len(paths), self.unit_m
        elif self.kind == "bag":
            from depthsr_ros.bags.reader import DepthBag  # Its libraries are an extra.

            with DepthBag(self.path, self.topic) as bag:
                readers = (partial(decode_image, message) for _, message, _ in bag.frames())
                yield readers, bag.frame_count, self.unit_m or bag.unit_m
        elif self.listen:
            with closing(self.listen(self.topic, interval_s)) as messages:
                yield (partial(decode_image, message) for message in messages), 0, self.unit_m
        else:
            raise ValueError(f"the live topic {self.topic} cannot be read without a ROS node")

    def _decoded(
        self, readers: Iterable[tuple[int, _Reader]], unit_m: float
    ) -> Iterator[tuple[int, np.ndarray]]:
        """Leaves out bad and empty messages, but raises if there is nothing else."""
        problem, skipped, used = "no frame arrived", 0, 0
        for index, read in readers:
            try:
                counts = read()
                valid = has_depth(counts)
                if not valid.any():
                    raise FrameError("empty", "a frame holds no depth")
            except FrameError as error:
                problem, skipped = str(error), skipped + 1
                if not self.source and (error.cause == UNSUPPORTED or skipped == MOST_BAD_MESSAGES):
                    break
                continue
            metres = to_metres(counts, unit_m)
            low, high = PLAUSIBLE_RANGE_M
            if not used and not low <= (middle := np.median(metres[valid])) <= high:
                raise ValueError(f"{self} reads as a scene {middle:.3g} m away; set its unit_m")
            used += 1
            yield index, metres
        if not used:
            raise ValueError(f"{self} gives no usable depth: {problem}")
        if skipped:
            self.say(f"Skipped {skipped} of the frames of {self}: {problem}.")
