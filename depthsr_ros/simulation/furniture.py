"""Random rooms, built from solids. Axes are those of a level camera: x right, y down, z ahead."""

from __future__ import annotations

import itertools

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

from depthsr_ros.simulation.raycast import BOX, CYLINDER, ELLIPSOID, RING, Solids


def pose(position: ArrayLike = (0, 0, 0), yaw_pitch_roll: ArrayLike = (0, 0, 0)) -> np.ndarray:
    matrix = np.eye(4)
    matrix[:3, :3] = Rotation.from_euler("YXZ", yaw_pitch_roll).as_matrix()
    matrix[:3, 3] = position
    return matrix


def furnished_room(rng: np.random.Generator, depth_m: float, pieces: int) -> Solids:
    """A closed room with its floor at y = 0, its far wall near z = `depth_m`, and furniture before that."""
    room = _Builder(rng)
    turned = pose(yaw_pitch_roll=(rng.uniform(-0.6, 0.6), 0, 0))
    side = rng.uniform(0.5, 1.2) * depth_m
    walls = [
        (0, 20, 0),
        (0, -23, 0),
        (0, 0, 20 + depth_m),
        (0, 0, -22),
        (20 + side, 0, 0),
        (-20 - side, 0, 0),
    ]
    for centre in walls:
        room.add(BOX, turned @ pose(centre), (20, 20, 20))
    for _ in range(rng.integers(0, 8)):  # Doors, pictures and panels: shallow steps.
        on_wall = (rng.uniform(-side, side), -rng.uniform(0, 2), depth_m)
        room.add(BOX, turned @ pose(on_wall), (*rng.uniform(0.1, 0.6, 2), room.length(0.005, 0.15)))
    makers = (room.table, room.chair, room.shelves, room.fence, room.heap, room.machine, room.plant)
    for _ in range(pieces):
        z = rng.uniform(0.45, 1.0) * depth_m
        where = pose((rng.uniform(-0.55, 0.55) * z, 0, z), (rng.normal(0, 0.7), 0, 0))
        makers[rng.integers(len(makers))](where)
    return Solids(np.array(room.kinds), np.array(room.placements))


