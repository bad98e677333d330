"""The filters that people already run, as jobs on uint16 millimetres."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from depthsr_ros.benchmark.frames import Clip, forth_and_back
from depthsr_ros.benchmark.timing import Job


@contextmanager
def realsense_filters(clip: Clip) -> Iterator[Job]:
    """librealsense's three filters at their defaults. Frames are handed to it beforehand, untimed."""
    import pyrealsense2 as rs

    intrinsics, stream = rs.intrinsics(), rs.video_stream()
    stream.height, stream.width = intrinsics.height, intrinsics.width = clip.frames[0].shape
    intrinsics.fx, intrinsics.fy, intrinsics.ppx, intrinsics.ppy = clip.intrinsics
    stream.type, stream.fmt, stream.bpp, stream.fps = rs.stream.depth, rs.format.z16, 2, 30
    stream.intrinsics = intrinsics
    device = rs.software_device()
    sensor = device.add_sensor("depth")
    sensor.add_read_only_option(rs.option.depth_units, 0.001)
    profile = sensor.add_video_stream(stream)
    queue = rs.frame_queue(1, keep_frames=True)

    def delivered(number: int, depth: np.ndarray) -> object:
        frame = rs.software_video_frame()
        frame.pixels, frame.bpp, frame.stride, frame.depth_units = depth, 2, 2 * stream.width, 0.001
        frame.frame_number, frame.profile = number, profile.as_video_stream_profile()
        sensor.on_video_frame(frame)
        return queue.wait_for_frame()

    spatial, temporal, hole_filling = rs.spatial_filter(), rs.temporal_filter(), rs.hole_filling_filter()
    sensor.open(profile)
    sensor.start(queue)
    try:
        inputs = [delivered(number, np.ascontiguousarray(depth)) for number, depth in enumerate(clip.frames)]
        yield Job(
            "librealsense spatial, temporal, hole filling",
            lambda frame: hole_filling.process(temporal.process(spatial.process(frame))),
            forth_and_back(inputs),
        )
    finally:
        sensor.stop()
        sensor.close()
