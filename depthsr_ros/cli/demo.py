"""`depthsr demo`: a simulated camera, the node and a subscriber, as real processes."""

from __future__ import annotations

import argparse
from pathlib import Path

import cv2

from depthsr_ros.base.atomic import atomic_output
from depthsr_ros.cli.options import add_settings, read_settings
from depthsr_ros.evaluation.animation import write_fusion_animation
from depthsr_ros.evaluation.figures import before_after
from depthsr_ros.files.ply import write_ply
from depthsr_ros.nodes.harness.live_benchmark import measure_live
from depthsr_ros.settings import Settings

_WIDTH, _HEIGHT = 320, 240


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--output",
        type=Path,
        default=Path("demo_output"),
        help="The folder for before_after.png, fusion.gif and cloud.ply, which are replaced. "
        "Default: demo_output.",
    )
    parser.add_argument("--seconds", type=float, default=5.0, help="How long to measure for. Default: 5.")
    add_settings(parser, Settings, without=("input", "cloud", "rgb"))


def run(arguments: argparse.Namespace) -> None:
    settings = read_settings(arguments, Settings().updated({"rgb.enabled": True}))
    if not 1 <= arguments.seconds <= 3600:
        raise ValueError(f"--seconds must be from 1 to 3600, not {arguments.seconds:g}")
    picture, animation, cloud = (
        arguments.output / name for name in ("before_after.png", "fusion.gif", "cloud.ply")
    )
    # Entered first, so that a folder that cannot be written is found before the wait.
    with (
        atomic_output(picture, overwrite=True) as new_picture,
        atomic_output(animation, overwrite=True) as new_animation,
        atomic_output(cloud, overwrite=True) as new_cloud,
    ):
        print("Starting a simulated ToF camera, the node and a subscriber.")
        print("The first run compiles the kernels, which takes up to a minute.", flush=True)
        seen = measure_live(settings, width=_WIDTH, height=_HEIGHT, duration_s=arguments.seconds)
        new_picture.write_bytes(
            cv2.imencode(".png", before_after(seen.input_depth, seen.output_depth))[1].data
        )
        write_ply(new_cloud, seen.points)
        write_fusion_animation(new_animation, settings)
    height, width = seen.output_depth.shape
    print(f"Size     {_WIDTH}x{_HEIGHT} in, {width}x{height} out")
    print(f"Rate     {seen.rate_hz:.1f} Hz: {seen.delivered} of {seen.sent} frames came as image and cloud")
    print(f"Latency  p50 {seen.latency_p50_ms:.1f} ms, p99 {seen.latency_p99_ms:.1f} ms, end to end")
    print(f"Picture  {picture}")
    print(f"Film     {animation}: a simulated stereo camera, raw beside fused")
    print(f"Cloud    {cloud}")
