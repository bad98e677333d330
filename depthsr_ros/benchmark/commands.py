"""Benchmarks of the `depthsr` command, as a child process. Its start-up is in every time."""

from __future__ import annotations

import itertools
import math
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np

from depthsr_ros.benchmark.bench import Bench
from depthsr_ros.benchmark.frames import RATE_HZ, forth_and_back
from depthsr_ros.benchmark.timing import Target, measured
from depthsr_ros.evaluation.tables import Row, Table
from depthsr_ros.files.depth_files import write_depth

# "Flat" leaves room for the allocator's and the bag writer's own variation.
FLAT_MEMORY = Target("≤", 1.1)
TEN_TIMES = Target("≤", 12)

_DEPTHSR = "import sys; from depthsr_ros.cli.main import main; sys.exit(main())"
# Linux starts a child's peak memory at its parent's, so a small process stands between it and this one.
_PEAK_KIB = (
    "import resource, subprocess, sys; status = subprocess.call(sys.argv[1:], stdout=subprocess.DEVNULL); "
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss); sys.exit(status)"
)


class Cost(NamedTuple):
    seconds: float
    peak_mb: float


def run_depthsr(*arguments: Any, **variables: str) -> Cost:
    command = [sys.executable, "-c", _PEAK_KIB, sys.executable, "-c", _DEPTHSR, *map(str, arguments)]
    start = time.perf_counter()
    child = subprocess.run(
        command, capture_output=True, text=True, check=False, env={**os.environ, **variables}
    )
    if child.returncode:
        last_line = child.stderr.strip().rpartition("\n")[2]
        raise ChildProcessError(f"depthsr {arguments[0]} ended with status {child.returncode}: {last_line}")
    return Cost(time.perf_counter() - start, int(child.stdout) * 1.024e-3)


def commands(bench: Bench) -> Iterator[Table]:
    options = ["--intrinsics", *bench.clip.intrinsics, *bench.options()]

    def cost(write: Any, name: str, count: int) -> Cost:
        with tempfile.TemporaryDirectory(prefix="depthsr-bench-") as scratch:
            write(
                Path(scratch, name),
                itertools.islice(itertools.cycle(forth_and_back(bench.clip.frames)), count),
            )
            return run_depthsr("upscale", Path(scratch, name), Path(scratch, "out"), "--scale", 2, *options)

    few = min(math.ceil(RATE_HZ * bench.seconds), 60)  # Capped, since the output fills a disk quickly.
    cost(write_folder, "warm-up", 1)  # Compiles the kernels, if they are not cached.
    rows = []
    for kind, write, speed in (("folder", write_folder, None), ("bag", write_bag, Target("≥", 2 * RATE_HZ))):
        short, long = cost(write, kind, few), cost(write, kind, 10 * few)
        work = f"a {kind} of {10 * few} frames, {bench.clip.size} ×2"
        rows += [
            measured(work, "frames a second", 10 * few / long.seconds, speed),
            measured(work, "peak MB", long.peak_mb),
            _growth(work, short, long),
            measured(work, "memory, over that for a tenth", long.peak_mb / short.peak_mb, FLAT_MEMORY),
        ]
    yield Table("depthsr upscale", rows)


def training(bench: Bench) -> Iterator[Table]:
    def cost(count: int) -> Cost:
        with tempfile.TemporaryDirectory(prefix="depthsr-bench-") as scratch:
            return run_depthsr("train", Path(scratch, "x4.npz"), "--scale", 4, "--patches", count)

    patches = bench.training_patches
    # The long run goes first, so that compiling cannot flatter the ratio.
    long, short = cost(patches), cost(patches // 10)
    work = f"×4 on {patches:,} patches"
    rows = [
        measured(work, "seconds", long.seconds, Target("≤", 300)),
        measured(work, "peak MB", long.peak_mb, Target("≤", 4000)),
        _growth(work, short, long),
    ]
    yield Table("depthsr train", rows)


def write_folder(path: Path, frames: Iterable[np.ndarray]) -> None:
    path.mkdir()
    for number, frame in enumerate(frames):
        write_depth(path / f"{number}.png", frame)


def write_pictures(path: Path, pictures: Iterable[np.ndarray]) -> None:
    path.mkdir()
    for number, picture in enumerate(pictures):
        cv2.imwrite(str(path / f"{number}.png"), picture)


def write_bag(path: Path, frames: Iterable[np.ndarray]) -> None:
    # An extra, which the other sections do without.
    from rosbags.rosbag2 import Writer
    from rosbags.typesys import Stores, get_typestore

    from depthsr_ros.messages.drafts import IMAGE

    store = get_typestore(Stores.ROS2_JAZZY)
    types: Any = store.types
    with Writer(path, version=8) as writer:
        topic = writer.add_connection("/camera/depth/image_rect_raw", IMAGE, typestore=store)
        for number, frame in enumerate(frames):
            time_ns, (height, width) = 10**9 * number // RATE_HZ, frame.shape
            stamp = types["builtin_interfaces/msg/Time"](*divmod(time_ns, 10**9))
            header = types["std_msgs/msg/Header"](stamp, "camera")
            image = types[IMAGE](header, height, width, "16UC1", 0, 2 * width, frame.view(np.uint8).ravel())
            writer.write(topic, time_ns, store.serialize_cdr(image, IMAGE))


def _growth(work: str, short: Cost, long: Cost) -> Row:
    return measured(work, "time, over that for a tenth", long.seconds / short.seconds, TEN_TIMES)
