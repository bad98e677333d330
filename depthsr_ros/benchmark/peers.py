"""The filters that people already run, as jobs on uint16 millimetres."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import cv2
import numpy as np

from depthsr_ros.benchmark.timing import Job
from depthsr_ros.evaluation.baselines import INPAINT_RADIUS_PX, interpolate


def opencv_chain(frames: Sequence[np.ndarray], scale: int) -> Job:
    def chain(depth: np.ndarray) -> np.ndarray:
        filled = cv2.inpaint(depth, (depth == 0).view(np.uint8), INPAINT_RADIUS_PX, cv2.INPAINT_NS)
        smooth = cv2.bilateralFilter(filled.astype(np.float32), 5, 30, 2)
        return interpolate(smooth.astype(np.uint16), scale, "bicubic")

    return Job("OpenCV inpaint, bilateral, bicubic", chain, frames)


@contextmanager
def realsense_filters(frames: Sequence[np.ndarray]) -> Iterator[Job]:
    """librealsense's two filters at their defaults. Frames are handed to it beforehand, untimed."""
    import pyrealsense2 as rs

    intrinsics, stream = rs.intrinsics(), rs.video_stream()
    stream.height, stream.width = intrinsics.height, intrinsics.width = frames[0].shape
    intrinsics.fx = intrinsics.fy = stream.width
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

    spatial, hole_filling = rs.spatial_filter(), rs.hole_filling_filter()
    sensor.open(profile)
    sensor.start(queue)
    try:
        inputs = [delivered(number, np.ascontiguousarray(depth)) for number, depth in enumerate(frames)]
        yield Job(
            "librealsense spatial, hole filling", lambda f: hole_filling.process(spatial.process(f)), inputs
        )
    finally:
        sensor.stop()
        sensor.close()
