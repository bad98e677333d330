"""The soak's camera and subscriber. It sends each frame, good or bad, as soon as the last is through."""

from __future__ import annotations

import contextlib
import itertools
import json
import queue
import random
import sys
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from diagnostic_msgs.msg import DiagnosticArray
from rclpy.node import Node
from rclpy.time import Time
from sensor_msgs.msg import CameraInfo, CompressedImage, Image, PointCloud2

from depthsr_ros.base.declaration import Group, setting
from depthsr_ros.base.depth import to_metres
from depthsr_ros.geometry.camera import Camera
from depthsr_ros.nodes.harness.soak import TENTHS
from depthsr_ros.nodes.runtime.messages import image_message, info_message
from depthsr_ros.nodes.runtime.parameters import declare_settings
from depthsr_ros.nodes.runtime.spinning import spinning
from depthsr_ros.nodes.runtime.startup import run_node

_PERIOD_NS = 10**9 // 30
_INFO_EVERY = 10  # Frames. A message costs the node as much as a small frame does.
_FAULT_SHARE = 0.05
_FRAME_TIMEOUT_S = 10.0
_REFUSAL_S = 0.005  # Or the next frame would displace a bad one before the node has looked at it.
_FRAME_ID = "optical"
_VIEWER_FRAMES, _VIEWER_EVERY = 200, 1000  # A viewer comes for so many frames, once in so many.
_OTHER_OUTPUTS = {"image": Image, "mask": Image, "camera_info": CameraInfo}
_OTHER_OUTPUTS |= dict.fromkeys(("image/compressedDepth", "preview/compressed"), CompressedImage)
# The node must drop a frame with one of the first, and publish a frame with any of the others.
_FATAL_FAULTS = ("wrong encoding", "short buffer", "too large")
_OTHER_FAULTS = (
    *("empty", "float", "other size", "time jumps back", "gap in time", "no calibration"),
    *("no colour", "malformed colour", "colour in another frame"),
)


@dataclass(frozen=True)
class SoakSettings(Group):
    clip: str = setting("", "An .npz file with one period of `depths` and `pictures`, and `intrinsics`.")
    frames: int = setting(100_000, "How many frames to send.", (TENTHS, 10**8))


class FaultyCamera:
    def __init__(self, node: Node, clip: Any) -> None:
        self._images, self._colours = (node.create_publisher(Image, name, 10) for name in ("image", "rgb"))
        self._infos = node.create_publisher(CameraInfo, "camera_info", 10)
        self._shots = itertools.cycle(zip(clip["depths"], clip["pictures"], strict=True))
        self._info = info_message(Camera.pinhole(*clip["depths"][0].shape[::-1], *clip["intrinsics"]))
        self._stamp_ns, self._sent = 10**18, 0

    def send(self, fault: str = "") -> Any:
        """Publish the next frame, and return its stamp."""
        depth, picture = next(self._shots)
        jump_ns = {"time jumps back": -(10**10) - 1, "gap in time": 2 * 10**9}.get(fault, 0)
        self._stamp_ns += _PERIOD_NS + jump_ns
        image, colour = _depth_message(depth, fault), image_message(picture)
        info = CameraInfo() if fault == "no calibration" else self._info
        for message in (image, colour, info):
            message.header.stamp, message.header.frame_id = (
                Time(nanoseconds=self._stamp_ns).to_msg(),
                _FRAME_ID,
            )
        if fault == "malformed colour":
            colour.step = 1
        elif fault == "colour in another frame":
            colour.header.frame_id = "another"
        if fault or self._sent % _INFO_EVERY == 0:
            self._infos.publish(info)
        self._sent += 1
        if fault != "no colour":
            self._colours.publish(colour)
        self._images.publish(image)
        return image.header.stamp


