"""A simulated time-of-flight camera that sways through a generated room."""

from __future__ import annotations

import numpy as np

from depthsr_ros.simulation.colour import paint, photograph
from depthsr_ros.simulation.raycast import Solids, render
from depthsr_ros.simulation.scenes import FIRST_TEST_SEED
from depthsr_ros.simulation.sensor import Sensor
from depthsr_ros.simulation.sequence import SWAY_PERIOD_S, Rig, evaluation_room, swaying

_SENSOR = Sensor("mixed", noise=0.006, dropout_share=0.01)
_LENS_BLUR_PX = 0.5
_SKY_M = 20.0


class SimulatedCamera:
    period_s = SWAY_PERIOD_S
    """The motion repeats after this time."""

    def __init__(self, width: int = 320, height: int = 240, seed: int = 0) -> None:
        self.width, self.height = width, height
        self._rig = Rig(_SENSOR, width, height)
        self.intrinsics = self._rig.intrinsics()
        self._seed = FIRST_TEST_SEED + seed
        self._rng = np.random.default_rng(self._seed)
        self._room = evaluation_room(self._rng)

    def frame(self, time_s: float) -> np.ndarray:
        """float32 metres, with noise, mixed pixels at edges, and NaN in small holes."""
        return self._rig.shoot(self._room, swaying(time_s), self._rng).depth

    def picture(self, time_s: float) -> np.ndarray:
        """uint8 RGB of the same view, pixel for pixel. Each solid has a colour of its own."""
        rng = np.random.default_rng(self._seed)  # The same colours and lamp in every frame.
        room, view = self._room, np.linalg.inv(swaying(time_s))
        colours = rng.uniform(0.08, 1, (len(room.kinds), 3)).astype(np.float32)
        depth = np.full((self.height, self.width), _SKY_M, np.float32)
        nearest = np.zeros(depth.shape, np.intp)
        for index in range(len(colours)):
            solid = Solids(room.kinds[index : index + 1], room.placements[index : index + 1])
            alone = render(solid, view, self.height, self.width, self.intrinsics, self._rig.near_m)
            nearest[alone < depth] = index
            np.fmin(depth, alone, out=depth)
        return photograph(paint(depth, rng, colours[nearest]), _LENS_BLUR_PX, rng)
