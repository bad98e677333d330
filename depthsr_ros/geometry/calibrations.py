"""Which calibration applies to a frame."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from depthsr_ros.geometry.camera import Camera

_REMEMBERED = 8


class Calibration(NamedTuple):
    camera: Camera
    frame_id: str = ""
    warning: str = ""
    """Says so if the camera has since sent an info of no use."""


class Calibrations:
    """The latest calibration for each frame and size: cameras share topics, and infos and images cross."""

    def __init__(self, intrinsics: Camera | Sequence[float] | None = None) -> None:
        """`intrinsics` may be (fx, fy, cx, cy), which then hold for the first size that is asked for."""
        self._known: list[Calibration] = []  # Newest first. Replaced, never changed: another thread reads it.
        self._unsized: Camera | None = None
        self._problem = "no camera_info has arrived, and no intrinsics were given"
        if isinstance(intrinsics, Camera):
            self.add(intrinsics)
        elif intrinsics is not None:
            if np.shape(intrinsics) != (4,) or np.asarray(intrinsics).dtype.kind not in "iuf":
                raise ValueError(f"intrinsics are four numbers, (fx, fy, cx, cy), not {intrinsics!r}")
            self._unsized = Camera.pinhole(0, 0, *intrinsics)

    def add(self, camera: Camera, frame_id: str = "") -> None:
        key = frame_id, camera.width, camera.height
        others = [old for old in self._known if (old.frame_id, old.camera.width, old.camera.height) != key]
        self._known = [Calibration(camera, frame_id), *others][:_REMEMBERED]

    def add_info(self, message: Any) -> None:
        """Take a ROS 1 or ROS 2 CameraInfo. A useless one displaces no good one."""
        frame_id = message.header.frame_id
        try:
            self.add(Camera.from_info(message), frame_id)
        except (ValueError, TypeError, AttributeError) as error:
            self._problem = f"camera_info is unusable: {error}"
            warning = f"the old calibration is in use, because the latest {self._problem}"
            self._known = [
                old._replace(warning=warning) if same_frame(old.frame_id, frame_id) else old
                for old in self._known
            ]

    def fitting(self, width: int, height: int, frame_id: str = "") -> Calibration:
        """The latest that scales to this size, of this frame if it has any; ValueError if there is none."""
        if self._unsized and not self._known:
            self.add(replace(self._unsized, width=width, height=height))
        if self._known and not self._known[0].camera.width:  # From a file that gives no size.
            self._known = [Calibration(self._known[0].camera.sized(width, height))]
        if not (known := self._known):
            raise ValueError(f"{self._problem}; input.calibration can supply a calibration file")
        # Some drivers name another frame in the info than in the image, so a stranger's beats none.
        known = [each for each in known if same_frame(each.frame_id, frame_id)] or known
        for each in known:
            if each.camera.has_shape_of(width, height):
                return each
        raise ValueError(
            f"the calibration is for {known[0].camera.width}x{known[0].camera.height}, "
            f"which no one factor scales to the image's {width}x{height}"
        )


def same_frame(one: str, other: str) -> bool:
    """ROS 1 wrote frames with a leading slash, or without. An empty name may be any frame."""
    return not one or not other or one.lstrip("/") == other.lstrip("/")
