"""The live node. Callbacks only receive; the main thread upscales the newest frame and publishes it."""

from __future__ import annotations

import gc
import sys
import time
from functools import cached_property
from typing import Any

from rclpy.node import Node
from sensor_msgs.msg import CameraInfo
from threadpoolctl import ThreadpoolController

from depthsr_ros.base.errors import UNCALIBRATED, FrameError
from depthsr_ros.base.interrupts import was_interrupt
from depthsr_ros.geometry.view import Calibrations
from depthsr_ros.messages.image_message import decode_image
from depthsr_ros.nodes.runtime.camera_input import info_name, subscribe_to_depth, subscribe_to_info
from depthsr_ros.nodes.runtime.diagnostics import Diagnostics
from depthsr_ros.nodes.runtime.mailbox import Mailbox
from depthsr_ros.nodes.runtime.outputs import Outputs
from depthsr_ros.nodes.runtime.parameters import declare_settings, follow_settings
from depthsr_ros.nodes.runtime.spinning import spinning
from depthsr_ros.nodes.runtime.startup import run_node
from depthsr_ros.settings import Settings
from depthsr_ros.stream import RateLimit, Stream

_NEED_CALIBRATION = {"camera_info", "points"}


class LiveUpscaler:
    def __init__(self, node: Node) -> None:
        self._topic = node.resolve_topic_name("image")
        self._info_topic = node.resolve_topic_name(info_name(node, self._topic))
        self._newest: Mailbox[tuple[Any, float]] = Mailbox()
        self._infos = Calibrations()
        settings = declare_settings(node, Settings(), changeable=True)
        self._configure(settings)
        follow_settings(node, settings, self._configure)

        self._outputs = Outputs(node)
        if looped := self._outputs.topics & {self._topic, self._info_topic}:
            raise ValueError(f"{min(looped)} is both an input and an output; rename the node or the topic")
        self._diagnostics = Diagnostics(node)
        subscribe_to_info(node, self._topic, self._on_info)
        self._diagnostics.watch(subscribe_to_depth(node, "image", self._on_image))
        node.get_logger().info(f"Upscaling {self._topic} by {settings.scale}.")

    def run(self) -> None:
        while True:
            message, arrival_s = self._newest.take()
            try:
                self._process(message, arrival_s)
            except FrameError as error:
                self._diagnostics.failed(error.cause, str(error))
            except Exception as error:  # Out of memory, say. The next frame may be fine.
                if was_interrupt(error):
                    raise
                self._diagnostics.failed("internal error", repr(error))

    @cached_property
    def _thread_pools(self) -> ThreadpoolController:
        """Found once, after the first stream has loaded BLAS and before any other thread loads a library."""
        return ThreadpoolController()

    def _configure(self, settings: Settings) -> None:
        """Build a new stream beside the one in use, and swap it in between two frames."""
        # The rate limit is applied here, where it can spare a frame's upscaling as well as its cloud.
        stream = Stream(settings.updated({"cloud.max_rate_hz": 0}), self._topic, self._infos)
        self._thread_pools.limit(limits=settings.threads)
        self._active = stream, RateLimit(settings.cloud.max_rate_hz)

    def _on_info(self, info: CameraInfo) -> None:
        self._active[0].set_info(info)

    def _on_image(self, message: Any) -> None:
        self._diagnostics.received(message.header.frame_id)
        if self._newest.put((message, time.monotonic())):
            self._diagnostics.skipped("newer frame")

    def _process(self, message: Any, arrival_s: float) -> None:
        stream, cloud_rate = self._active
        stamp_s = message.header.stamp.sec + 1e-9 * message.header.stamp.nanosec
        wanted = self._outputs.subscribed()
        if not wanted:
            return self._diagnostics.skipped("no subscriber", "idle: no output has a subscriber")
        if "points" in wanted and not cloud_rate.admits(stamp_s):
            wanted.remove("points")
            if not wanted:
                return self._diagnostics.skipped("cloud rate limit")

        frame = stream.process(decode_image(message), stamp_s, self._outputs.allocate_depth)
        for notice in frame.notices:
            self._diagnostics.notice(f"{self._topic}: {notice}.")
        problem = ""
        if frame.camera is None:
            problem = (
                f"no cloud, for want of a usable camera_info on {self._info_topic}: {frame.camera_problem}"
            )
            if wanted <= _NEED_CALIBRATION:
                raise FrameError(UNCALIBRATED, problem)
        try:
            self._outputs.publish(wanted, frame, message.header, not stream.settings.cloud.organised)
        except FrameError as error:
            if wanted == {"points"}:
                raise
            problem = f"no cloud: {error}"
        self._diagnostics.published(time.monotonic() - arrival_s, frame.filled_share, problem)


def _serve(node: Node) -> None:
    upscaler = LiveUpscaler(node)
    gc.freeze()  # A full collection of the compiler's objects would cost several frames.
    sys.setswitchinterval(0.001)  # So would waiting for the GIL while a parameter change loads kernels.
    with spinning(node):
        upscaler.run()


def main() -> int:
    return run_node("depthsr", _serve)


if __name__ == "__main__":
    sys.exit(main())
