"""The one table of what a frame gives, for the node's topics and for a bag's."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from depthsr_ros.geometry.points import Allocate
from depthsr_ros.messages.drafts import (
    CAMERA_INFO,
    IMAGE,
    POINT_CLOUD,
    Draft,
    cloud_draft,
    image_draft,
    info_draft,
)


class Output(NamedTuple):
    kind: str
    needs_camera: bool
    draft: Callable[[Any, Allocate], Draft | None]
    """From a stream's `Frame`. None if this frame has no such message; may raise FrameError."""


def _points(frame: Any, allocate: Allocate) -> Draft | None:
    points = frame.cloud(allocate)
    return None if points is None else cloud_draft(points, is_dense=not frame.settings.cloud.organised)


OUTPUTS = {
    "camera_info": Output(CAMERA_INFO, True, lambda frame, _: info_draft(frame.camera)),
    "image": Output(IMAGE, False, lambda frame, _: image_draft(frame.depth)),
    "mask": Output(IMAGE, False, lambda frame, _: image_draft(frame.mask)),
    "points": Output(POINT_CLOUD, True, _points),
}
"""By name below the node's, in the order in which they go out."""
