"""A simulated time-of-flight camera that sways through a generated room."""

from __future__ import annotations

import numpy as np

from depthsr_ros.simulation.scenes import FIRST_TEST_SEED
from depthsr_ros.simulation.sensor import Sensor
from depthsr_ros.simulation.sequence import SWAY_PERIOD_S, Rig, evaluation_room, swaying

_SENSOR = Sensor("mixed", noise=0.006, dropout_share=0.01)


class SimulatedCamera:
    period_s = SWAY_PERIOD_S
    """The motion repeats after this time."""

    def __init__(self, width: int = 320, height: int = 240, seed: int = 0) -> None:
        self.width, self.height = width, height
        self._rig = Rig(_SENSOR, width, height)
        self.intrinsics = self._rig.intrinsics()
        self._rng = np.random.default_rng(FIRST_TEST_SEED + seed)
        self._room = evaluation_room(self._rng)

    def frame(self, time_s: float) -> np.ndarray:
        """float32 metres, with noise, mixed pixels at edges, and NaN in small holes."""
        return self._rig.shoot(self._room, swaying(time_s), self._rng).depth
