"""A copy of a bag, with the topics that the live node would have published."""

from __future__ import annotations

import dataclasses
import re
from contextlib import suppress
from typing import Any

from depthsr_ros.bags.codec import CAMERA_INFO, IMAGE, POINT_CLOUD
from depthsr_ros.bags.paths import BAG_SUFFIXES
from depthsr_ros.bags.reader import DepthBag
from depthsr_ros.bags.storage import Addition, Record
from depthsr_ros.base.errors import FrameError
from depthsr_ros.conversion.frames import FrameProcessor
from depthsr_ros.conversion.job import Job, Tally
from depthsr_ros.conversion.messages import cloud_message, image_message, info_message
from depthsr_ros.conversion.output import guarded_output
from depthsr_ros.messages.image_message import decode_image, encoding_of

_NODE_NAME = re.compile(r"/?[A-Za-z_]\w*(/[A-Za-z_]\w*)*", re.ASCII)


def convert_bag(job: Job) -> Tally:
    _check_names(job)
    with (
        guarded_output(job, job.target) as draft,
        DepthBag(job.source, job.topic, job.info_topic, scratch=draft.parent) as bag,
    ):
        if bag.unit_m and not job.settings.input.unit_m:
            job = dataclasses.replace(job, settings=job.settings.updated({"input.unit_m": bag.unit_m}))
        topics = [bag.codec.new_topic(name, kind) for name, kind in _new_topics(job, bag).items()]
        with FrameProcessor(job, bag.frame_count, bag.image_topic) as frames:
            derive = _Deriver(job, bag, frames)
            bag.storage.copy(draft, Addition(topics, {bag.image_topic, bag.info_topic}, derive))
    return frames.tally


def _check_names(job: Job) -> None:
    source, target = job.source.suffix.lower(), job.target.suffix.lower()
    if source != target and (job.source.is_file() or target in BAG_SUFFIXES):
        kind = f"a {source} file" if job.source.is_file() else "a folder"
        raise ValueError(f"the output has the input's format, so name {kind}, not {job.target}")
    if not _NODE_NAME.fullmatch(job.node):
        raise ValueError(f"{job.node!r} is not a node name, such as depthsr or /front/depthsr")


def _topic(job: Job, output: str) -> str:
    return f"/{job.node.lstrip('/')}/{output}"


def _new_topics(job: Job, bag: DepthBag) -> dict[str, str]:
    """Types by name."""
    calibrated = job.has_calibration or bag.info_topic
    outputs = [
        ("image", IMAGE, True),
        ("camera_info", CAMERA_INFO, calibrated),
        ("points", POINT_CLOUD, calibrated and job.points),
        ("mask", IMAGE, job.mask),
    ]
    for output, _, _ in outputs:
        if _topic(job, output) in bag.topics:
            raise ValueError(
                f"{job.source} already holds {_topic(job, output)}; give another name with --node"
            )
    return {_topic(job, output): kind for output, kind, wanted in outputs if wanted}


class _Deriver:
    """Turns each depth message into its new messages, and follows the calibration."""

    def __init__(self, job: Job, bag: DepthBag, frames: FrameProcessor) -> None:
        self._job, self._bag, self._frames = job, bag, frames
        # Unlike the live node, we need not leave the frames that came before it uncalibrated.
        if first_info := bag.first_info():
            frames.set_info(first_info)

    def __call__(self, record: Record) -> list[tuple[str, memoryview]]:
        outputs = {}
        if record.topic == self._bag.image_topic:
            with self._frames.counted():
                outputs = self._outputs(self._bag.message(record), record.time_ns)
        else:
            with suppress(FrameError):
                self._frames.set_info(self._bag.message(record))
        serialise = self._bag.codec.serialise
        return [(_topic(self._job, output), serialise(message)) for output, message in outputs.items()]

    def _outputs(self, image: Any, time_ns: int) -> dict[str, Any]:
        job, codec, header = self._job, self._bag.codec, image.header
        # Clouds are rate-limited by the stamp; where a driver gives none, by when the frame was recorded.
        stamp_s = header.stamp.sec + header.stamp.nanosec * 1e-9 or time_ns * 1e-9
        frame, cloud = self._frames.process(decode_image(image), stamp_s)
        outputs = {}
        if frame.camera:
            outputs["camera_info"] = info_message(codec, header, frame.camera)
        elif job.has_calibration or self._bag.info_topic:
            self._frames.report_uncalibrated(frame.camera_problem)
        else:
            self._frames.report_uncalibrated(
                f"{self._bag.image_topic} has no camera_info beside it; "
                "give --info-topic, --input.calibration or --intrinsics"
            )
        outputs["image"] = image_message(codec, header, frame.depth, encoding_of(frame.depth))
        if job.mask:
            outputs["mask"] = image_message(codec, header, frame.mask, "mono8")
        if cloud is not None:
            outputs["points"] = cloud_message(codec, header, cloud, is_dense=not job.settings.cloud.organised)
        return outputs
