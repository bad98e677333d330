"""The sections of `depthsr bench` that run the node, between a camera and a subscriber, on 640×480 frames."""

from __future__ import annotations

import importlib.util
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from depthsr_ros.benchmark.bench import Bench
from depthsr_ros.benchmark.commands import FLAT_MEMORY, write_folder
from depthsr_ros.benchmark.frames import forth_and_back
from depthsr_ros.benchmark.timing import Target, measured
from depthsr_ros.evaluation.tables import Table
from depthsr_ros.nodes.harness.live_benchmark import LiveMeasurement, measure_live
from depthsr_ros.settings import Settings
from depthsr_ros.stream import Stream

RATE_HZ = 30
SOAK_FRAMES = 10_000
DELIVERED_PERCENT = Target("≥", 99)
MEMORY_MB = Target("≤", 400)
# Name, changes to the settings, whether the camera has our DDS profile, and the bound on p99 in ms.
CASES: tuple[tuple[str, dict[str, Any], bool, Target | None], ...] = (
    ("×2, full cloud, camera with default DDS", {}, False, Target("≤", 33)),
    ("×2, full cloud, camera with our profile", {}, True, Target("≤", 20)),
    ("×4, cloud at stride 2", {"scale": 4, "cloud.stride": 2}, True, None),
)


def live(bench: Bench) -> Iterator[Table]:
    if not importlib.util.find_spec("rclpy"):
        yield Table("The node", [{"work": "not run: it needs ROS 2"}])
        return
    rows = []
    for work, changes, camera_profile, p99 in CASES:
        run = _measure(bench, changes, camera_profile=camera_profile, duration_s=10 * bench.seconds, idle_s=1)
        rows += [
            measured(work, f"% of {run.sent} frames delivered", 100 * run.delivered_share, DELIVERED_PERCENT),
            measured(work, "Hz", run.rate_hz),
            measured(work, "latency p50, ms", run.latency_p50_ms),
            measured(work, "latency p99, ms", run.latency_p99_ms, p99),
            measured(work, "% of a core", 100 * run.busy_cpu_share),
            measured(work, "% of a core when idle", 100 * run.idle_cpu_share),
            measured(work, "memory, MB", run.memory_mb, None if changes else MEMORY_MB),
            measured(work, "start to subscribed, s", run.ready_s),
            measured(work, "start to first frame, s", run.first_frame_s, Target("≤", 3)),
        ]
    yield Table(f"The node, 640×480 at {RATE_HZ} Hz", rows)


def cold_start(bench: Bench) -> Iterator[Table]:
    run = _measure(bench, {}, cached_kernels=False, duration_s=1)
    row = measured("×2, no kernels cached", "start to first frame, s", run.first_frame_s, Target("≤", 30))
    yield Table("The node's first start", [row])


def soak(bench: Bench) -> Iterator[Table]:
    run = _measure(bench, {}, duration_s=SOAK_FRAMES / RATE_HZ)
    work, growth = f"×2, {run.sent:,} frames", run.memory_mb / (run.memory_mb - run.memory_growth_mb)
    rows = [
        measured(work, "% of frames delivered", 100 * run.delivered_share, DELIVERED_PERCENT),
        measured(work, "memory at the end, MB", run.memory_mb, MEMORY_MB),
        measured(work, "memory, over that at the start", growth, FLAT_MEMORY),
    ]
    yield Table("The node's long run", rows)


def _measure(bench: Bench, changes: dict[str, Any], **options: Any) -> LiveMeasurement:
    settings = Settings().updated({**bench.chosen, "scale": 2, **changes})
    Stream(settings)  # Fills the kernel cache that the node reads.
    with tempfile.TemporaryDirectory(prefix="depthsr-bench-") as scratch:
        folder = Path(scratch, "frames")
        write_folder(folder, forth_and_back(bench.clip.resized(640, 480).frames))
        return measure_live(settings, source=folder, rate_hz=RATE_HZ, **options)