class _Builder:
    def __init__(self, rng: np.random.Generator) -> None:
        self.rng = rng
        self.kinds: list[int] = []
        self.placements: list[np.ndarray] = []

    def length(self, least_m: float, most_m: float) -> float:
        return least_m * (most_m / least_m) ** self.rng.random()

    def add(self, kind: int, where: np.ndarray, half_sizes: ArrayLike) -> None:
        self.kinds.append(kind)
        self.placements.append(where * np.append(half_sizes, 1))

    def rod(
        self, where: np.ndarray, start: ArrayLike, end: ArrayLike, radius: float, kind: int = CYLINDER
    ) -> None:
        x, y, z = along = np.subtract(end, start)
        aim = pose(np.add(start, end) / 2, (np.arctan2(x, z), -np.arctan2(y, np.hypot(x, z)), 0))
        self.add(kind, where @ aim, (radius, radius, np.linalg.norm(along) / 2 + radius / 2))

    def things(self, where: np.ndarray, half_width: float, half_depth: float, most: int) -> None:
        """Boxes, cans, bowls and balls standing on a surface."""
        rng = self.rng
        for _ in range(rng.integers(most + 1)):
            half = (self.length(0.015, 0.13), self.length(0.025, 0.13), self.length(0.03, 0.17))
            centre = (rng.uniform(-1, 1) * half_width, -half[2], rng.uniform(-1, 1) * half_depth)
            upright = pose(centre, (rng.normal(0, 0.5), np.pi / 2 + rng.normal(0, 0.08), 0))
            self.add(rng.choice([BOX, BOX, CYLINDER, ELLIPSOID, RING]), where @ upright, half)

    def top_on_legs(
        self, where: np.ndarray, half_width: float, half_depth: float, height: float
    ) -> np.ndarray:
        top = where @ pose((0, -height, 0))
        self.add(BOX, top, (half_width, self.length(0.01, 0.06), half_depth))
        radius, kind = self.length(0.008, 0.04), self.rng.choice([BOX, CYLINDER])
        splay = self.rng.uniform(0.85, 1.1)
        for x, z in itertools.product((-half_width, half_width), (-half_depth, half_depth)):
            self.rod(where, (0.88 * x, -height, 0.88 * z), (splay * x, 0, splay * z), radius, kind)
        return top

    def table(self, where: np.ndarray) -> None:
        half_width, half_depth, height = self.rng.uniform((0.25, 0.2, 0.4), (0.8, 0.45, 1.0))
        self.things(self.top_on_legs(where, half_width, half_depth, height), half_width, half_depth, 10)

    def chair(self, where: np.ndarray) -> None:
        half = self.rng.uniform(0.18, 0.32)
        seat = self.top_on_legs(where, half, half, self.rng.uniform(0.35, 0.55))
        self.fence(seat @ pose((0, 0, half), (0, -self.rng.uniform(0, 0.4), 0)), half)

    def fence(self, where: np.ndarray, half_width: float = 0.0) -> None:
        rng = self.rng
        half_width = half_width or rng.uniform(0.2, 0.7)
        height, lean = rng.uniform(0.35, 0.6) + half_width * rng.random(), rng.choice([0, 0, 0, 0.2])
        count = rng.integers(2, 8)
        half_slat = half_width / count * rng.uniform(0.15, 1.15)
        for x in np.linspace(-half_width, half_width, count):
            slat = pose((x, -height / 2, 0), (0, 0, lean * rng.normal(0, 2)))
            self.add(BOX, where @ slat, (half_slat, height / 2, 0.01))
        for y in (-height, -height * rng.uniform(0.1, 0.7)):
            self.add(BOX, where @ pose((0, y, 0)), (half_width + half_slat, self.length(0.01, 0.06), 0.015))

    def shelves(self, where: np.ndarray) -> None:
        half_width, half_depth, height = self.rng.uniform((0.25, 0.12, 0.8), (0.8, 0.25, 2.1))
        board = self.length(0.008, 0.025)
        for x in (-half_width, half_width):
            self.add(BOX, where @ pose((x, -height / 2, 0)), (board, height / 2, half_depth))
        if self.rng.random() < 0.6:
            self.add(BOX, where @ pose((0, -height / 2, half_depth)), (half_width, height / 2, board))
        for y in np.linspace(0.1, height, int(height / 0.4) + 1):
            shelf = where @ pose((0, -y, 0))
            self.add(BOX, shelf, (half_width, board, half_depth))
            self.things(shelf, half_width, half_depth / 2, 8)

    def heap(self, where: np.ndarray) -> None:
        """Cushions, crates and bodies: large shapes, with smaller ones that break their outline."""
        rng = self.rng
        size = self.length(0.15, 0.45)
        for index in range(rng.integers(2, 25)):
            centre = rng.normal(0, 0.6, 3) * (size, 1.5 * size, size) - (0, 1.5 * size, 0)
            half = rng.uniform(0.3, 1.2, 3) * size / (1 + index / 6)
            self.add(
                rng.choice([BOX, ELLIPSOID, ELLIPSOID]), where @ pose(centre, rng.normal(0, 0.6, 3)), half
            )

    def machine(self, where: np.ndarray) -> None:
        """Tubes, wheels and small parts, as on a bicycle or a robot."""
        rng = self.rng
        joints = rng.uniform((-0.5, -1.2, -0.15), (0.5, 0, 0.15), (rng.integers(4, 12), 3))
        for start, end in itertools.pairwise(joints):
            self.rod(where, start, end, self.length(0.005, 0.04), rng.choice([BOX, CYLINDER]))
            radius, kind = self.length(0.03, 0.3), rng.choice([RING, RING, ELLIPSOID, CYLINDER, BOX])
            self.add(
                kind, where @ pose(end, rng.normal(0, 0.4, 3)), (radius, radius, self.length(0.01, 0.08))
            )
            self.things(where @ pose(start), 0.1, 0.05, 3)

    def plant(self, where: np.ndarray) -> None:
        """Bent stems and cables, some with leaves."""
        rng = self.rng
        for _ in range(rng.integers(1, 4)):
            radius, leafy = self.length(0.003, 0.02), rng.random() < 0.5
            steps = np.cumsum(rng.normal(0, 0.03, (rng.integers(4, 12), 3)), 0) - (0, 0.14, 0)
            for start, end in itertools.pairwise(np.cumsum(steps, 0) - steps[0]):
                self.rod(where, start, end, radius)
                if leafy:
                    leaf = pose(end + rng.normal(0, 0.03, 3), rng.normal(0, 1, 3))
                    self.add(
                        ELLIPSOID, where @ leaf, (self.length(0.04, 0.15), self.length(0.02, 0.06), 0.005)
                    )
