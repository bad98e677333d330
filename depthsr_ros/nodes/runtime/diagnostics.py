"""Says how the node is doing, and why when it is silent: on /diagnostics and in the log."""

from __future__ import annotations

import threading
import time

import numpy as np
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.node import Node

from depthsr_ros.base.mask import FILLED
from depthsr_ros.messages.pairing import UNPAIRED
from depthsr_ros.nodes.runtime.camera_input import AdaptiveSubscription, create_steady_timer
from depthsr_ros.nodes.runtime.statistics import Statistics
from depthsr_ros.nodes.transport.delivery import Delivery
from depthsr_ros.stream import Frame

_REPORT_PERIOD_S = 1.0
# Discovery takes a moment, so silence is no fault before this.
_PATIENCE_S = 3.0
_BAD_FRAME_LOG_PERIOD_S = 5.0
_STATE_LOG_PERIOD_S = 60.0
_IMAGE_TYPES = {"sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage"}
_DEPTH_WORDS = ("depth", "distance", "range", "stereo", "tof")
_MAX_CANDIDATES = 12
_NO_COLOUR = "publishing without colour"


def _described(frame: Frame) -> dict[str, str]:
    shares = {
        "filled": np.count_nonzero(frame.mask == FILLED) / frame.mask.size,
        "fused": frame.fusion.fused_share,
    }
    described = {f"{name}_percent": f"{100 * share:.2f}" for name, share in shares.items()}
    if frame.settings.rgb.enabled:
        described["rgb_guidance"] = str(frame.result.guidance or "off, or without colour")
    return described


