"""A copy of a bag, with the topics that the live node would have published."""

from __future__ import annotations

import dataclasses
import filecmp
import re
from contextlib import closing
from functools import partial
from itertools import islice, pairwise
from pathlib import Path
from typing import Any

import numpy as np

from depthsr_ros.bags.paths import BAG_SUFFIXES, has_metadata
from depthsr_ros.bags.reader import DepthBag, open_storage
from depthsr_ros.bags.storage import Addition, Record
from depthsr_ros.conversion.frames import FrameProcessor
from depthsr_ros.conversion.job import Job, Tally
from depthsr_ros.conversion.messages import bag_message
from depthsr_ros.conversion.output import guarded_output
from depthsr_ros.conversion.replacing import refuse
from depthsr_ros.conversion.room import check_room, size_on_disk
from depthsr_ros.messages.compressed_depth import compressed_depth_draft
from depthsr_ros.messages.drafts import COMPRESSED_IMAGE
from depthsr_ros.messages.outputs import OUTPUTS, Output
from depthsr_ros.recordings.bag import BagCursor, BagRecording
from depthsr_ros.recordings.recording import RecordedFrame

_NODE_NAME = re.compile(r"/?[A-Za-z_]\w*(/[A-Za-z_]\w*)*", re.ASCII)
_TRIAL_FRAMES = 3
_COMPRESSED = "image/compressedDepth"
_OUTPUTS = {
    **OUTPUTS,
    _COMPRESSED: Output(COMPRESSED_IMAGE, False, lambda frame, _: compressed_depth_draft(frame.depth)),
}


def convert_bag(job: Job) -> Tally:
    _check_names(job)
    with (
        guarded_output(job, job.target, partial(_check_replaceable, job)) as draft,
        BagRecording(
            job.source,
            job.topic,
            job.info_topic,
            job.settings.input.unit_m,
            job.rgb,
            job.settings.rgb.max_offset_s,
            scratch=draft.parent,
        ) as recording,
    ):
        job = dataclasses.replace(job, settings=job.settings.updated({"input.unit_m": recording.unit_m}))
        bag = recording.bag
        names = _output_names(job, bag)
        topics = [bag.codec.new_topic(_topic(job, name), _OUTPUTS[name].kind) for name in names]
        with FrameProcessor(job, bag.frame_count, bag.image_topic) as frames:
            for sentence in recording.passed_over:
                frames.notify(sentence)
            total_bytes = _foreseen_bytes(job, bag, _Deriver(job, recording, frames, names))
            advice = "make room, or shrink it with --compressed, --cloud.stride or --cloud.max_rate_hz"
            frames.notify(check_room(draft, total_bytes, advice))
            frames.restart()
            derive = _Deriver(job, recording, frames, names)
            bag.storage.copy(draft, Addition(topics, {bag.image_topic, bag.info_topic}, derive))
    return frames.tally


def _foreseen_bytes(job: Job, bag: DepthBag, derive: _Deriver) -> float:
    """The size of the output, from a trial on the first frames."""
    with closing(bag.storage.records({bag.image_topic})) as records:
        trial = list(islice(records, _TRIAL_FRAMES))
    sizes: dict[str, int] = {}
    for record in trial:
        sizes.update({topic: bag.storage.stored_size(data) for topic, data in derive(record)})
    cloud_bytes = float(sizes.pop(_topic(job, "points"), 0))
    if job.settings.cloud.max_rate_hz and len(trial) > 1:
        period_s = min(later.time_ns - earlier.time_ns for earlier, later in pairwise(trial)) * 1e-9
        cloud_bytes *= min(abs(period_s) * job.settings.cloud.max_rate_hz, 1)
    return size_on_disk(job.source) + bag.frame_count * (sum(sizes.values()) + cloud_bytes)


def _check_replaceable(job: Job, target: Path) -> None:
    if target.is_dir() and not any(target.iterdir()):
        return
    if target.is_dir() and not has_metadata(target):
        refuse(target, "it is a folder, but not a bag")
    if target.is_file() and not target.stat().st_size:
        return
    try:
        with closing(open_storage(target)) as storage:
            topics, own_files = storage.topics(), storage.files()
    except ValueError as error:
        refuse(target, f"it may be a recording ({error})")
    if not any(f"{topic}/".startswith(_topic(job, "image/")) for topic in topics):
        refuse(target, f"it is a recording without {_topic(job, 'image')}")
    # What lies with a recording is copied with it, so only that may go.
    for entry in set(target.rglob("*")) - own_files:
        original = job.source / entry.relative_to(target)
        if entry.is_file() and not (original.is_file() and filecmp.cmp(entry, original, shallow=False)):
            refuse(target, f"it holds {entry.relative_to(target)}, which is not as in {job.source}")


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
    for output in _OUTPUTS:
        if _topic(job, output) in bag.topics:
            raise ValueError(
                f"{job.source} already holds {_topic(job, output)}; give another name with --node"
            )
    calibrated = job.has_calibration or bag.info_topic
    optional = {
        "image": not job.compressed,
        _COMPRESSED: job.compressed,
        "points": job.points,
        "mask": job.mask,
    }
    return [
        name
        for name, output in _OUTPUTS.items()
        if optional.get(name, True) and (calibrated or not output.needs_camera)
    ]


class _Deriver:
    """Turns each depth message into its new messages, and follows the calibration."""

    def __init__(self, job: Job, recording: BagRecording, frames: FrameProcessor, names: list[str]) -> None:
        self._job, self._bag, self._frames, self._names = job, recording.bag, frames, names
        self._cursor = BagCursor(recording)
        # Unlike the live node, we need not leave the frames that came before it uncalibrated.
        if self._cursor.info:
            frames.infos.add_info(self._cursor.info)

    def __call__(self, record: Record) -> list[tuple[str, memoryview]]:
        outputs = {}
        if recorded := self._cursor.take(record):
            with self._frames.counted():
                outputs = self._outputs(recorded)
        elif self._cursor.info:
            self._frames.infos.add_info(self._cursor.info)
        serialise = self._bag.codec.serialise
        return [(_topic(self._job, output), serialise(message)) for output, message in outputs.items()]

    def _outputs(self, recorded: RecordedFrame) -> dict[str, Any]:
        frame = self._frames.process(recorded, recorded.read())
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
            name: bag_message(self._bag.codec, draft, header=recorded.message.header)
            for name in self._names
            if (frame.camera or not _OUTPUTS[name].needs_camera)
            and (draft := _OUTPUTS[name].draft(frame, np.empty))
        }
        self._frames.tally.clouds += "points" in messages
        return messages
