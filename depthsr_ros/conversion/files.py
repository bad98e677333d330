"""One depth image, or a folder of them. Files keep their unit, so that what read the old reads the new."""

from __future__ import annotations

import dataclasses
from collections import Counter, deque
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from depthsr_ros.base.depth import from_metres, to_metres
from depthsr_ros.base.errors import FrameError
from depthsr_ros.conversion.frames import FrameProcessor
from depthsr_ros.conversion.job import Job, Tally
from depthsr_ros.conversion.output import MASK_FOLDER, guarded_output
from depthsr_ros.files.depth_files import DEPTH_SUFFIXES, read_depth, write_depth
from depthsr_ros.files.ply import write_ply
from depthsr_ros.recordings.images import ImageRecording
from depthsr_ros.stream import Frame

_UNREADABLE = "unreadable file"


class _Targets(NamedTuple):
    depth: Path
    points: Path | None
    mask: Path | None


def convert_image(job: Job) -> Tally:
    target = job.target
    if target.suffix.lower() not in DEPTH_SUFFIXES:
        raise ValueError(f"the output for one image ends in {', '.join(DEPTH_SUFFIXES)}, unlike {target}")
    with ExitStack() as drafts:
        targets = _Targets(
            drafts.enter_context(guarded_output(job, target)),
            drafts.enter_context(guarded_output(job, target.with_suffix(".ply"))) if job.points else None,
            drafts.enter_context(guarded_output(job, target.with_suffix(".mask.png"))) if job.mask else None,
        )
        return _convert(job, {job.source: targets})


def convert_folder(job: Job) -> Tally:
    recording = ImageRecording(job.source)
    sources = recording.paths
    stem, count = Counter(source.stem for source in sources).most_common(1)[0]
    if count > 1 and (job.points or job.mask):
        raise ValueError(f"{count} images in {job.source} are called {stem}, and would share a cloud or mask")
    with guarded_output(job, job.target) as draft:
        (draft / MASK_FOLDER if job.mask else draft).mkdir(parents=True)
        targets = {
            source: _Targets(
                draft / source.name,
                draft / f"{source.stem}.ply" if job.points else None,
                draft / MASK_FOLDER / f"{source.stem}.png" if job.mask else None,
            )
            for source in sources
        }
        tally = _convert(job, targets)
    tally.passed_over = recording.passed_over
    return tally


def _convert(job: Job, targets: dict[Path, _Targets]) -> Tally:
    if job.points and not job.has_calibration:
        raise ValueError("a cloud needs --intrinsics FX FY CX CY, or a file as --input.calibration")
    # Files have no times to limit a rate by.
    job = dataclasses.replace(job, settings=job.settings.updated({"cloud.max_rate_hz": 0}))
    unit_m, threads = job.settings.input.unit_m, job.settings.threads
    # Compressing a PNG takes several times as long as upscaling it, so that is what the threads do.
    writing: deque[Future[None]] = deque()
    with FrameProcessor(job, len(targets)) as frames, ThreadPoolExecutor(threads) as pool:
        for source, target in targets.items():
            with frames.counted():
                depth = _read(source)
                frame, cloud = _process(frames, source, _as_float(depth) if unit_m else depth, job.points)
                frames.tally.clouds += job.points
                writing.append(pool.submit(_write, target, frame, cloud, depth.dtype, unit_m))
            if len(writing) == threads:
                writing.popleft().result()
        for write in writing:
            write.result()
    return frames.tally


def _read(source: Path) -> np.ndarray:
    try:
        return read_depth(source)
    except ValueError as error:
        raise FrameError(_UNREADABLE, str(error)) from None


def _process(
    frames: FrameProcessor, source: Path, depth: np.ndarray, points: bool
) -> tuple[Frame, np.ndarray | None]:
    try:
        frame = frames.process(depth)
        return frame, frame.cloud() if points else None
    except FrameError as error:
        raise FrameError(error.cause, f"{source}: {error}") from None


def _write(target: _Targets, frame: Frame, cloud: np.ndarray | None, dtype: np.dtype, unit_m: float) -> None:
    write_depth(target.depth, from_metres(frame.depth, dtype, unit_m) if unit_m else frame.depth)
    if target.points and cloud is not None:
        write_ply(target.points, cloud)
    if target.mask:
        target.mask.write_bytes(cv2.imencode(".png", frame.mask)[1].data)


def _as_float(depth: np.ndarray) -> np.ndarray:
    """A stream rounds integers to millimetres, which would lose the steps of a finer unit."""
    return to_metres(depth, 1.0, keep_infinite=True)
