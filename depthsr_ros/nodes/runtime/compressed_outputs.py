"""The topics for a viewer on a slow link. A thread of their own makes them, so they delay no other output."""

from __future__ import annotations

import contextlib
import os
import threading
from collections.abc import Callable
from typing import Any, NamedTuple

import cv2
import numpy as np

from depthsr_ros.messages.compressed_depth import compressed_depth_draft
from depthsr_ros.messages.drafts import COMPRESSED_IMAGE, Draft
from depthsr_ros.messages.preview import preview_draft
from depthsr_ros.nodes.runtime.camera_input import is_remapped
from depthsr_ros.nodes.runtime.mailbox import Mailbox
from depthsr_ros.nodes.runtime.messages import ros_message
from depthsr_ros.nodes.runtime.outputs import create_output
from depthsr_ros.nodes.runtime.spinning import BackgroundNode
from depthsr_ros.nodes.transport.couriers import Couriers

_DEPTH, _PREVIEW = "~/image/compressedDepth", "~/preview/compressed"
_DRAFTS: dict[str, Callable[[np.ndarray, np.ndarray], Draft]] = {
    _DEPTH: lambda before, after: compressed_depth_draft(after),
    _PREVIEW: preview_draft,
}
_NICENESS = 5


class _Job(NamedTuple):
    names: set[str]
    before: np.ndarray
    after: np.ndarray
    header: Any


class CompressedOutputs:
    """Use it as a context manager, which runs the thread."""

    def __init__(self, node: BackgroundNode) -> None:
        topics = {name: name for name in _DRAFTS}
        if not is_remapped(node, _DEPTH):  # image_transport looks below the image's topic, wherever that is.
            topics[_DEPTH] = node.resolve_topic_name("~/image") + "/compressedDepth"
        self._publishers = {name: create_output(node, COMPRESSED_IMAGE, topics[name]) for name in topics}
        self.topics = {node.resolve_topic_name(topic) for topic in topics.values()}
        self._couriers = Couriers(node, node.transport, list(self._publishers.values()))
        self._logger = node.get_logger()
        self._newest: Mailbox[_Job | None] = Mailbox()
        self._thread = threading.Thread(target=self._serve, name="compress", daemon=True)
        cv2.setNumThreads(1)  # Its pool would take the cores from the next frame.

    def __enter__(self) -> CompressedOutputs:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._newest.put(None)
        self._thread.join()
        self._couriers.close()

    def subscribed(self) -> set[str]:
        return {name for name, publisher in self._publishers.items() if publisher.get_subscription_count()}

    def publish_later(self, names: set[str], before: np.ndarray, after: np.ndarray, header: Any) -> None:
        """Hand over the input and output depth. They displace a frame that the thread has not come to."""
        self._newest.put(_Job(names, before, after.copy(), header))  # The next frame overwrites `after`.

    def _serve(self) -> None:
        with contextlib.suppress(OSError):  # On Linux this holds for the one thread.
            os.nice(_NICENESS)
        while job := self._newest.take():
            for name in sorted(job.names):
                try:
                    message = ros_message(_DRAFTS[name](job.before, job.after))
                    message.header = job.header
                    self._couriers.publish(self._publishers[name], message)
                except Exception as error:  # Out of memory, say. The next frame may be fine.
                    self._logger.warning(f"Skipped a frame of {name}: {error!r}", throttle_duration_sec=5.0)
