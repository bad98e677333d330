"""Which calibration applies to a frame, and what follows from it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from depthsr_ros.base.depth import SATURATED
from depthsr_ros.compute.workers import Workers
from depthsr_ros.geometry.camera import Camera
from depthsr_ros.geometry.cloud import Projector
from depthsr_ros.geometry.lens import Lens
from depthsr_ros.settings import Settings

_SIZES_REMEMBERED = 8


class Calibrations:
    """The latest calibration for each image size: around a change of mode, infos and frames cross."""

    def __init__(self, intrinsics: Camera | Sequence[float] | None = None) -> None:
        """`intrinsics` may be (fx, fy, cx, cy), which then hold for the first size that is asked for."""
        self._cameras: list[Camera] = []  # Newest first.
        self._unsized: Camera | None = None
        if isinstance(intrinsics, Camera):
            self.add(intrinsics)
        elif intrinsics is not None:
            if np.shape(intrinsics) != (4,) or np.asarray(intrinsics).dtype.kind not in "iuf":
                raise ValueError(f"intrinsics are four numbers, (fx, fy, cx, cy), not {intrinsics!r}")
            self._unsized = Camera.pinhole(0, 0, *intrinsics)
        self._problem = "no camera_info has arrived, and no intrinsics were given"

    def add_info(self, message: Any) -> None:
        """Take a ROS 1 or ROS 2 CameraInfo. A useless one displaces no good one."""
        try:
            self.add(Camera.from_info(message))
        except (ValueError, TypeError, AttributeError) as error:
            self._problem = f"camera_info is unusable: {error}"

    def add(self, camera: Camera) -> None:
        others = [old for old in self._cameras if (old.width, old.height) != (camera.width, camera.height)]
        self._cameras = [camera, *others][:_SIZES_REMEMBERED]

    def fitting(self, width: int, height: int) -> Camera:
        """The one of this size, or else the latest that scales to it; ValueError if there is none."""
        if self._unsized and not self._cameras:
            self.add(replace(self._unsized, width=width, height=height))
        cameras = self._cameras
        if not cameras:
            raise ValueError(f"{self._problem}; input.calibration can supply a calibration file")
        exact = [camera for camera in cameras if (camera.width, camera.height) == (width, height)]
        fitting = exact or [camera for camera in cameras if camera.has_shape_of(width, height)]
        if not fitting:
            raise ValueError(
                f"the calibration is for {cameras[0].width}x{cameras[0].height}, "
                f"which no one factor scales to the image's {width}x{height}"
            )
        return fitting[0]


class View:
    """One calibration applied to one input size. Its tables are built when first needed."""

    def __init__(
        self,
        calibration: Camera,
        shape: tuple[int, ...],
        rectified: bool,
        settings: Settings,
        workers: Workers,
    ) -> None:
        self.calibration, self.shape = calibration, shape
        self._settings, self._workers = settings, workers
        height, width = shape
        self.camera = calibration.resized(width * settings.scale, height * settings.scale)
        self._input_lens = Lens.of(calibration.resized(width, height), rectified)
        self._output_lens = Lens.of(self.camera, rectified)

    @cached_property
    def projector(self) -> Projector:
        shape = (self.camera.height, self.camera.width)
        return Projector(self._output_lens, shape, self._settings.cloud, self._workers)

    def range_to_z(self, ranges: np.ndarray) -> np.ndarray:
        """Turn distance along each ray into float32 distance along the optical axis, in the same unit."""
        z = ranges * self._ray_cosines
        if ranges.dtype.kind == "u":
            z[ranges == SATURATED] = np.nan
        return z

    @cached_property
    def _ray_cosines(self) -> np.ndarray:
        rays = self._input_lens.rays(np.arange(self.shape[0]), np.arange(self.shape[1]), self._workers)
        return 1 / np.sqrt(1 + np.square(rays).sum(axis=1))
