"""A copy of a bag, with the topics that the live node would have published."""

from __future__ import annotations

import dataclasses
import re
from contextlib import suppress
from typing import Any

import numpy as np

from depthsr_ros.bags.paths import BAG_SUFFIXES
from depthsr_ros.bags.reader import DepthBag
from depthsr_ros.bags.storage import Addition, Record
from depthsr_ros.base.errors import FrameError
from depthsr_ros.conversion.frames import FrameProcessor
from depthsr_ros.conversion.job import Job, Tally
from depthsr_ros.conversion.messages import bag_message
from depthsr_ros.conversion.output import guarded_output
from depthsr_ros.messages.image_message import decode_image, stamp_seconds
from depthsr_ros.messages.outputs import OUTPUTS

_NODE_NAME = re.compile(r"/?[A-Za-z_]\w*(/[A-Za-z_]\w*)*", re.ASCII)


def convert_bag(job: Job) -> Tally:
    _check_names(job)
    with (
        guarded_output(job, job.target) as draft,
        DepthBag(job.source, job.topic, job.info_topic, scratch=draft.parent) as bag,
    ):
        if bag.unit_m and not job.settings.input.unit_m:
            job = dataclasses.replace(job, settings=job.settings.updated({"input.unit_m": bag.unit_m}))
        names = _output_names(job, bag)
        topics = [bag.codec.new_topic(_topic(job, name), OUTPUTS[name].kind) for name in names]
        with FrameProcessor(job, bag.frame_count, bag.image_topic) as frames:
            derive = _Deriver(job, bag, frames, names)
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


def _output_names(job: Job, bag: DepthBag) -> list[str]:
    for output in OUTPUTS:
        if _topic(job, output) in bag.topics:
            raise ValueError(
                f"{job.source} already holds {_topic(job, output)}; give another name with --node"
            )
    calibrated = job.has_calibration or bag.info_topic
    optional = {"points": job.points, "mask": job.mask}
    return [
        name
        for name, output in OUTPUTS.items()
        if optional.get(name, True) and (calibrated or not output.needs_camera)
    ]


class _Deriver:
    """Turns each depth message into its new messages, and follows the calibration."""

    def __init__(self, job: Job, bag: DepthBag, frames: FrameProcessor, names: list[str]) -> None:
        self._job, self._bag, self._frames, self._names = job, bag, frames, names
        # Unlike the live node, we need not leave the frames that came before it uncalibrated.
        if first_info := bag.first_info():
            frames.infos.add_info(first_info)

    def __call__(self, record: Record) -> list[tuple[str, memoryview]]:
        outputs = {}
        if record.topic == self._bag.image_topic:
            with self._frames.counted():
                outputs = self._outputs(self._bag.message(record), record.time_ns)
        else:
            with suppress(FrameError):
                self._frames.infos.add_info(self._bag.message(record))
        serialise = self._bag.codec.serialise
        return [(_topic(self._job, output), serialise(message)) for output, message in outputs.items()]

    def _outputs(self, image: Any, time_ns: int) -> dict[str, Any]:
        # Clouds are rate-limited by the stamp; where a driver gives none, by when the frame was recorded.
        stamp_s = stamp_seconds(image) or time_ns * 1e-9
        frame = self._frames.process(decode_image(image), stamp_s, image.header.frame_id)
        if not (self._job.has_calibration or self._bag.info_topic):
            self._frames.report_uncalibrated(
                f"{self._bag.image_topic} has no camera_info beside it; "
                "give --info-topic, --input.calibration or --intrinsics"
            )
        elif not frame.camera:
            self._frames.report_uncalibrated(frame.camera_problem)
        elif frame.camera_problem:
            self._frames.report_once(frame.camera_problem)
        messages = {
            name: bag_message(self._bag.codec, draft, header=image.header)
            for name in self._names
            if (frame.camera or not OUTPUTS[name].needs_camera)
            and (draft := OUTPUTS[name].draft(frame, np.empty))
        }
        self._frames.tally.clouds += "points" in messages
        return messages
