"""A simulated time-of-flight camera that sways through a generated room."""

from __future__ import annotations

import numpy as np
from scipy import ndimage

from depthsr_ros.simulation.furniture import furnished_room, pose
from depthsr_ros.simulation.raycast import render
from depthsr_ros.simulation.scenes import FIRST_TEST_SEED
from depthsr_ros.simulation.sensor import Sensor

_RAYS_PER_PIXEL_SIDE = 2
_DROPOUT_SHARE = 0.002


class SimulatedCamera:
    period_s = 2.0
    """The motion repeats after this time."""

    def __init__(self, width: int = 320, height: int = 240, seed: int = 0) -> None:
        self.width, self.height = width, height
        self.intrinsics = _intrinsics(width, height)
        self._rng = np.random.default_rng(FIRST_TEST_SEED + seed)
        self._room = furnished_room(self._rng, depth_m=3.6, pieces=8)

    def frame(self, time_s: float) -> np.ndarray:
        """float32 metres, with noise, mixed pixels at edges, and NaN in small holes."""
        phase = 2 * np.pi * time_s / self.period_s
        view = np.linalg.inv(pose((0.1 * np.sin(phase), -1.1, 0), (0.04 * np.cos(phase), -0.15, 0)))
        width, height = self.width * _RAYS_PER_PIXEL_SIDE, self.height * _RAYS_PER_PIXEL_SIDE
        truth = render(self._room, view, height, width, _intrinsics(width, height))
        frame = Sensor("mixed", noise=0.006).observe(truth, _RAYS_PER_PIXEL_SIDE, self._rng)
        frame[ndimage.binary_dilation(self._rng.random(frame.shape) < _DROPOUT_SHARE)] = np.nan
        return frame


def _intrinsics(width: int, height: int) -> tuple[float, float, float, float]:
    focal_px = 0.9 * max(width, height)
    return focal_px, focal_px, (width - 1) / 2, (height - 1) / 2
