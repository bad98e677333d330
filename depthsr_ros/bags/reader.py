"""The depth frames of a rosbag2 or a ROS 1 bag, read without ROS."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import closing, suppress
from itertools import islice
from pathlib import Path
from typing import Any

from depthsr_ros.bags import realsense
from depthsr_ros.bags.codec import Codec
from depthsr_ros.bags.folder import BagFolder
from depthsr_ros.bags.mcap import McapFile
from depthsr_ros.bags.paths import is_bag
from depthsr_ros.bags.ros1 import Ros1Bag
from depthsr_ros.bags.sqlite import SqliteFile
from depthsr_ros.bags.storage import Record, Storage
from depthsr_ros.bags.topics import find_depth_topic, find_info_topic
from depthsr_ros.base.depth import MILLIMETRE_M
from depthsr_ros.base.errors import FrameError

_FILE_KINDS: dict[str, type[Ros1Bag | SqliteFile | McapFile]] = {
    ".bag": Ros1Bag,
    ".db3": SqliteFile,
    ".mcap": McapFile,
}
_SAMPLE_SIZE = 8  # A driver's first frames can be empty.


class DepthBag:
    """A bag, open at its depth topic. Use it as a context manager.

    `topic` and `info_topic` are found when left empty; `info_topic` stays empty if the bag has no
    calibration for the images. A bag that is damaged, or has no depth or several kinds, raises ValueError.
    """

    def __init__(
        self, path: str | os.PathLike[str], topic: str = "", info_topic: str = "", scratch: Path | None = None
    ) -> None:
        self.path = Path(path)
        self.storage = open_storage(self.path, scratch)
        try:
            self.codec = Codec(ros1=isinstance(self.storage, Ros1Bag))
            self.topics = self.storage.topics()
            self.image_topic, self.passed_over = find_depth_topic(self.path, self.topics, self.sample, topic)
            self.info_topic = find_info_topic(self.path, self.topics, self.image_topic, info_topic)
            self.frame_count = self.topics[self.image_topic].message_count
        except BaseException:
            self.close()
            raise

    def __enter__(self) -> DepthBag:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.storage.close()

    def messages(self, topic: str) -> Iterator[tuple[int, Any]]:
        """(time recorded in ns, message), less those that cannot be deserialised."""
        if topic in self.topics:
            for record, message in self._readable(self.storage.records({topic})):
                yield record.time_ns, message

    def first_info(self) -> Any:
        """The first CameraInfo, which also describes any frames recorded before it; None if there is none."""
        return next(self.sample(self.info_topic), None) if self.info_topic else None

    def message(self, record: Record) -> Any:
        """Deserialise, or raise FrameError."""
        kind = self.topics[record.topic].type
        message = self.codec.deserialise(record.data, kind)
        is_text_info = kind == realsense.TEXT and record.topic == self.info_topic
        return realsense.info_from_text(message.data) if is_text_info else message

    def _readable(self, records: Iterator[Record]) -> Iterator[tuple[Record, Any]]:
        for record in records:
            with suppress(FrameError):
                yield record, self.message(record)

    def sample(self, topic: str) -> Iterator[Any]:
        """The first few readable messages."""
        with closing(self.storage.records({topic})) as records:
            first = islice(records, min(_SAMPLE_SIZE, self.topics[topic].message_count))
            yield from (message for _, message in self._readable(first))

    def stated_unit_m(self) -> float:
        """For input.unit_m: metres per count where the bag states other than millimetres, else 0."""
        for topic in realsense.unit_topics(self.image_topic):
            if topic in self.topics and self.topics[topic].message_count:
                try:
                    unit_m = realsense.stated_unit_m(message for _, message in self.messages(topic))
                except (ValueError, TypeError, AttributeError) as error:
                    raise ValueError(
                        f"{self.path} states no one depth unit on {topic} ({error}); give the unit in metres "
                        "as unit_m or input.unit_m"
                    ) from None
                return 0.0 if unit_m == MILLIMETRE_M else unit_m
        return 0.0


def open_storage(path: Path, scratch: Path | None = None) -> Storage:
    if not path.exists():
        raise ValueError(f"{path} does not exist")
    if not is_bag(path):
        raise ValueError(f"{path} is not a bag: expected a rosbag2 folder, or a .bag, .mcap or .db3 file")
    return BagFolder(path, scratch) if path.is_dir() else _FILE_KINDS[path.suffix.lower()](path)
