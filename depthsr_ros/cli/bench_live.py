"""The sections of `depthsr bench` that run the node, between a camera and a subscriber."""

from __future__ import annotations

import importlib.util
import tempfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from depthsr_ros.benchmark.bench import VGA, Bench
from depthsr_ros.benchmark.commands import FLAT_MEMORY, write_folder, write_pictures
from depthsr_ros.benchmark.frames import RATE_HZ, forth_and_back, painted
from depthsr_ros.benchmark.timing import Target, measured
from depthsr_ros.evaluation.tables import Row, Table
from depthsr_ros.files.parameter_file import read_parameters
from depthsr_ros.files.presets import preset_path
from depthsr_ros.nodes.harness.live_benchmark import LiveMeasurement, measure_live
from depthsr_ros.nodes.harness.soak import run_soak
from depthsr_ros.stream import Stream

DELIVERED_PERCENT = Target("≥", 99)
MEMORY_MB = Target("≤", 400)
_LIVE_FRAMES = 16  # The camera keeps them all in memory.
_HD = (1280, 720)


@dataclass(frozen=True)
class Case:
    name: str
    size: tuple[int, int] = VGA
    changes: Mapping[str, Any] = field(default_factory=dict)
    options: Mapping[str, Any] = field(default_factory=dict)
    """For `measure_live`."""


_STOCK_CAMERA = {"camera_profile": False}
USUAL = Case("×2, camera with default DDS", options={**_STOCK_CAMERA, "idle_s": 1})
NOTHING = Case("×2, the same with nothing computed", options={**_STOCK_CAMERA, "computes": False})
NAV2 = Case(
    "nav2 preset, cloud only, camera with default DDS",
    (848, 480),
    read_parameters(preset_path("nav2")),
    {**_STOCK_CAMERA, "takes_image": False},
)
OTHER_CASES = (
    Case("×2"),
    Case("×2, with colour", changes={"rgb.enabled": True}),
    Case("×2, with both compressed outputs too", options={"takes_compressed": True}),
    Case("×1", _HD, {"scale": 1}),
    Case("×2, cloud at stride 2", _HD, {"cloud.stride": 2}),
)


def live(bench: Bench) -> Iterator[Table]:
    if not importlib.util.find_spec("rclpy"):
        yield Table("The node", [{"work": "not run: it needs ROS 2"}])
        return
    cases = (USUAL, NOTHING, NAV2, *OTHER_CASES)
    runs = [_measure(bench, case, duration_s=10 * bench.seconds) for case in cases]
    yield Table(f"The node at {RATE_HZ} Hz", [_row(case, run) for case, run in zip(cases, runs, strict=True)])

    usual, nothing, nav2, *others = runs
    slower = usual.latency_p99_ms / nothing.latency_p99_ms
    rows = [
        measured(_name(USUAL), "latency p99, over that with nothing computed", slower, Target("≤", 1.2)),
        measured(_name(USUAL), "memory, MB", usual.memory_mb, MEMORY_MB),
        measured(_name(USUAL), "% of a core when idle", 100 * usual.idle_cpu_share),
        measured(_name(USUAL), "start to subscribed, s", usual.ready_s),
        measured(_name(USUAL), "start to first frame, s", usual.first_frame_s, Target("≤", 3)),
        measured(_name(NAV2), "% of a core", 100 * nav2.busy_cpu_share, Target("≤", 20)),
        *(
            measured(_name(case), "% of frames delivered", 100 * run.delivered_share, DELIVERED_PERCENT)
            for case, run in zip((USUAL, *OTHER_CASES), (usual, *others), strict=True)
        ),
    ]
    yield Table("The node's targets", rows)


def cold_start(bench: Bench) -> Iterator[Table]:
    run = _measure(bench, Case(""), cached_kernels=False, duration_s=1)
    row = measured("×2, no kernels cached", "start to first frame, s", run.first_frame_s, Target("≤", 30))
    yield Table("The node's first start", [row])


def soak(bench: Bench) -> Iterator[Table]:
    clip = bench.clip.resized(*bench.soak_size)
    depths, pictures = forth_and_back(clip.frames), forth_and_back(list(map(painted, clip.frames)))
    run = run_soak(bench.settings({"scale": 2}), depths, pictures, clip.intrinsics, bench.soak_frames)
    work, first_mb, most_mb = f"{clip.size} ×2, with colour", run.memory_mb[0], max(run.memory_mb)
    rows = [
        measured(work, "frames sent", run.sent),
        measured(work, "frames with a fault", run.faults),
        measured(work, "frames that cannot be read", run.unreadable),
        measured(work, "frames that the node dropped", run.dropped),
        measured(work, "clouds delivered", run.delivered),
        measured(work, "frames unaccounted for", run.unaccounted, Target("≤", 0)),
        measured(work, "times that fusion started afresh", run.fusion_resets),
        measured(work, "frames a second", run.sent / run.seconds),
        measured(work, "memory after a tenth, MB", first_mb),
        measured(work, "memory at the end, MB", run.memory_mb[-1], MEMORY_MB),
        measured(work, "most memory, over that after a tenth", most_mb / first_mb, FLAT_MEMORY),
    ]
    yield Table("The node's long run", rows)


def _name(case: Case) -> str:
    return f"{case.size[0]}×{case.size[1]}, {case.name}"


def _row(case: Case, run: LiveMeasurement) -> Row:
    return {
        "work": _name(case),
        "rate_hz": run.rate_hz,
        "latency_p50_ms": run.latency_p50_ms,
        "latency_p99_ms": run.latency_p99_ms,
        "core_percent": 100 * run.busy_cpu_share,
        "memory_mb": run.memory_mb,
    }


def _measure(bench: Bench, case: Case, **options: Any) -> LiveMeasurement:
    settings = bench.settings({"scale": 2, **case.changes})
    Stream(settings)  # Fills the kernel cache that the node reads.
    clip = bench.clip.first(_LIVE_FRAMES).resized(*case.size)
    with tempfile.TemporaryDirectory(prefix="depthsr-bench-") as scratch:
        write_folder(Path(scratch, "depth"), forth_and_back(clip.frames))
        if settings.rgb.enabled:
            write_pictures(Path(scratch, "rgb"), forth_and_back(list(map(painted, clip.frames))))
        options |= {"intrinsics": clip.intrinsics, "rate_hz": RATE_HZ, **case.options}
        return measure_live(settings, source=Path(scratch, "depth"), **options)
