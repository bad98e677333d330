"""The `rgb` topic. Images are kept as they come, and only one that is paired is decoded."""

from __future__ import annotations

import threading
import time
from collections import deque
from typing import Any

from rclpy.node import Node

from depthsr_ros.messages.pairing import Arrival, Colour, nearest_colour
from depthsr_ros.nodes.runtime.camera_input import subscribe_to_images

_REMEMBERED = 8
_LONGEST_WAIT_S = 0.004
_STOPPED_AFTER_S = 1.0


class ColourInput:
    def __init__(self, node: Node) -> None:
        self._recent: deque[Arrival] = deque(maxlen=_REMEMBERED)
        self._arrived = threading.Condition()
        self._subscription = subscribe_to_images(node, "rgb", self._on_image)
        self.topic = self._subscription.topic

    def nearest(self, depth: Arrival, max_offset_s: float) -> Colour | None:
        """The colour for `depth`. One that is due is waited for, until a few ms after the depth came."""
        with self._arrived:
            wait_s = depth.time_s + _LONGEST_WAIT_S - time.monotonic()
            self._arrived.wait_for(lambda: not self._nearer_is_due(depth), wait_s)
            return nearest_colour(self.topic, self._recent, depth, max_offset_s)

    def why_unpaired(self, depth: Arrival) -> str:
        with self._arrived:
            newest = self._recent[-1] if self._recent else None
        if not self._subscription.publishers:
            return "it has no publisher of images"
        if newest is None or depth.time_s - newest.time_s > _STOPPED_AFTER_S:
            return "it has a publisher, but no images arrive"
        offset_s = newest.stamp_s - depth.stamp_s
        side = "after" if offset_s > 0 else "before"
        return f"the newest is stamped {abs(offset_s):.3f} s {side} the depth, beyond rgb.max_offset_s"

    def _nearer_is_due(self, depth: Arrival) -> bool:
        """Whether colour is flowing, and its next image will be stamped nearer to `depth` than its last."""
        if len(self._recent) < 2 or depth.time_s - self._recent[-1].time_s > _STOPPED_AFTER_S:
            return False
        period_s = abs(self._recent[-1].stamp_s - self._recent[-2].stamp_s)
        return depth.stamp_s - self._recent[-1].stamp_s > period_s / 2

    def _on_image(self, message: Any) -> None:
        with self._arrived:
            self._recent.append(Arrival(time.monotonic(), message))
            self._arrived.notify()
