"""Benchmarks of the library, within this process."""

from __future__ import annotations

import math
import struct
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from types import SimpleNamespace
from typing import Any

import cv2
import numpy as np

from depthsr_ros.base.depth import to_metres
from depthsr_ros.benchmark import frames as made
from depthsr_ros.benchmark.peers import opencv_chain, realsense_filters
from depthsr_ros.benchmark.timing import Job, Target, faster_than, measured, median_ms, relative_to
from depthsr_ros.evaluation.baselines import INPAINTERS
from depthsr_ros.evaluation.tables import Row, Table
from depthsr_ros.geometry.camera import Camera
from depthsr_ros.messages.image_message import decode_image
from depthsr_ros.settings import Settings
from depthsr_ros.stream import Stream
from depthsr_ros.upscaler import Upscaler

SCALES = (1, 2, 4)
SIZES = ((160, 120), (320, 240), (640, 480), (848, 480), (1280, 720), (1920, 1080))
# The speed targets hold for frames of this (height, width).
TARGET_SHAPE = (480, 640)
BARREL_DISTORTION = (-0.2, 0.05, 0.001, -0.001, 0.0)


@dataclass(frozen=True)
class Bench:
    frames: Sequence[np.ndarray]
    chosen: Mapping[str, Any]
    """Settings by dotted name, for every row that does not set them itself."""
    seconds: float
    """How long each row is timed for, at least."""
    training_patches: int

    def job(self, frames: Sequence[np.ndarray] = (), note: str = "", **changes: Any) -> Job:
        """The pipeline with `changes`, on `frames` or the bench's own."""
        frames = frames or self.frames
        upscale = Upscaler(**{**self.chosen, **changes})
        return Job(f"{size_of(frames[0])} ×{upscale.settings.scale}{note and ', '}{note}", upscale, frames)

    def fitted(self, width: int, height: int) -> list[np.ndarray]:
        """A few of the frames, from all through the sequence, at another size."""
        return [
            made.fitted(frame, width, height) for frame in self.frames[:: math.ceil(len(self.frames) / 4)]
        ]

    def faster_by(self, ratio: float) -> Target | None:
        return Target("≥", ratio) if self.frames[0].shape == TARGET_SHAPE else None


def size_of(frame: np.ndarray) -> str:
    return f"{frame.shape[1]}×{frame.shape[0]}"


def peers(bench: Bench) -> Iterator[Table]:
    def row(peer: Job, scale: int, ratio: float) -> Row:
        return faster_than(peer, bench.job(scale=scale), bench.seconds, bench.faster_by(ratio))

    rows = [row(opencv_chain(bench.frames, scale), scale, ratio) for scale, ratio in ((2, 6), (4, 3.5))]
    try:
        with realsense_filters(bench.frames) as filters:
            rows += [row(filters, scale, ratio) for scale, ratio in ((1, 3), (2, 1.5))]
    except ImportError as error:
        rows.append({"peer": f"librealsense was not run; it needs pyrealsense2 and libusb: {error}"})
    yield Table("Beside the peers", rows)


def stages(bench: Bench) -> Iterator[Table]:
    def column(scale: int) -> dict[str, float]:
        job, calls = bench.job(scale=scale), []
        upscale: Any = job.call

        def recorded(depth: np.ndarray) -> None:
            upscale(depth)
            calls.append(dict(upscale.stage_seconds))

        whole, floor = median_ms(
            [replace(job, call=recorded), _writing(upscale(job.inputs[0]).depth)], bench.seconds
        )
        names = dict.fromkeys(name for call in calls for name in call)
        times = {name: 1000 * float(np.median([call.get(name, 0) for call in calls[1:]])) for name in names}
        return {**times, "whole frame": whole, "writing the output once": floor}

    columns = {f"×{scale}_ms": column(scale) for scale in SCALES}
    names = dict.fromkeys(name for times in reversed(columns.values()) for name in times)
    rows = [{"stage": name, **{key: times.get(name, "") for key, times in columns.items()}} for name in names]
    yield Table(f"Stages at {size_of(bench.frames[0])}", rows)


