"""librealsense's filters as a peer. They need pyrealsense2, but no camera."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from depthsr_ros.base.depth import MILLIMETRE_M, from_metres, to_metres


@contextmanager
def software_camera(height: int, width: int) -> Iterator[Callable[[int, np.ndarray], Any]]:
    """A function from a frame's number and its contiguous uint16 millimetres to a librealsense frame."""
    import pyrealsense2 as rs

    intrinsics, stream = rs.intrinsics(), rs.video_stream()
    stream.height, stream.width = intrinsics.height, intrinsics.width = height, width
    intrinsics.fx = intrinsics.fy = width
    stream.type, stream.fmt, stream.bpp, stream.fps = rs.stream.depth, rs.format.z16, 2, 30
    stream.intrinsics = intrinsics
    device = rs.software_device()
    sensor = device.add_sensor("depth")
    sensor.add_read_only_option(rs.option.depth_units, MILLIMETRE_M)
    profile = sensor.add_video_stream(stream)
    queue = rs.frame_queue(1, keep_frames=True)

    def delivered(number: int, depth: np.ndarray) -> Any:
        frame = rs.software_video_frame()
        frame.pixels, frame.bpp, frame.stride, frame.depth_units = depth, 2, 2 * width, MILLIMETRE_M
        frame.frame_number, frame.profile = number, profile.as_video_stream_profile()
        sensor.on_video_frame(frame)
        return queue.wait_for_frame()

    sensor.open(profile)
    sensor.start(queue)
    try:
        yield delivered
    finally:
        sensor.stop()
        sensor.close()


def filtered(frames: Sequence[np.ndarray], temporal: bool) -> Iterator[np.ndarray]:
    """Frames in metres after the spatial filter, and the temporal one if asked, at their defaults."""
    import pyrealsense2 as rs

    filters = [rs.spatial_filter(), rs.temporal_filter()] if temporal else [rs.spatial_filter()]
    with software_camera(*frames[0].shape) as delivered:
        for number, metres in enumerate(frames):
            millimetres = from_metres(metres, np.uint16)
            frame = delivered(number, millimetres)
            for each in filters:
                frame = each.process(frame)
            yield to_metres(np.asarray(frame.get_data()))
