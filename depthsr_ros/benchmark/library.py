"""Benchmarks of the library, within this process."""

from __future__ import annotations

import struct
from collections.abc import Iterator, Sequence
from dataclasses import replace
from types import SimpleNamespace
from typing import Any

import cv2
import numpy as np

from depthsr_ros.base.depth import to_metres
from depthsr_ros.benchmark import frames as made
from depthsr_ros.benchmark.bench import SCALES, VGA, Bench, following
from depthsr_ros.benchmark.timing import Job, Target, faster_than, median_ms, relative_to
from depthsr_ros.evaluation.tables import Row, Table
from depthsr_ros.geometry.camera import Camera
from depthsr_ros.messages.compressed_depth import compressed_depth_draft
from depthsr_ros.messages.image_message import decode_image
from depthsr_ros.messages.preview import preview_draft
from depthsr_ros.stream import Frame, Stream

SIZES = ((160, 120), (320, 240), VGA, (848, 480), (1280, 720), (1920, 1080))
TEN_TIMES_VGA = (2024, 1518)
BARREL_DISTORTION = (-0.2, 0.05, 0.001, -0.001, 0.0)
# Enough for fusion to settle, and few enough that a pass over the largest frames stays short.
_FEW_FRAMES = 8


def stages(bench: Bench) -> Iterator[Table]:
    def column(scale: int) -> dict[str, float]:
        stream = Stream(bench.settings({"scale": scale}), intrinsics=bench.clip.intrinsics)
        calls = []

        def recorded(**shot: Any) -> Frame:
            frame = stream(**shot)
            calls.append(dict(stream.upscaler.stage_seconds))
            return frame

        job = following("", recorded, [{"depth": frame} for frame in bench.clip.frames])
        whole, floor = median_ms([job, _writing(job.call(job.inputs[0]).depth)], bench.seconds)
        names = dict.fromkeys(name for call in calls for name in call)
        times = {name: 1000 * float(np.median([call.get(name, 0) for call in calls[1:]])) for name in names}
        rest = whole - sum(times.values())
        return {**times, "the rest": rest, "whole frame": whole, "writing the output once": floor}

    columns = {f"×{scale}_ms": column(scale) for scale in SCALES}
    names = dict.fromkeys(name for times in reversed(columns.values()) for name in times)
    rows = [{"stage": name, **{key: times.get(name, "") for key, times in columns.items()}} for name in names]
    yield Table(f"Stages at {bench.clip.size}", rows)


def sizes(bench: Bench) -> Iterator[Table]:
    rows = []
    for size in SIZES:
        clip = bench.clip.first(_FEW_FRAMES).resized(*size)
        times = median_ms([bench.job(clip, scale=scale) for scale in SCALES], bench.seconds)
        rows.append({"input": clip.size, **{f"×{s}_ms": t for s, t in zip(SCALES, times, strict=True)}})
    yield Table("Sizes", rows)


def cases(bench: Bench) -> Iterator[Table]:
    clip = bench.clip.first(_FEW_FRAMES).resized(*VGA)
    ordinary = bench.job(clip)
    others = [
        (bench.job(clip, "without fusion", fusion={"frames": 1}), None),
        (bench.job(clip, "one thread", threads=1), None),
        (bench.job(replace(clip, frames=[to_metres(frame) for frame in clip.frames]), "float32"), None),
        (bench.job(clip, "sparse", method="sparse"), None),
        (bench.job(made.hole_ridden(clip), "30% more holes"), None),
        (bench.job(made.edges_everywhere(clip), "edges everywhere"), Target("≤", 4)),
        (bench.job(made.specks_everywhere(clip), "specks everywhere"), Target("≤", 4)),
        (bench.job(clip.resized(*TEN_TIMES_VGA), "ten times the pixels"), Target("≤", 12)),
    ]
    rows = [relative_to(ordinary, job, bench.seconds, target) for job, target in others]
    yield Table("Harder frames and other settings", rows)


def colour(bench: Bench) -> Iterator[Table]:
    clip = bench.clip.first(_FEW_FRAMES)

    def row(scale: int, zoom: int) -> Row:
        shots = [{"depth": frame, "rgb": made.painted(frame, zoom)} for frame in clip.frames]
        stream = Stream(bench.settings({"scale": scale}), intrinsics=clip.intrinsics)
        guided = following(f"{clip.size} ×{scale}, colour at ×{zoom}", stream, shots)
        target = Target("≤", 1.5) if scale == 2 else None
        times = relative_to(bench.job(clip, scale=scale), guided, bench.seconds, target)
        # Guidance that has stood down would cost next to nothing.
        return {**times, "guidance": str(guided.call(guided.inputs[0]).result.guidance)}

    yield Table("Colour guidance", [row(2, 1), row(2, 2), row(4, 4)])


def clouds(bench: Bench) -> Iterator[Table]:
    depth = bench.clip.frames[0]
    pinhole = Camera.pinhole(*depth.shape[::-1], *bench.clip.intrinsics)
    distorted = replace(pinhole, distortion_model="plumb_bob", d=BARREL_DISTORTION)

    def row(scale: int, kind: str, camera: Camera, rgb: np.ndarray | None = None) -> Row:
        changes = {"scale": scale, "input.rectification": "raw", "rgb.enabled": rgb is not None}
        frame = Stream(bench.settings(changes), intrinsics=camera)(depth, rgb=rgb)
        points = np.asarray(frame.cloud())
        name = f"{points[..., 0].size / 1e6:.2g} M points, {kind}"
        job = Job(name, frame.cloud, [lambda shape, dtype: points])
        return relative_to(_writing(points), job, bench.seconds, Target("≤", 2))

    kinds: list[Any] = [
        ("pinhole", pinhole),
        ("distorted", distorted),
        ("coloured", pinhole, made.painted(depth)),
    ]
    yield Table("Point clouds", [row(scale, *kind) for scale in (2, 4) for kind in kinds])


def compressed(bench: Bench) -> Iterator[Table]:
    def job(codec: str, payloads: Sequence[bytes]) -> Job:
        header, name = struct.pack("<iff", 0, 0, 0), f"16UC1; compressedDepth {codec}"
        messages = [SimpleNamespace(format=name, data=header + payload) for payload in payloads]
        return Job(f"{bench.clip.size} {codec.upper()}", decode_image, messages)

    png = job("png", [cv2.imencode(".png", frame)[1].tobytes() for frame in bench.clip.frames])
    rvl = job("rvl", [made.encode_rvl(frame) for frame in bench.clip.frames])
    yield Table("Decoding compressedDepth", [faster_than(png, rvl, bench.seconds)])

    frame = bench.job(bench.clip.first(_FEW_FRAMES), scale=2)
    pairs = [(shot["depth"], frame.call(shot).depth) for shot in frame.inputs]
    outputs = [
        Job("~/image/compressedDepth", lambda pair: compressed_depth_draft(pair[1]), pairs),
        Job("~/preview/compressed", lambda pair: preview_draft(*pair), pairs),
    ]
    rows = [
        {
            **relative_to(frame, output, bench.seconds),
            "size_mb": output.call(pairs[-1]).fields["data"].size / 1e6,
        }
        for output in outputs
    ]
    yield Table("Making the compressed outputs", rows)


def _writing(output: np.ndarray) -> Job:
    return Job("writing its bytes once", output.view(np.uint8).fill, [1])
