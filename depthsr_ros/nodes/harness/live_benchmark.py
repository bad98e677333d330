"""A camera, the node and a subscriber as three processes, measured from outside."""

from __future__ import annotations

import contextlib
import importlib.util
import math
import os
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from depthsr_ros.nodes.harness.processes import (
    START_TIMEOUT_S,
    NodeProcess,
    node_command,
    private_domain,
    start_process,
)
from depthsr_ros.nodes.transport import PROFILE_VARIABLES, TRANSPORTS_VARIABLE
from depthsr_ros.settings import Settings


@dataclass(frozen=True)
class LiveMeasurement:
    sent: int
    delivered: int
    """Frames of which the cloud reached the subscriber, and the image if it takes that."""
    rate_hz: float
    latency_p50_ms: float
    """From just before the camera publishes until the subscriber holds them; NaN if none came."""
    latency_p99_ms: float
    ready_s: float
    """From starting the node's process until it has subscribed."""
    first_frame_s: float
    """Likewise, until the subscriber has its first output. Discovery adds up to 3 s, by chance."""
    memory_mb: float
    """The node's resident memory at the end, besides shared-memory segments."""
    memory_growth_mb: float
    busy_cpu_share: float
    """Of one core, while measuring."""
    idle_cpu_share: float
    """Of one core, once camera and subscriber have gone; NaN if not measured."""
    input_depth: np.ndarray = field(repr=False)
    """One frame as the subscriber saw it, like `output_depth` and `points`."""
    output_depth: np.ndarray = field(repr=False)
    points: np.ndarray = field(repr=False)

    @property
    def delivered_share(self) -> float:
        return self.delivered / self.sent if self.sent else 0.0


def measure_live(
    settings: Settings | None = None,
    *,
    source: str | os.PathLike[str] = "",
    intrinsics: Sequence[float] = (),
    width: int = 640,
    height: int = 480,
    rate_hz: float = 30.0,
    duration_s: float = 10.0,
    camera_profile: bool = True,
    idle_s: float = 0.0,
    cached_kernels: bool = True,
    computes: bool = True,
    takes_image: bool = True,
    takes_compressed: bool = False,
) -> LiveMeasurement:
    """Run the node with `settings` on 16UC1 frames for `duration_s`, then let it idle for `idle_s`.

    The frames are the files in `source`, with `intrinsics`, or else simulated at `width` × `height`. With
    `rgb.enabled` in the settings, they come with their colour.
    The camera has this package's Fast DDS profile or, without `camera_profile`, the defaults. The
    subscriber is reliable, with default DDS settings and a tuned allocator. Without `cached_kernels`
    the node compiles afresh, and without `computes` a node that only publishes stands in for it. The
    subscriber takes the cloud, and what `takes_image` and `takes_compressed` say.

    Raises OSError if a process fails, and ValueError without rclpy.
    """
    if importlib.util.find_spec("rclpy") is None:
        raise ValueError("this needs ROS 2: source it, or run `make setup` to install rclpy")
    settings = settings or Settings()
    if source and not intrinsics:
        raise ValueError("frames from files need intrinsics, or there is no cloud to measure")
    lens = dict(zip(("fx", "fy", "cx", "cy"), intrinsics, strict=False))
    frames = {"source": source, **lens} if source else {"width": width, "height": height}
    max_frames = math.ceil(rate_hz * (duration_s + 2 * START_TIMEOUT_S))  # Even if nobody stops it.
    replay: dict[str, Any] = {**frames, "encoding": "16UC1", "rate_hz": rate_hz, "max_frames": max_frames}
    replay["rgb"] = "auto" if settings.rgb.enabled else ""
    takes = {"image": takes_image, "compressed": takes_compressed, "duration_s": duration_s}

    with contextlib.ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        inherited = stack.enter_context(private_domain()).items()
        ours = {k: v for k, v in inherited if k not in (*PROFILE_VARIABLES, TRANSPORTS_VARIABLE)}
        stock = {**ours, TRANSPORTS_VARIABLE: "DEFAULT"}

        def start(module: str, parameters: dict[str, Any], environment: dict[str, str]) -> NodeProcess:
            return start_process(stack, node_command(module, parameters), environment)

        camera = start("replay_node", replay, ours if camera_profile else stock)
        probe = start("harness.probe_node", {"output": scratch / "seen.npz", **takes}, stock)
        probe.wait_for("camera seen", camera)

        cache = {} if cached_kernels else {"NUMBA_CACHE_DIR": str(scratch / "kernels")}
        started_ns = time.time_ns()
        node = start(
            "upscaler_node" if computes else "harness.null_node", settings.values(), {**ours, **cache}
        )
        node.wait_for("Upscaling")
        ready_s = (time.time_ns() - started_ns) / 1e9
        probe.wait_for("measuring", camera, node)
        first_memory_mb, busy = node.memory_mb(), _CpuMeter(node)
        probe.wait_for("measured", camera, node, timeout_s=duration_s + START_TIMEOUT_S)
        memory_mb, busy_cpu_share = node.memory_mb(), busy.share()
        probe.wait_for("saved", camera, node)
        camera.stop()
        probe.stop()
        idle = _CpuMeter(node)
        time.sleep(idle_s)
        idle_cpu_share = idle.share() if idle_s else math.nan

        with np.load(scratch / "seen.npz") as seen:
            latencies_ms = seen["latencies_ns"] / 1e6
            p50, p99 = np.percentile(latencies_ms, (50, 99)) if latencies_ms.size else (math.nan, math.nan)
            return LiveMeasurement(
                sent=int(seen["sent"]),
                delivered=latencies_ms.size,
                rate_hz=latencies_ms.size / duration_s,
                latency_p50_ms=float(p50),
                latency_p99_ms=float(p99),
                ready_s=ready_s,
                first_frame_s=(int(seen["first_output_ns"]) - started_ns) / 1e9,
                memory_mb=memory_mb,
                memory_growth_mb=memory_mb - first_memory_mb,
                busy_cpu_share=busy_cpu_share,
                idle_cpu_share=idle_cpu_share,
                input_depth=seen["input"],
                output_depth=seen["output"],
                points=seen["points"],
            )


class _CpuMeter:
    def __init__(self, child: NodeProcess) -> None:
        self._child, self._cpu_s, self._wall_s = child, child.cpu_time_s(), time.monotonic()

    def share(self) -> float:
        return (self._child.cpu_time_s() - self._cpu_s) / (time.monotonic() - self._wall_s)
