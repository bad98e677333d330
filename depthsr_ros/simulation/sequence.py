"""What a camera sees, frame by frame, while it or the scene moves; with the truth."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from depthsr_ros.simulation.furniture import furnished_room, pose
from depthsr_ros.simulation.raycast import Solids, render
from depthsr_ros.simulation.scenes import FIRST_TEST_SEED
from depthsr_ros.simulation.sensor import Sensor

Intrinsics = tuple[float, float, float, float]
SWAY_PERIOD_S = 2.0


@dataclass(frozen=True)
class Shot:
    depth: np.ndarray
    """float32 metres, NaN for no depth."""
    truth: np.ndarray
    """Noise-free z, `truth_scale` times larger, with Inf for open space."""
    camera_to_world: np.ndarray
    stamp_s: float


@dataclass(frozen=True)
class Rig:
    """A sensor behind a pinhole lens."""

    sensor: Sensor
    width: int = 320
    height: int = 240
    focal_share: float = 0.9
    """The focal length, as a share of the longer side."""
    truth_scale: int = 2
    """Rays to each side of a pixel. Point sampling is exact where this is odd."""
    near_m: float = 0.1

    def intrinsics(self, scale: int = 1) -> Intrinsics:
        width, height = self.width * scale, self.height * scale
        focal_px = self.focal_share * max(width, height)
        return focal_px, focal_px, (width - 1) / 2, (height - 1) / 2

    def shoot(
        self, solids: Solids, camera_to_world: np.ndarray, rng: np.random.Generator, stamp_s: float = 0.0
    ) -> Shot:
        scale, view = self.truth_scale, np.linalg.inv(camera_to_world)
        size = self.height * scale, self.width * scale
        truth = render(solids, view, *size, self.intrinsics(scale), self.near_m)
        points = None
        if self.sensor.dark_share:
            points = self.world_points(truth[scale // 2 :: scale, scale // 2 :: scale], camera_to_world)
        return Shot(self.sensor.observe(truth, scale, rng, points), truth, camera_to_world, stamp_s)

    def film(
        self,
        scene_at: Callable[[float], Solids],
        camera_at: Callable[[float], np.ndarray],
        frames: int,
        rate_hz: float = 30.0,
        seed: int = 0,
    ) -> Iterator[Shot]:
        """Both functions take the seconds since the first frame, whose stamp is 1: 0 would mean none."""
        rng = np.random.default_rng(seed)
        for time_s in np.arange(frames) / rate_hz:
            yield self.shoot(scene_at(time_s), camera_at(time_s), rng, 1 + float(time_s))

    def world_points(self, depth: np.ndarray, camera_to_world: np.ndarray) -> np.ndarray:
        """float32 (rows, columns, 3) for a frame of this camera; NaN where it has no finite depth."""
        fx, fy, cx, cy = self.intrinsics()
        rows, columns = np.indices(depth.shape, np.float32)
        z = np.where(np.isfinite(depth), depth, np.float32(np.nan))
        motion = camera_to_world.astype(np.float32)
        return (
            np.dstack([(columns - cx) / fx * z, (rows - cy) / fy * z, z]) @ motion[:3, :3].T + motion[:3, 3]
        )


def evaluation_room(rng: np.random.Generator) -> Solids:
    return furnished_room(rng, depth_m=3.6, pieces=8)


def swaying(time_s: float) -> np.ndarray:
    """The pose of a camera held in the hand: up to 0.3 m/s and 7°/s."""
    phase = 2 * np.pi * time_s / SWAY_PERIOD_S
    return pose((0.1 * np.sin(phase), -1.1, 0), (0.04 * np.cos(phase), -0.15, 0))


def room_sequence(
    rig: Rig, frames: int, moving: bool = True, rate_hz: float = 30.0, seed: int = 0
) -> Iterator[Shot]:
    """A furnished room that training never sees, from a swaying or a still camera."""
    room = evaluation_room(np.random.default_rng(FIRST_TEST_SEED + seed))
    return rig.film(lambda _: room, lambda time_s: swaying(time_s * moving), frames, rate_hz, seed)