class Diagnostics:
    """The node tells this what becomes of each frame."""

    def __init__(self, node: Node, delivery: Delivery) -> None:
        self._node, self._delivery = node, delivery
        self._statistics = Statistics()
        self._publisher = node.create_publisher(DiagnosticArray, "/diagnostics", 10)
        self._started_s = self._last_arrival_s = time.monotonic()
        self._frame_id: str | None = None
        self._outcome = DiagnosticStatus.OK, "starting"
        self._first_arrival_s = self._described_s = 0.0
        self._description: dict[str, str] = {}
        self._quiet_until_s: dict[str, float] = {}
        self._log_lock = threading.Lock()

    def watch(self, images: AdaptiveSubscription) -> None:
        """Start reporting."""
        self._started_s = self._last_arrival_s = time.monotonic()
        create_steady_timer(self._node, _REPORT_PERIOD_S, lambda: self._report(images))

    def received(self, frame_id: str) -> None:
        self._last_arrival_s = time.monotonic()
        self._statistics.received()
        if self._frame_id is None:
            self._first_arrival_s = self._last_arrival_s
            self._node.get_logger().info(f"Receiving depth in the frame '{frame_id}'.")
        self._frame_id = frame_id

    def skipped(self, cause: str, state: str = "") -> None:
        """A frame was left out by design. `state` describes the node until the next frame, if given."""
        self._statistics.dropped(cause)
        if state:
            self._outcome = DiagnosticStatus.OK, state

    def failed(self, cause: str, explanation: str) -> None:
        self._statistics.dropped(cause)
        self._outcome = DiagnosticStatus.ERROR, f"{cause}: {explanation}"
        self._warn(cause, f"Dropped a frame ({cause}): {explanation}", _BAD_FRAME_LOG_PERIOD_S)

    def published(self, latency_s: float, frame: Frame, problem: str) -> None:
        """A frame went out; `problem` says why part of it did not."""
        self._statistics.published(latency_s, frame.fusion.reset)
        if (now_s := time.monotonic()) > self._described_s + _REPORT_PERIOD_S / 2:  # It costs a pass or two.
            self._described_s, self._description = now_s, _described(frame)
        self._outcome = (DiagnosticStatus.WARN, problem) if problem else (DiagnosticStatus.OK, "publishing")

    def left_out_colour(self, cause: str, explanation: str) -> None:
        """Call it after `published`, whose problem, if any, is the greater one."""
        if self._outcome[0] == DiagnosticStatus.OK:
            self._outcome = DiagnosticStatus.WARN, f"{_NO_COLOUR}: {explanation}"
        if time.monotonic() - self._first_arrival_s > _PATIENCE_S or cause != UNPAIRED:
            self._warn(f"rgb {cause}", f"Left out the colour ({cause}): {explanation}", _STATE_LOG_PERIOD_S)

    def notice(self, text: str) -> None:
        """Log `text`, unless it was logged lately: every parameter change brings the same ones again."""
        if self._is_due(text, _STATE_LOG_PERIOD_S):
            self._node.get_logger().info(text)

    def _report(self, images: AdaptiveSubscription) -> None:
        now_s = time.monotonic()
        silent = now_s - self._last_arrival_s > _PATIENCE_S
        level, text = (DiagnosticStatus.ERROR, self._why_silent(images)) if silent else self._outcome
        publishing_share, hindrance = self._delivery.report()
        if hindrance and level == DiagnosticStatus.OK:
            level, text = DiagnosticStatus.WARN, hindrance
        if (
            silent or (level == DiagnosticStatus.WARN and not text.startswith(_NO_COLOUR))
        ) and now_s - self._started_s > _PATIENCE_S:
            self._warn(text, f"{text[0].upper()}{text[1:]}", _STATE_LOG_PERIOD_S)
        values = {
            "input_topic": images.topic,
            "input_reliability": "reliable" if images.reliable else "best effort",
            "publishing_percent": str(round(100 * publishing_share, 2)),
            **{name: str(round(figure, 2)) for name, figure in self._statistics.report().items()},
            **self._description,
        }
        status = DiagnosticStatus(
            level=level,
            name=f"{self._node.get_fully_qualified_name().lstrip('/')}: depth",
            message=text,
            hardware_id=self._frame_id or "",
            values=[KeyValue(key=key, value=value) for key, value in values.items()],
        )
        report = DiagnosticArray(status=[status])
        report.header.stamp = self._node.get_clock().now().to_msg()
        self._publisher.publish(report)

    def _why_silent(self, images: AdaptiveSubscription) -> str:
        if images.publishers:
            names = ", ".join(sorted({publisher.node_name for publisher in images.publishers}))
            hint = (
                "is the camera streaming?"
                if images.reliable
                else "it is best effort, which loses large frames: make it reliable, or give it shared memory"
            )
            return f"{images.topic} has a publisher ({names}), but no frames arrive; {hint}"
        if images.other_types:
            problem = f"{images.topic} carries {', '.join(sorted(images.other_types))}, not images"
        else:
            problem = f"no publisher on {images.topic}"
        return f"{problem}; {self._suggestion()}"

    def _suggestion(self) -> str:
        node = self._node
        own = f"{node.get_fully_qualified_name()}/"
        topics = sorted(
            topic
            for topic, types in node.get_topic_names_and_types()
            if _IMAGE_TYPES.intersection(types) and not topic.startswith(own) and node.count_publishers(topic)
        )
        likely = [topic for topic in topics if any(word in topic.lower() for word in _DEPTH_WORDS)]
        if not topics:
            return "no image topic is visible: is the driver running, with the same ROS_DOMAIN_ID?"
        listed = ", ".join((likely or topics)[:_MAX_CANDIDATES])
        return f"remap 'image' to one of these {'depth' if likely else 'image'} topics: {listed}"

    def _warn(self, key: str, text: str, period_s: float) -> None:
        if self._is_due(key, period_s):
            self._node.get_logger().warning(text)

    def _is_due(self, key: str, period_s: float) -> bool:
        # rclpy throttles by call site, so one cause would hide another.
        with self._log_lock:
            now_s = time.monotonic()
            self._quiet_until_s = {old: end_s for old, end_s in self._quiet_until_s.items() if end_s > now_s}
            due = key not in self._quiet_until_s
            self._quiet_until_s.setdefault(key, now_s + period_s)
            return due
