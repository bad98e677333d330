"""Simple scenes for a floor robot, whose obstacles are known. The floor is y = 0, y is down and z ahead."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from depthsr_ros.simulation.furniture import pose
from depthsr_ros.simulation.raycast import BOX, CYLINDER, Solids

DRIVING_M_S, TURNING_RAD_S = 0.4, 0.08
WALKING_M_S, STANDING_S = 1.3, 0.3


@dataclass(frozen=True)
class Obstacle:
    """An upright box or cylinder about (`x`, `z`), from `bottom` to `top` above the floor. In metres."""

    x: float
    z: float
    width: float
    length: float
    top: float
    bottom: float = 0.0
    kind: int = BOX

    def placement(self) -> np.ndarray:
        upright = pose((self.x, -(self.top + self.bottom) / 2, self.z), (0, np.pi / 2, 0))
        return upright * (self.width / 2, self.length / 2, (self.top - self.bottom) / 2, 1)

    def distance_m(self, x: np.ndarray, z: np.ndarray) -> np.ndarray:
        """From places on the floor to the rectangle that the obstacle covers."""
        beside, ahead = np.abs(x - self.x) - self.width / 2, np.abs(z - self.z) - self.length / 2
        return np.hypot(np.maximum(beside, 0), np.maximum(ahead, 0))


def _wall(z: float) -> Obstacle:
    return Obstacle(0, z + 0.1, width=40, length=0.2, top=10)


def _person(time_s: float) -> Obstacle:
    return Obstacle(WALKING_M_S * max(time_s - STANDING_S, 0), 1.5, 0.4, 0.25, top=1.75, kind=CYLINDER)


COURSES: dict[str, Callable[[float], list[Obstacle]]] = {
    "floor": lambda _: [_wall(4)],
    "box": lambda _: [Obstacle(0.05, 1.2, 0.3, 0.2, top=0.08), _wall(4)],
    "leg": lambda _: [Obstacle(0.08, 1.3, 0.04, 0.04, top=0.75, kind=CYLINDER), _wall(4)],
    "cable": lambda _: [Obstacle(0.06, 1.0, 0.008, 0.008, top=2.5, bottom=0.15, kind=CYLINDER), _wall(4)],
    "railing": lambda _: [Obstacle(0.07 + 0.3 * bar, 1.5, 0.02, 0.02, top=1.0) for bar in range(-5, 6)],
    "person": lambda time_s: [_person(time_s), _wall(7)],
}
"""The obstacles at a time in seconds."""


def on_the_floor(obstacles: list[Obstacle]) -> Solids:
    floor = pose((0, 1, 0)) * (50, 1, 50, 1)
    kinds = [BOX, *(obstacle.kind for obstacle in obstacles)]
    return Solids(np.array(kinds), np.array([floor, *(obstacle.placement() for obstacle in obstacles)]))


def driven(time_s: float, height_m: float) -> np.ndarray:
    """The pose of a level camera that has driven for so long along a gentle curve."""
    yaw, radius_m = TURNING_RAD_S * time_s, DRIVING_M_S / TURNING_RAD_S
    return pose((radius_m * (1 - np.cos(yaw)), -height_m, radius_m * np.sin(yaw)), (yaw, 0, 0))
