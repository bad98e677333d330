"""`depthsr bench`."""

from __future__ import annotations

import argparse
import os
import platform
import sys
from collections.abc import Iterator
from pathlib import Path

import cv2
import numba
import numpy as np

from depthsr_ros.benchmark import commands, library, widths
from depthsr_ros.benchmark.bench import Bench
from depthsr_ros.benchmark.frames import Clip, read_clip, simulated_clip
from depthsr_ros.cli import bench_live
from depthsr_ros.cli.options import add_intrinsics, read_settings
from depthsr_ros.cli.report import add_report_arguments, given_settings, report
from depthsr_ros.evaluation.tables import Table
from depthsr_ros.recordings.opening import open_recording
from depthsr_ros.settings import Settings
from depthsr_ros.training.settings import LearningSettings

USUAL_SECTIONS = {
    "widths": widths.widths,
    "stages": library.stages,
    "sizes": library.sizes,
    "cases": library.cases,
    "colour": library.colour,
    "clouds": library.clouds,
    "compressed": library.compressed,
    "commands": commands.commands,
    "live": bench_live.live,
}
OTHER_SECTIONS = {
    "peers": widths.peers,
    "cold-start": bench_live.cold_start,
    "soak": bench_live.soak,
    "training": commands.training,
}
SECTIONS = {**USUAL_SECTIONS, **OTHER_SECTIONS}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("frames", nargs="?", type=Path, help="A bag, a depth file or a folder. Default: a simulated camera.")
    add("--topic", default="", help="The bag's depth topic, if it has several.")
    add_intrinsics(parser, "The frames' pinhole calibration in pixels. Default: a Kinect's field of view.")
    add(
        "--section",
        choices=SECTIONS,
        action="append",
        help=f"Run only this one; may be repeated. Default: all but {', '.join(OTHER_SECTIONS)}.",
    )
    add(
        "--seconds",
        type=float,
        default=1.0,
        metavar="N",
        help="Time each row for this long, and the node for ten times as long. Default: 1.",
    )
    add(
        "--patches",
        type=int,
        default=LearningSettings().patches,
        metavar="N",
        help="To train on. Default: %(default)s, as for the shipped dictionaries.",
    )
    add("--soak-frames", type=int, default=100_000, metavar="N", help="For the soak. Default: %(default)s.")
    add(
        "--soak-size",
        nargs=2,
        type=int,
        default=(128, 96),
        metavar=("WIDTH", "HEIGHT"),
        help="Of the soak's frames. Default: 128 96.",
    )
    add_report_arguments(parser, without=("scale", "dictionary"))


def run(arguments: argparse.Namespace) -> None:
    settings = read_settings(arguments, Settings())
    if not 0 < arguments.seconds <= 60:
        raise ValueError(f"--seconds must be above 0 and at most 60, not {arguments.seconds:g}")
    if arguments.soak_frames < 100 or not all(16 <= side <= 2048 for side in arguments.soak_size):
        raise ValueError("the soak takes 100 frames or more, of 16 to 2048 pixels a side")
    clip = _recorded_clip(arguments, settings) if arguments.frames else simulated_clip()
    chosen = given_settings(settings, arguments)
    chosen.pop("input.unit_m", None)  # The frames are millimetres by now.
    bench = Bench(
        clip, chosen, arguments.seconds, arguments.patches, arguments.soak_frames, arguments.soak_size
    )

    def tables() -> Iterator[Table]:
        yield Table("Conditions", [_conditions(clip, settings.threads)])
        for name in dict.fromkeys(arguments.section or USUAL_SECTIONS):
            yield from SECTIONS[name](bench)

    report(tables(), arguments, settings.threads, settings=chosen)


def _recorded_clip(arguments: argparse.Namespace, settings: Settings) -> Clip:
    with open_recording(arguments.frames, topic=arguments.topic, unit_m=settings.input.unit_m) as recording:
        clip = read_clip(recording, arguments.intrinsics)
    for sentence in recording.passed_over:
        print(sentence, file=sys.stderr)
    return clip


def _conditions(clip: Clip, threads: int) -> dict[str, object]:
    cpu_info = Path("/proc/cpuinfo")
    lines = cpu_info.read_text(encoding="utf-8").splitlines() if cpu_info.exists() else []
    models = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    return {
        "processor": next(models, platform.machine()),
        "vectors": widths.width_in_force().name,
        "cores": os.cpu_count(),
        "threads": threads,
        "frames": f"{len(clip.frames)} of {clip.size}",
        "holes_percent": 100 * float(np.mean([np.mean(frame == 0) for frame in clip.frames])),
        "versions": f"Python {platform.python_version()}, NumPy {np.__version__}, "
        f"numba {numba.__version__}, OpenCV {cv2.__version__}",
    }
