"""One depth image, or a folder of them. Files keep their unit, so that what read the old reads the new."""

from __future__ import annotations

import dataclasses
from collections import Counter, deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from depthsr_ros.base.depth import from_metres, to_metres
from depthsr_ros.base.errors import FrameError
from depthsr_ros.conversion.frames import FrameProcessor
from depthsr_ros.conversion.job import Job, Tally
from depthsr_ros.conversion.output import guarded_output
from depthsr_ros.conversion.replacing import (
    MASK_FOLDER,
    check_cloud_file,
    check_depth_file,
    check_image_folder,
    check_mask_file,
)
from depthsr_ros.conversion.room import check_room, size_on_disk
from depthsr_ros.files.arrays import npz_array_name
from depthsr_ros.files.depth_files import WRITTEN_SUFFIXES, write_depth, written_name
from depthsr_ros.files.ply import write_ply
from depthsr_ros.recordings.images import ImageRecording
from depthsr_ros.recordings.recording import RecordedFrame
from depthsr_ros.stream import Frame


class _Targets(NamedTuple):
    depth: Path
    points: Path | None
    mask: Path | None


def convert_files(job: Job) -> Tally:
    if job.topic or job.info_topic:
        raise ValueError(f"{job.source} is not a bag, so it has no topic {job.topic or job.info_topic}")
    if job.compressed:
        raise ValueError("--compressed is for bags; an image is compressed if it is a .png or .tiff")
    recording = ImageRecording(job.source, job.settings.input.unit_m, job.rgb, job.settings.rgb.max_offset_s)
    tally = _convert_folder(job, recording) if job.source.is_dir() else _convert_image(job, recording)
    tally.passed_over = recording.passed_over
    return tally


def _convert_image(job: Job, recording: ImageRecording) -> Tally:
    target = job.target
    if target.suffix.lower() not in WRITTEN_SUFFIXES:
        raise ValueError(f"the output for one image ends in {', '.join(WRITTEN_SUFFIXES)}, unlike {target}")
    with ExitStack() as drafts:

        def draft(suffix: str, check_replaceable: Callable[[Path], None]) -> Path:
            return drafts.enter_context(guarded_output(job, target.with_suffix(suffix), check_replaceable))

        targets = _Targets(
            draft(target.suffix, check_depth_file),
            draft(".ply", partial(check_cloud_file, target)) if job.points else None,
            draft(".mask.png", partial(check_mask_file, target)) if job.mask else None,
        )
        return _convert(job, recording, [targets])


def _convert_folder(job: Job, recording: ImageRecording) -> Tally:
    names = [Path(written_name(path, job.settings.output.encoding)) for path in recording.paths]
    name, count = Counter(name.stem if job.points or job.mask else name for name in names).most_common(1)[0]
    if count > 1:
        raise ValueError(f"{count} images in {job.source} would share the name {name} in the output")
    check_replaceable = partial(check_image_folder, source=recording, scale=job.settings.scale)
    with guarded_output(job, job.target, check_replaceable) as draft:
        (draft / MASK_FOLDER if job.mask else draft).mkdir(parents=True)
        targets = [
            _Targets(
                draft / name,
                draft / f"{name.stem}.ply" if job.points else None,
                draft / MASK_FOLDER / f"{name.stem}.png" if job.mask else None,
            )
            for name in names
        ]
        return _convert(job, recording, targets)


def _convert(job: Job, recording: ImageRecording, targets: list[_Targets]) -> Tally:
    if job.points and not job.has_calibration:
        raise ValueError("a cloud needs --intrinsics FX FY CX CY, or a file as --input.calibration")
    # Files have no times to limit a rate by.
    job = dataclasses.replace(job, settings=job.settings.updated({"cloud.max_rate_hz": 0}))
    threads = job.settings.threads
    # An encoding that is asked for has its own unit.
    unit_m = job.settings.input.unit_m if job.settings.output.encoding == "auto" else 0.0
    # Compressing a PNG takes several times as long as upscaling it, so that is what the threads do.
    writing: deque[Future[None]] = deque()
    with FrameProcessor(job, len(targets)) as frames, ThreadPoolExecutor(threads) as pool:
        for index, (recorded, target) in enumerate(zip(recording.frames(), targets, strict=True)):
            with frames.counted():
                depth = recorded.read()
                frame, cloud = _process(frames, recorded, _as_float(depth) if unit_m else depth, job.points)
                frames.tally.clouds += job.points
                writing.append(pool.submit(_write, recorded, target, frame, cloud, depth.dtype, unit_m))
            if writing and frames.tally.written == 1 and index + 1 < len(targets):
                writing.popleft().result()
                folder = target.depth.parent
                total_bytes = size_on_disk(folder) * (len(targets) - index)
                frames.notify(
                    check_room(folder, total_bytes, "make room, or lower --scale or raise --cloud.stride")
                )
            if len(writing) == threads:
                writing.popleft().result()
        for write in writing:
            write.result()
    return frames.tally


def _process(
    frames: FrameProcessor, recorded: RecordedFrame, depth: np.ndarray, points: bool
) -> tuple[Frame, np.ndarray | None]:
    try:
        frame = frames.process(recorded, depth)
        return frame, frame.cloud() if points else None
    except FrameError as error:
        raise FrameError(error.cause, f"{recorded.name}: {error}") from None


def _write(
    recorded: RecordedFrame,
    target: _Targets,
    frame: Frame,
    cloud: np.ndarray | None,
    dtype: np.dtype,
    unit_m: float,
) -> None:
    source = recorded.path
    array_name = npz_array_name(source) if source and source.suffix.lower() == ".npz" else "arr_0"
    write_depth(target.depth, from_metres(frame.depth, dtype, unit_m) if unit_m else frame.depth, array_name)
    if target.points and cloud is not None:
        write_ply(target.points, cloud)
    if target.mask:
        target.mask.write_bytes(cv2.imencode(".png", frame.mask)[1].data)


def _as_float(depth: np.ndarray) -> np.ndarray:
    """A stream rounds integers to millimetres, which would lose the steps of a finer unit."""
    return depth if depth.dtype.kind == "f" else to_metres(depth, 1.0)
