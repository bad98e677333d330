"""Plays a bag, depth files or a simulated camera as a driver would."""

from __future__ import annotations

import contextlib
import itertools
import sys
import time
from collections.abc import Callable, Iterator
from typing import Any

from rclpy.duration import Duration
from rclpy.node import Node
from rclpy.qos import QoSProfile
from rclpy.time import Time
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import CameraInfo

from depthsr_ros.messages.topics import base_topic
from depthsr_ros.nodes.runtime.camera_input import info_name, is_remapped
from depthsr_ros.nodes.runtime.parameters import declare_settings
from depthsr_ros.nodes.runtime.replay_sources import BagSource, FileSource, Shot, SimulatedSource
from depthsr_ros.nodes.runtime.settings import ReplaySettings
from depthsr_ros.nodes.runtime.spinning import spinning
from depthsr_ros.nodes.runtime.startup import run_node
from depthsr_ros.recordings.opening import open_recording
from depthsr_ros.settings import RgbSettings

_QOS = QoSProfile(depth=5)
_CLOCK_PERIOD_S = 0.025
# A subscriber can learn of a match later than the publisher does.
_SETTLING_S = 0.5


class Player:
    def __init__(self, node: Node, settings: ReplaySettings, name: str, first: Shot) -> None:
        self._node, self._settings = node, settings
        self.topic = node.resolve_topic_name(name)
        self._images = node.create_publisher(type(first.image), name, _QOS)
        self._infos = node.create_publisher(CameraInfo, info_name(node, self.topic), _QOS)
        self._colours: Any = None
        self._advertise_colour(first)
        has_clock = settings.clock and first.recorded_ns is not None
        self._clock = node.create_publisher(Clock, "/clock", _QOS) if has_clock else None

    def play(self, shots: Iterator[Shot]) -> None:
        if self._settings.wait_for_subscriber:
            while not self._images.get_subscription_count():
                time.sleep(0.05)
            time.sleep(_SETTLING_S)
        due_s, previous = time.monotonic(), None
        for shot in shots:
            if previous is not None:
                # After a hold-up, carry on from now: a burst would only be dropped.
                due_s = max(due_s + self._gap_s(previous, shot), time.monotonic())
                self._wait_until(due_s, previous)
            self._publish(shot)
            previous = shot
        with contextlib.suppress(RuntimeError):  # Some middlewares cannot say.
            self._images.wait_for_all_acked(Duration(seconds=2))

    def _gap_s(self, previous: Shot, shot: Shot) -> float:
        if (
            previous.recorded_ns is None
            or shot.recorded_ns is None
            or shot.recorded_ns <= previous.recorded_ns
        ):
            return 1 / self._settings.rate_hz  # A bag that starts again has no gap of its own.
        return 1e-9 * (shot.recorded_ns - previous.recorded_ns) / self._settings.speed

    def _wait_until(self, due_s: float, previous: Shot) -> None:
        start_s = time.monotonic()
        while (
            self._clock
            and previous.recorded_ns is not None
            and due_s - time.monotonic() > 2 * _CLOCK_PERIOD_S
        ):
            time.sleep(_CLOCK_PERIOD_S)
            played_s = min(time.monotonic(), due_s) - start_s
            self._publish_time(previous.recorded_ns + int(1e9 * played_s * self._settings.speed))
        time.sleep(max(due_s - time.monotonic(), 0))

    def _publish(self, shot: Shot) -> None:
        header = shot.image.header
        if shot.recorded_ns is None:
            header.frame_id = self._settings.frame_id
            header.stamp = self._node.get_clock().now().to_msg()
        else:
            self._publish_time(shot.recorded_ns)
        if shot.colour is not None:  # Ahead of its depth, which then need not wait for it.
            self._advertise_colour(shot)
            shot.colour.header = header if shot.recorded_ns is None else shot.colour.header
            self._colours.publish(shot.colour)
        if shot.info is not None:
            shot.info.header = header
            self._infos.publish(shot.info)
        self._images.publish(shot.image)

    def _advertise_colour(self, shot: Shot) -> None:
        """Only an image tells whether the topic is a compressed one, and the first frames may have none."""
        if shot.colour is not None and self._colours is None:
            self._colours = self._node.create_publisher(type(shot.colour), "rgb", _QOS)

    def _publish_time(self, time_ns: int) -> None:
        if self._clock:
            self._clock.publish(Clock(clock=Time(nanoseconds=time_ns).to_msg()))


def _repeated(shots: Callable[[], Iterator[Shot]], settings: ReplaySettings) -> Iterator[Shot]:
    passes = itertools.repeat(shots) if settings.loop else [shots]
    every = itertools.chain.from_iterable(one_pass() for one_pass in passes)
    return itertools.islice(every, settings.max_frames or None)


def _serve(node: Node) -> None:
    settings = declare_settings(node, ReplaySettings())
    with contextlib.ExitStack() as stack:
        name = "image"
        source: Any
        if not settings.source:
            source = SimulatedSource(settings)
        else:
            recording = open_recording(
                settings.source,
                topic=settings.topic,
                info_topic=settings.info_topic,
                unit_m=settings.unit_m,
                colour=settings.rgb,
                max_colour_gap_s=RgbSettings().max_offset_s,
            )
            stack.enter_context(recording)
            for sentence in recording.passed_over:
                node.get_logger().info(sentence)
            if settings.rgb and not recording.colour_source:
                node.get_logger().warning(f"{settings.source} has no colour of the depth's view beside it.")
            if recording.topic:
                source = BagSource(recording)
                # The recorded name says whether the images are rectified.
                recorded = base_topic(recording.topic) if recording.unit_m else recording.topic
                name = name if is_remapped(node, name) else recorded
            else:
                source = FileSource(recording, settings, node.get_logger().warning)
        first = next(source.shots(), None)
        if first is None:
            raise ValueError(f"{settings.source} holds no readable frame")
        player = Player(node, settings, name, first)
        node.get_logger().info(f"Playing {settings.source or 'a simulated camera'} on {player.topic}.")
        with spinning(node):
            player.play(_repeated(source.shots, settings))


def main() -> int:
    return run_node("depthsr_replay", _serve)


if __name__ == "__main__":
    sys.exit(main())
