"""Standard messages to and from the bytes in a ROS 1 or ROS 2 bag."""

from __future__ import annotations

import struct
from typing import Any

from rosbags.serde import SerdeError
from rosbags.typesys import Stores, get_typestore

from depthsr_ros.bags.storage import NewTopic
from depthsr_ros.base.errors import MALFORMED, FrameError
from depthsr_ros.base.limits import MAX_MESSAGE_BYTES
from depthsr_ros.messages.zstd import ZSTD_SIGNATURE, unpack_zstd


class Codec:
    """The types used here are alike in every distribution, so a bag need not hold their definitions."""

    def __init__(self, ros1: bool) -> None:
        self.ros1 = ros1
        self._store = get_typestore(Stores.ROS1_NOETIC if ros1 else Stores.ROS2_JAZZY)

    def new(self, kind: str, **fields: Any) -> Any:
        return self._store.types[kind](**fields)

    def new_topic(self, name: str, kind: str) -> NewTopic:
        definition, md5 = self._store.generate_msgdef(kind, ros_version=1 if self.ros1 else 2)
        return NewTopic(name, kind, definition, md5 if self.ros1 else self._store.hash_rihs01(kind))

    def serialise(self, message: Any) -> memoryview:
        serialise = self._store.serialize_ros1 if self.ros1 else self._store.serialize_cdr
        return serialise(message, message.__msgtype__)

    def deserialise(self, data: bytes, kind: str) -> Any:
        try:
            if not self.ros1:
                if data[:4] == ZSTD_SIGNATURE:  # Release 2.58 of the RealSense SDK packs each message.
                    data = unpack_zstd(data, MAX_MESSAGE_BYTES)
                return self._store.deserialize_cdr(data, kind)
            # Not the store's own method, which refuses the field that the RealSense SDK appends to images.
            definition = self._store.get_msgdef(kind)
            return definition.deserialize_ros1(data, 0, definition.cls, self._store)[0]
        except (SerdeError, struct.error, ValueError, IndexError, TypeError) as error:
            raise FrameError(MALFORMED, f"a message is not a valid {kind}") from error
