"""`Stream` beside librealsense, at each vector width that this processor can run."""

from __future__ import annotations

import json
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from llvmlite import binding

from depthsr_ros.benchmark.bench import SCALES, VGA, Bench
from depthsr_ros.benchmark.commands import run_depthsr, write_folder
from depthsr_ros.benchmark.peers import realsense_filters
from depthsr_ros.benchmark.timing import Target, faster_than, median_ms
from depthsr_ros.evaluation.tables import Row, Table

_TITLE = "Beside librealsense"


class Width(NamedTuple):
    name: str
    feature: str
    """What the processor needs to run it."""
    cpu_name: str
    """For NUMBA_CPU_NAME."""
    targets: dict[int, float]
    """Times faster than the peer on 640×480 frames, by scale."""


_HAS_LEVELS = binding.llvm_version_info >= (12,)  # numba 0.55's LLVM knows only processors by name.
WIDTHS = (
    Width("AVX-512", "avx512bw", "x86-64-v4" if _HAS_LEVELS else "skylake-avx512", {}),
    Width("AVX2", "avx2", "x86-64-v3" if _HAS_LEVELS else "haswell", {1: 3, 2: 2, 4: 1.5}),
    Width("128 bits", "sse4.2", "x86-64-v2" if _HAS_LEVELS else "nehalem", {1: 2, 2: 1.25}),
)


def width_in_force() -> Width:
    """What this process compiles for."""
    cpu_name = os.environ.get("NUMBA_CPU_NAME") or binding.get_host_cpu_name()
    return next((width for width in WIDTHS if width.cpu_name == cpu_name), Width(cpu_name, "", cpu_name, {}))


def widths(bench: Bench) -> Iterator[Table]:
    """`peers` in a process for each width, since numba settles on one as it loads."""
    features = binding.get_host_cpu_features()
    runnable = [width for width in WIDTHS if features.get(width.feature)]
    if not runnable:  # ARM, which has the one width.
        yield from peers(bench)
        return
    rows: list[Row] = []
    with tempfile.TemporaryDirectory(prefix="depthsr-bench-") as scratch:
        folder, result = Path(scratch, "frames"), Path(scratch, "rows.json")
        write_folder(folder, bench.clip.frames)
        command = ["bench", folder, "--section", "peers", "--seconds", bench.seconds, *bench.options()]
        command += ["--intrinsics", *bench.clip.intrinsics, "--json", result, "--overwrite"]
        for width in runnable:
            run_depthsr(*command, NUMBA_CPU_NAME=width.cpu_name, NUMBA_CPU_FEATURES="")
            rows += json.loads(result.read_text(encoding="utf-8"))["tables"][_TITLE]
    yield Table(f"{_TITLE}, by vector width", rows)


def peers(bench: Bench) -> Iterator[Table]:
    width = width_in_force()
    is_judged = bench.clip.frames[0].shape[::-1] == VGA
    targets = {scale: Target("≥", ratio) for scale, ratio in width.targets.items() if is_judged}
    jobs = {scale: bench.job(scale=scale) for scale in SCALES}
    try:
        with realsense_filters(bench.clip) as peer:
            rows = [faster_than(peer, job, bench.seconds, targets.get(scale)) for scale, job in jobs.items()]
    except ImportError:
        absent = "none: librealsense needs pyrealsense2 and libusb"
        times_ms = median_ms(list(jobs.values()), bench.seconds)
        rows = [
            {"work": job.name, "time_ms": time_ms, "peer": absent}
            for job, time_ms in zip(jobs.values(), times_ms, strict=True)
        ]
    yield Table(_TITLE, [{"vectors": width.name, **row} for row in rows])
