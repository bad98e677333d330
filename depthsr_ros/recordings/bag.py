"""A bag as a recording: each depth message with its calibration and its colour."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from depthsr_ros.bags.reader import DepthBag
from depthsr_ros.bags.storage import Record
from depthsr_ros.bags.topics import find_aligned_colour_topic, named_image_topic
from depthsr_ros.base.errors import FrameError
from depthsr_ros.messages.image_message import decode_image
from depthsr_ros.messages.pairing import Arrival, Colour, nearest_colour
from depthsr_ros.recordings.recording import FIND_COLOUR, MAX_COLOUR_GAP_S, RecordedFrame, Recording

# Colour and depth of one instant reach the recorder at different times; those this close are compared.
_WINDOW_NS = 300_000_000
_MAX_WINDOW_MESSAGES = 64


class BagRecording(Recording):
    def __init__(
        self,
        path: Path,
        topic: str = "",
        info_topic: str = "",
        unit_m: float = 0.0,
        colour: str = "",
        max_colour_gap_s: float = MAX_COLOUR_GAP_S,
        scratch: Path | None = None,
    ) -> None:
        self.bag = bag = DepthBag(path, topic, info_topic, scratch)
        self.path, self.topic, self.frame_count = path, bag.image_topic, bag.frame_count
        self.max_colour_gap_s = max_colour_gap_s
        try:
            self.unit_m = unit_m or bag.stated_unit_m()
            if colour == FIND_COLOUR:
                self.colour_source = find_aligned_colour_topic(bag.topics, bag.sample, bag.image_topic)
            elif colour:
                self.colour_source = named_image_topic(path, bag.topics, colour)
        except BaseException:
            self.close()
            raise
        self.passed_over = [
            f"Passed over {name} ({reason})"
            for name, reason in bag.passed_over.items()
            if name != self.colour_source
        ]

    def frames(self) -> Iterator[RecordedFrame]:
        records = self.bag.storage.records({self.bag.image_topic, self.bag.info_topic})
        return filter(None, map(BagCursor(self).take, records))

    def close(self) -> None:
        self.bag.close()


class BagCursor:
    """One pass through a bag, for a caller that has the records of its depth and camera_info topics."""

    def __init__(self, recording: BagRecording) -> None:
        self._recording, self._bag = recording, recording.bag
        self.info = self._bag.first_info()
        self._colours_ahead = self._bag.messages(recording.colour_source)
        self._colours: deque[tuple[int, Any]] = deque(maxlen=_MAX_WINDOW_MESSAGES)

    def take(self, record: Record) -> RecordedFrame | None:
        """The frame that a depth record holds. A camera_info record gives none, but becomes `info`."""
        if record.topic != self._bag.image_topic:
            with suppress(FrameError):
                self.info = self._bag.message(record)
            return None
        name = f"{record.topic} at {record.time_ns * 1e-9:.3f} s"
        frame = partial(RecordedFrame, name, unit_m=self._recording.unit_m, recorded_ns=record.time_ns)
        try:
            message = self._bag.message(record)
        except FrameError as error:
            return frame(partial(_fail, error))
        return frame(
            partial(decode_image, message),
            stamp_s=Arrival(record.time_ns * 1e-9, message).stamp_s,
            frame_id=message.header.frame_id,
            colour=self._nearest_colour(record.time_ns, message),
            message=message,
            info=self.info,
        )

    def _nearest_colour(self, recorded_ns: int, depth: Any) -> Colour | None:
        while not self._colours or self._colours[-1][0] < recorded_ns + _WINDOW_NS:
            following = next(self._colours_ahead, None)
            if following is None:
                break
            self._colours.append(following)
        while self._colours and self._colours[0][0] < recorded_ns - _WINDOW_NS:
            self._colours.popleft()
        colours = (Arrival(time_ns * 1e-9, message) for time_ns, message in self._colours)
        source, max_gap_s = self._recording.colour_source, self._recording.max_colour_gap_s
        return nearest_colour(source, colours, Arrival(recorded_ns * 1e-9, depth), max_gap_s)


def _fail(error: FrameError) -> np.ndarray:
    raise error
