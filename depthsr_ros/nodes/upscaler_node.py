"""The live node. Callbacks only receive; the main thread upscales the newest frame and publishes it."""

from __future__ import annotations

import gc
import sys
import time
from functools import cached_property
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

from depthsr_ros.base.errors import UNCALIBRATED, FrameError
from depthsr_ros.base.interrupts import was_interrupt
from depthsr_ros.base.rate_limit import RateLimit
from depthsr_ros.geometry.calibrations import Calibrations
from depthsr_ros.messages.image_message import decode_image, stamp_seconds
from depthsr_ros.messages.outputs import OUTPUTS
from depthsr_ros.messages.pairing import UNPAIRED, Arrival
from depthsr_ros.nodes.runtime.camera_input import (
    info_name,
    is_remapped,
    subscribe_to_images,
    subscribe_to_info,
)
from depthsr_ros.nodes.runtime.colour_input import ColourInput
from depthsr_ros.nodes.runtime.compressed_outputs import CompressedOutputs
from depthsr_ros.nodes.runtime.diagnostics import Diagnostics
from depthsr_ros.nodes.runtime.mailbox import Mailbox
from depthsr_ros.nodes.runtime.outputs import Outputs
from depthsr_ros.nodes.runtime.parameters import declare_settings, follow_settings, qos_overrides
from depthsr_ros.nodes.runtime.spinning import BackgroundNode, spinning
from depthsr_ros.nodes.runtime.startup import run_node
from depthsr_ros.settings import NodeSettings
from depthsr_ros.stream import Frame, Stream


class LiveUpscaler:
    def __init__(self, node: BackgroundNode) -> None:
        self._topic = node.resolve_topic_name("image")
        self._info_topic = node.resolve_topic_name(info_name(node, self._topic))
        self._newest: Mailbox[Arrival] = Mailbox()
        self._infos = Calibrations()
        defaults = NodeSettings().updated({"rgb.enabled": is_remapped(node, "rgb")})
        settings = declare_settings(node, defaults, changeable=True)
        self._colours = ColourInput(node) if settings.rgb.enabled else None
        with qos_overrides(node):
            self._outputs, self.compressed = Outputs(node), CompressedOutputs(node)
        self._configure(settings)
        follow_settings(node, settings, self._configure)

        if looped := (self._outputs.topics | self.compressed.topics) & {self._topic, self._info_topic}:
            raise ValueError(f"{min(looped)} is both an input and an output; rename the node or the topic")
        self._diagnostics = Diagnostics(node, self._outputs.delivery)
        subscribe_to_info(node, self._topic, self._infos.add_info)
        self._diagnostics.watch(subscribe_to_images(node, "image", self._on_image))
        node.get_logger().info(f"Upscaling {self._topic} by {settings.scale}.")

    def run(self) -> None:
        while True:
            try:
                self._process(self._newest.take())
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

    def _configure(self, settings: NodeSettings) -> None:
        """Build a new stream beside the one in use, and swap it in between two frames."""
        if settings.rgb.enabled != bool(self._colours):
            raise ValueError("rgb.enabled is set at start-up only, so that the cloud's fields never change")
        stream = Stream(settings, infos=self._infos, topic=self._topic)
        self._thread_pools.limit(limits=settings.threads)
        self._stream, self._compressed_rate = stream, RateLimit(settings.compressed.max_rate_hz)

    def _on_image(self, message: Any) -> None:
        self._diagnostics.received(message.header.frame_id)
        if self._newest.put(Arrival(time.monotonic(), message)):
            self._diagnostics.skipped("newer frame")

    def _process(self, arrival: Arrival) -> None:
        stream, header, stamp_s = self._stream, arrival.message.header, stamp_seconds(arrival.message)
        wanted, compressed = self._outputs.subscribed(), self.compressed.subscribed()
        if not wanted and not compressed:
            return self._diagnostics.skipped("no subscriber", "idle: no output has a subscriber")
        if compressed and not self._compressed_rate.admits(stamp_s):
            compressed = set()
        if not compressed and not wanted:
            return self._diagnostics.skipped("compressed rate limit")
        only_cloud = not compressed and wanted <= {"points", "camera_info"}
        if not compressed and wanted == {"points"} and not stream.cloud_is_due(stamp_s):
            return self._diagnostics.skipped("cloud rate limit")

        depth = decode_image(arrival.message)
        colour = self._colours.nearest(arrival, stream.settings.rgb.max_offset_s) if self._colours else None
        allocate = _allocate_metres if only_cloud else self._outputs.allocate_depth
        frame = stream(depth, stamp_s, rgb=colour, frame_id=header.frame_id, allocate=allocate)
        for notice in frame.notices:
            self._diagnostics.notice(f"{self._topic}: {notice}.")
        sent, problem = self._publish(wanted, frame, header)
        latency_s = time.monotonic() - arrival.time_s
        if compressed:
            self.compressed.publish_later(compressed, depth, frame.depth, header)
        elif problem and not sent:
            raise problem
        self._diagnostics.published(latency_s, frame, str(problem or ""))
        if self._colours and not colour:
            self._diagnostics.left_out_colour(
                UNPAIRED, f"{self._colours.topic}: {self._colours.why_unpaired(arrival)}"
            )
        elif colour and frame.rgb_problem:
            self._diagnostics.left_out_colour(frame.rgb_problem.cause, f"{colour.name}: {frame.rgb_problem}")

    def _publish(self, names: set[str], frame: Frame, header: Any) -> tuple[bool, FrameError | None]:
        """Returns whether any of those outputs could be made, and what is amiss."""
        problem = None
        if frame.camera is None:
            lack = f"no cloud, for want of a usable camera_info on {self._info_topic}: {frame.camera_problem}"
            problem = FrameError(UNCALIBRATED, lack)
            names = {name for name in names if not OUTPUTS[name].needs_camera}
        elif frame.camera_problem:
            problem = FrameError(UNCALIBRATED, f"on {self._info_topic}, {frame.camera_problem}")
        try:
            self._outputs.publish(names, frame, header)
        except FrameError as error:
            return names != {"points"}, FrameError(error.cause, f"no cloud: {error}")
        return bool(names), problem


def _allocate_metres(shape: tuple[int, ...], _: Any) -> np.ndarray:
    """A cloud is made from floats, so no other image need be drawn for it alone."""
    return np.empty(shape, np.float32)


def _serve(node: BackgroundNode) -> None:
    upscaler = LiveUpscaler(node)
    gc.freeze()  # A full collection of the compiler's objects would cost several frames.
    sys.setswitchinterval(0.001)  # So would waiting for the GIL while a parameter change loads kernels.
    with spinning(node), upscaler.compressed:
        upscaler.run()


def main() -> int:
    return run_node("depthsr", _serve)


if __name__ == "__main__":
    sys.exit(main())
