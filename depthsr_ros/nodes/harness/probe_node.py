"""The subscriber of the demo and the live benchmark. It writes what it saw to an .npz file, and exits."""

from __future__ import annotations

import sys
import threading
import time
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from rclpy.node import Node
from sensor_msgs.msg import CameraInfo, CompressedImage, Image, PointCloud2

from depthsr_ros.base.declaration import Group, setting
from depthsr_ros.messages.image_message import decode_image
from depthsr_ros.nodes.runtime.parameters import declare_settings
from depthsr_ros.nodes.runtime.spinning import spinning
from depthsr_ros.nodes.runtime.startup import run_node

_WARM_UP_S = 1.5
_STRAGGLERS_S = 0.5
_SNAPSHOT_TIMEOUT_S = 30.0


@dataclass(frozen=True)
class ProbeSettings(Group):
    output: str = setting("", "The .npz file to write.")
    duration_s: float = setting(5.0, "How long to measure for.", (0.1, 86400))
    image: bool = setting(True, "Take the image while measuring, and not only the cloud.")
    compressed: bool = setting(False, "Take both compressed outputs too, as a viewer would.")


class Probe:
    """Takes the stamps of the camera's camera_info, which is small, as the list of frames sent."""

    def __init__(self, node: Node, settings: ProbeSettings) -> None:
        self._node = node
        timed = ["image", "points"] if settings.image else ["points"]
        self.sent_ns: list[int] = []
        self.arrivals_ns: dict[str, dict[int, int]] = {name: {} for name in timed}
        self.camera_seen, self.output_seen, self.snapshot_taken = (threading.Event() for _ in range(3))
        self.snapshot: dict[str, Any] = {}
        self._kept: dict[int, dict[str, Any]] | None = None
        node.create_subscription(CameraInfo, "camera_info", self._on_info, 100)
        for name in timed:
            kind = Image if name == "image" else PointCloud2
            node.create_subscription(kind, f"depthsr/{name}", partial(self._on_frame, name), 5)
        for name in ("image/compressedDepth", "preview/compressed") if settings.compressed else ():
            node.create_subscription(CompressedImage, f"depthsr/{name}", lambda _: None, 5, raw=True)

    def start_snapshot(self) -> None:
        """Wait for input, image and cloud of one frame. A second reader would have slowed the camera."""
        self._kept = {}
        self._node.create_subscription(Image, "image", partial(self._keep, "input"), 5)
        if "image" not in self.arrivals_ns:
            self._node.create_subscription(Image, "depthsr/image", partial(self._keep, "image"), 5)

    def _on_info(self, message: CameraInfo) -> None:
        self.sent_ns.append(_stamp_ns(message))
        self.camera_seen.set()

    def _on_frame(self, name: str, message: Any) -> None:
        self.arrivals_ns[name][_stamp_ns(message)] = time.time_ns()
        if all(self.arrivals_ns.values()):
            self.output_seen.set()
        self._keep(name, message)

    def _keep(self, name: str, message: Any) -> None:
        if self._kept is None or self.snapshot:
            return
        frame = self._kept.setdefault(_stamp_ns(message), {})
        frame[name] = message
        if len(frame) == 3:
            self.snapshot = frame
            self.snapshot_taken.set()
        elif len(self._kept) > 10:
            del self._kept[min(self._kept)]


def _stamp_ns(message: Any) -> int:
    return message.header.stamp.sec * 10**9 + message.header.stamp.nanosec


def _serve(node: Node) -> None:
    settings = declare_settings(node, ProbeSettings())
    probe = Probe(node, settings)
    with spinning(node):
        probe.camera_seen.wait()
        print("camera seen", flush=True)
        probe.output_seen.wait()
        time.sleep(_WARM_UP_S)
        print("measuring", flush=True)
        start_ns = time.time_ns()
        time.sleep(settings.duration_s)
        stop_ns = time.time_ns()
        time.sleep(_STRAGGLERS_S)
        print("measured", flush=True)
        probe.start_snapshot()
        if not probe.snapshot_taken.wait(_SNAPSHOT_TIMEOUT_S):
            raise ValueError("no frame arrived as input, image and cloud alike")

    sent_ns = [stamp for stamp in probe.sent_ns if start_ns <= stamp < stop_ns]
    outputs = probe.arrivals_ns.values()
    cloud = probe.snapshot["points"]
    np.savez(
        settings.output,
        sent=len(sent_ns),
        latencies_ns=[
            max(each[t] for each in outputs) - t for t in sent_ns if all(t in each for each in outputs)
        ],
        first_output_ns=min(min(each.values()) for each in outputs),
        input=decode_image(probe.snapshot["input"]),
        output=decode_image(probe.snapshot["image"]),
        points=np.frombuffer(cloud.data, np.float32).reshape(
            cloud.height, cloud.width, cloud.point_step // 4
        ),
    )
    print("saved", flush=True)


def main() -> int:
    return run_node("depthsr_probe", _serve)


if __name__ == "__main__":
    sys.exit(main())
