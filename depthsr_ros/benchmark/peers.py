"""The filters that people already run, as jobs on uint16 millimetres."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from depthsr_ros.benchmark.frames import Clip, forth_and_back
from depthsr_ros.benchmark.timing import Job
from depthsr_ros.evaluation.realsense import software_camera


@contextmanager
def realsense_filters(clip: Clip) -> Iterator[Job]:
    """librealsense's three filters at their defaults. Frames are handed to it beforehand, untimed."""
    import pyrealsense2 as rs

    spatial, temporal, hole_filling = rs.spatial_filter(), rs.temporal_filter(), rs.hole_filling_filter()
    with software_camera(*clip.frames[0].shape) as delivered:
        inputs = [delivered(number, depth) for number, depth in enumerate(clip.frames)]
        yield Job(
            "librealsense spatial, temporal, hole filling",
            lambda frame: hole_filling.process(temporal.process(spatial.process(frame))),
            forth_and_back(inputs),
        )