def _depth_message(depth: np.ndarray, fault: str) -> Image:
    altered: dict[str, Any] = {
        "empty": np.zeros_like,
        "float": to_metres,
        "other size": lambda whole: whole[::2, ::2],
    }
    image = image_message(altered[fault](depth) if fault in altered else depth)
    if fault == "wrong encoding":
        image.encoding = "rgb8"
    elif fault == "short buffer":
        del image.data[5:]
    elif fault == "too large":
        image.height, image.width, image.step = 10**5, 10**5, 2 * 10**5
    return image


class Subscriber:
    """Takes every cloud, and the diagnostics."""

    def __init__(self, node: Node) -> None:
        self._clouds: queue.SimpleQueue[PointCloud2] = queue.SimpleQueue()
        self._reports: queue.SimpleQueue[DiagnosticArray] = queue.SimpleQueue()
        node.create_subscription(PointCloud2, "depthsr/points", self._clouds.put, 10)
        node.create_subscription(DiagnosticArray, "/diagnostics", self._reports.put, 10)
        # It never spins: reading the other outputs would take longer than the upscaler does.
        self._viewer = Node("depthsr_soak_viewer", context=node.context, start_parameter_services=False)

    def view(self, is_on: bool) -> None:
        """Subscribe to all the other outputs, or leave them."""
        for subscription in list(self._viewer.subscriptions):
            self._viewer.destroy_subscription(subscription)
        for name, kind in _OTHER_OUTPUTS.items() if is_on else ():
            self._viewer.create_subscription(kind, f"depthsr/{name}", lambda _: None, 1)

    def gets_cloud(self, stamp: Any, timeout_s: float) -> bool:
        with contextlib.suppress(queue.Empty):
            while self._clouds.get(timeout=timeout_s).header.stamp != stamp:
                pass
            return True
        return False

    def totals_at_rest(self) -> Counter[str]:
        """The node's counts, from its next report of a second in which nothing came."""
        while not self._reports.empty():
            self._reports.get()
        while True:
            values = {each.key: each.value for each in self._reports.get().status[0].values}
            if float(values["input_rate_hz"]) == float(values["output_rate_hz"]) == 0:
                counts = {"received", "published", "dropped", "fusion_resets"}
                return Counter({key: int(text) for key, text in values.items() if key in counts})


def _faults(count: int) -> Iterator[str]:
    """One for each frame; most are empty."""
    rng, kinds = random.Random(0), itertools.cycle([*_FATAL_FAULTS, *_OTHER_FAULTS])
    return (next(kinds) if rng.random() < _FAULT_SHARE else "" for _ in range(count))


def _serve(node: Node) -> None:
    settings = declare_settings(node, SoakSettings())
    with np.load(settings.clip) as clip:
        camera, subscriber = FaultyCamera(node, clip), Subscriber(node)
    with spinning(node):
        while not subscriber.gets_cloud(camera.send(), 0.2):
            pass
        before, start_s = subscriber.totals_at_rest(), time.monotonic()
        tally: Counter[str] = Counter()
        for fault in _faults(settings.frames):
            if (phase := tally["sent"] % _VIEWER_EVERY) in (0, _VIEWER_FRAMES):
                subscriber.view(phase == 0)
            stamp = camera.send(fault)
            tally.update(sent=1, faults=bool(fault), unreadable=fault in _FATAL_FAULTS)
            if fault in _FATAL_FAULTS:
                time.sleep(_REFUSAL_S)
            else:
                tally["delivered"] += subscriber.gets_cloud(stamp, _FRAME_TIMEOUT_S)
            if tally["sent"] % (settings.frames // TENTHS) == 0:
                print(f"tenth {tally['sent'] // (settings.frames // TENTHS)} sent", flush=True)
        seconds = time.monotonic() - start_s
        totals = subscriber.totals_at_rest()
    totals.subtract(before)
    print(f"counts {json.dumps({**tally, **totals, 'seconds': seconds})} end", flush=True)


if __name__ == "__main__":
    sys.exit(run_node("depthsr_soak", _serve))