def threads(bench: Bench) -> Iterator[Table]:
    rows = []
    for scale in SCALES:
        jobs = [bench.job(scale=scale, threads=count) for count in (1, 2)]
        one, two = median_ms(jobs, bench.seconds)
        rows.append(
            {"work": jobs[0].name, "one_thread_ms": one, "two_threads_ms": two, "speed-up": one / two}
        )
    yield Table("Threads", rows)


def sizes(bench: Bench) -> Iterator[Table]:
    rows = []
    for size in SIZES:
        frames = bench.fitted(*size)
        times = median_ms([bench.job(frames, scale=scale) for scale in SCALES], bench.seconds)
        rows.append(
            {"input": size_of(frames[0]), **{f"×{s}_ms": t for s, t in zip(SCALES, times, strict=True)}}
        )
    yield Table("Sizes", rows)


def cases(bench: Bench) -> Iterator[Table]:
    frames = bench.fitted(*TARGET_SHAPE[::-1])
    ordinary = bench.job(frames)
    others = [
        (bench.job([to_metres(frame) for frame in frames], "float32"), None),
        (bench.job(frames, scale=3), None),
        (bench.job(frames, "soft edges", edges="soft"), None),
        (bench.job(frames, "sparse", method="sparse"), None),
        (bench.job([made.hole_ridden(frame) for frame in frames], "30% more holes"), None),
        (bench.job([made.edges_everywhere(TARGET_SHAPE)], "edges everywhere"), Target("≤", 5)),
        (bench.job([np.tile(frame, (2, 5)) for frame in frames], "ten times the pixels"), Target("≤", 12)),
    ]
    rows = [relative_to(ordinary, job, bench.seconds, target) for job, target in others]
    yield Table("Harder frames and other settings", rows)


def sparse(bench: Bench) -> Iterator[Table]:
    from depthsr_ros.evaluation.literal import upscale_literally

    frames = bench.fitted(200, 200)[:1]
    job = bench.job(frames, "sparse", scale=4, method="sparse")
    dictionary = job.call.dictionary  # type: ignore[attr-defined]
    dense = INPAINTERS["Navier-Stokes"](to_metres(frames[0]))
    literal = Job(
        "the paper's algorithm in NumPy", lambda depth: upscale_literally(depth, dictionary), [dense]
    )
    yield Table("Sparse coding", [faster_than(literal, job, bench.seconds, Target("≥", 100))])
    rate_hz = 1000 / median_ms([job], bench.seconds)[0]
    yield Table("Sparse coding's rate", [measured(job.name, "Hz", rate_hz, Target("≥", 30))])


def clouds(bench: Bench) -> Iterator[Table]:
    height, width = bench.frames[0].shape
    pinhole = Camera.pinhole(width, height, 0.9 * width, 0.9 * width, width / 2, height / 2)
    distorted = replace(pinhole, distortion_model="plumb_bob", d=BARREL_DISTORTION)

    def row(scale: int, lens: str, camera: Camera) -> Row:
        settings = Settings().updated({**bench.chosen, "scale": scale, "input.rectification": "raw"})
        frame = Stream(settings, intrinsics=camera)(bench.frames[0])
        points = np.asarray(frame.cloud())
        job = Job(f"{points.size / 3e6:.2g} M points, {lens}", frame.cloud, [lambda shape, dtype: points])
        return relative_to(_writing(points), job, bench.seconds, Target("≤", 2))

    lenses = (("pinhole", pinhole), ("distorted", distorted))
    yield Table("Point clouds", [row(scale, *lens) for scale in (2, 4) for lens in lenses])


def decoding(bench: Bench) -> Iterator[Table]:
    def job(codec: str, payloads: Sequence[bytes]) -> Job:
        header, name = struct.pack("<iff", 0, 0, 0), f"16UC1; compressedDepth {codec}"
        messages = [SimpleNamespace(format=name, data=header + payload) for payload in payloads]
        return Job(f"{size_of(bench.frames[0])} {codec.upper()}", decode_image, messages)

    png = job("png", [cv2.imencode(".png", frame)[1].tobytes() for frame in bench.frames])
    rvl = job("rvl", [made.encode_rvl(frame) for frame in bench.frames])
    yield Table("Decoding compressedDepth", [faster_than(png, rvl, bench.seconds)])


def _writing(output: np.ndarray) -> Job:
    return Job("writing its bytes once", output.view(np.uint8).fill, [1])
