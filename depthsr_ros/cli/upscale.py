"""`depthsr upscale IN OUT`."""

from __future__ import annotations

import argparse
from pathlib import Path

from threadpoolctl import threadpool_limits

from depthsr_ros.bags.paths import is_bag
from depthsr_ros.cli.options import add_intrinsics, add_settings, read_settings
from depthsr_ros.conversion.job import Job, Tally
from depthsr_ros.conversion.parameters import settings_from_files
from depthsr_ros.files.presets import PRESETS, preset_path
from depthsr_ros.recordings.recording import FIND_COLOUR
from depthsr_ros.settings import Settings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("source", metavar="IN", type=Path, help="A rosbag2, a ROS 1 .bag, an image or a folder of images.")
    add("target", metavar="OUT", type=Path, help="Where to write the result, which is of the same kind.")
    add("--points", action="store_true", help="Add clouds: a topic in a bag, otherwise PLY files.")
    add("--mask", action="store_true", help="Add masks: 255 measured, 128 guessed, 0 no depth.")
    add("--compressed", action="store_true", help="Write a bag's new depth as compressedDepth.")
    add("--overwrite", action="store_true", help="Replace OUT, once the new one is complete.")
    add("--topic", default="", help="The bag's depth topic, if it has several.")
    add("--info-topic", default="", help="The bag's camera_info topic, if it is not beside the depth topic.")
    add(
        "--rgb",
        default="",
        metavar="SOURCE",
        help="Colour of the depth's view: a topic, folder or file, or auto for what lies beside the depth.",
    )
    add_intrinsics(parser, "The input's pinhole calibration in pixels, used instead of camera_info.")
    add(
        "--preset",
        choices=PRESETS,
        help="Start from one of the node's presets; files and options win over it.",
    )
    add(
        "--params-file",
        action="append",
        default=[],
        type=Path,
        metavar="FILE",
        help="A ROS parameter file for the node. Later files win, and options win over files.",
    )
    add(
        "--node",
        default="depthsr",
        help="The node's name in parameter files and in the new topics' names. Default: depthsr.",
    )
    add_settings(parser, Settings)


def run(arguments: argparse.Namespace) -> None:
    preset = [preset_path(arguments.preset)] if arguments.preset else []
    # Images may be unrelated, so they are fused only on request.
    defaults = Settings().updated({} if is_bag(arguments.source) else {"fusion.frames": 1})
    from_files = settings_from_files(preset + arguments.params_file, arguments.node, defaults)
    settings = read_settings(arguments, from_files)
    rgb = arguments.rgb or (FIND_COLOUR if settings.rgb.enabled else "")
    job = Job(
        arguments.source,
        arguments.target,
        settings.updated({"rgb.enabled": bool(rgb)}),
        rgb=rgb,
        points=arguments.points,
        mask=arguments.mask,
        compressed=arguments.compressed,
        overwrite=arguments.overwrite,
        intrinsics=arguments.intrinsics and tuple(arguments.intrinsics),
        topic=arguments.topic,
        info_topic=arguments.info_topic,
        node=arguments.node,
    )
    with threadpool_limits(job.settings.threads):
        tally = _convert(job)
    _print_summary(job, tally)


def _convert(job: Job) -> Tally:
    if not job.source.exists():
        raise ValueError(f"{job.source} does not exist")
    # Imported here, because bags and images each need libraries that the other does without.
    if is_bag(job.source):
        from depthsr_ros.conversion.bags import convert_bag

        return convert_bag(job)
    from depthsr_ros.conversion.files import convert_files

    return convert_files(job)


def _print_summary(job: Job, tally: Tally) -> None:
    for sentence in tally.passed_over:
        print(sentence)
    for cause, count in tally.skipped.items():
        print(f"Skipped {count} ({cause}), first: {tally.examples[cause]}")
    for cause, count in tally.uncoloured.items():
        print(f"Left the colour out of {_counted(count, 'frame')} ({cause})")
    clouds = f", {_counted(tally.clouds, 'cloud')}" if job.points else ""
    print(
        f"{job.target}: {_counted(tally.written, 'frame')} written, {tally.skipped.total()} skipped{clouds}"
    )


def _counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"
