"""What follows from a calibration, for one input size."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from depthsr_ros.base.depth import SATURATED
from depthsr_ros.compute.workers import Workers
from depthsr_ros.fusion.optics import Optics
from depthsr_ros.geometry.camera import Camera
from depthsr_ros.geometry.cloud import Projector
from depthsr_ros.geometry.lens import Lens
from depthsr_ros.settings import Settings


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

    @cached_property
    def optics(self) -> Optics:
        """The input's lens, as fusion follows it."""
        lens = self._input_lens
        pinhole = Optics(lens.fx, lens.fy, lens.cx, lens.cy)
        if not lens.terms:
            return pinhole
        rows, columns = (np.linspace(0, side - 1, 16) for side in self.shape)
        return pinhole.bent_to(rows, columns, lens.rays(rows, columns, self._workers))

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
