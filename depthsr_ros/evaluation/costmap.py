"""The costmap protocol: simulated drives through the Nav2 preset into an obstacle layer, beside raw depth."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from depthsr_ros.base.depth import from_metres, to_metres
from depthsr_ros.evaluation.obstacle_layer import ObstacleLayer, centres_m
from depthsr_ros.evaluation.tables import Row, Table
from depthsr_ros.files.parameter_file import read_parameters
from depthsr_ros.files.presets import preset_path
from depthsr_ros.settings import Settings
from depthsr_ros.simulation import sensors
from depthsr_ros.simulation.courses import COURSES, Obstacle, driven, on_the_floor
from depthsr_ros.simulation.sensor import Sensor
from depthsr_ros.simulation.sequence import Rig
from depthsr_ros.stream import Stream

BLURRED = "tof"
RIGS = {
    "8x8": Rig(Sensor("point"), 8, 8, focal_share=1.2, truth_scale=1),
    "64x48": Rig(Sensor("point"), 64, 48, truth_scale=1),
    BLURRED: Rig(sensors.TOF_BLURRED, 224, 172, truth_scale=3),
    # With one ray a pixel, paper sampling is point sampling, and much quicker.
    "stereo": Rig(replace(sensors.STEREO, sampling="paper"), 848, 480, focal_share=0.5, truth_scale=1),
}
UPDATES, UPDATE_RATE_HZ = 12, 10.0
"""The preset makes ten clouds a second, and raw depth is given the same frames."""
NEAR_OBSTACLE_M = 0.1
"""A marked cell whose centre lies this near to an obstacle stands for it. Any other is false."""
BLURRED_FALSE_SHARE = 1 / 20


@dataclass(frozen=True)
class Take:
    height_m: float
    driving: bool


_TAKES = (Take(0.1, False), Take(0.3, True), Take(0.3, False), Take(0.1, True))
_LARGE_PIXELS = 200_000
"""To keep a run short, a camera with more pixels does the first two takes only."""


class Record:
    """One obstacle layer, and what it showed after each update."""

    def __init__(self) -> None:
        self.layer = ObstacleLayer()
        self.shown: list[np.ndarray] = []
        """For each update, whether each obstacle had a marked cell."""
        self.seen: list[np.ndarray] = []
        """The same, of the cells that this update's cloud marked."""
        self.false_cells: set[int] = set()
        self.last_cleared = np.full(self.layer.marked.shape, -1)
        self.last_marked = self.last_cleared.copy()

    def update(self, cloud: np.ndarray, camera_to_world: np.ndarray, obstacles: Sequence[Obstacle]) -> None:
        cleared, marked = self.layer.update(cloud, camera_to_world)
        self.last_cleared[cleared] = self.last_marked[marked] = len(self.shown)
        near = _near(marked, obstacles)
        self.false_cells.update(marked[~near.any(0)].tolist())
        self.seen.append(np.count_nonzero(near, axis=1) > 0)
        self.shown.append(np.count_nonzero(_near(np.flatnonzero(self.layer.marked), obstacles), axis=1) > 0)

    def missed(self, raw: Record) -> int:
        """How often the cloud of `raw` marked an obstacle that was not here by the next update."""
        shown = np.array(self.shown)
        return int((np.array(raw.seen)[:-1] & ~shown[:-1] & ~shown[1:]).sum())

    def stale_cells(self, raw: Record, obstacles: Sequence[Obstacle]) -> int:
        """Cells away from `obstacles` that are still marked, though a ray of `raw` has cleared them since."""
        cells = np.flatnonzero(self.layer.marked & ~raw.layer.marked & (raw.last_cleared > self.last_marked))
        return int((~_near(cells, obstacles).any(0)).sum())


def costmap_protocol(
    chosen: Mapping[str, Any], cameras: Sequence[str] = (), courses: Sequence[str] = (), seed: int = 0
) -> Iterator[Table]:
    """`chosen` settings override the preset's. Without `cameras` or `courses`, all of them run."""
    settings = Settings().updated(read_parameters(preset_path("nav2"))).updated(chosen)
    rows = [
        row for camera in cameras or RIGS for row in _rows(camera, courses or list(COURSES), settings, seed)
    ]
    yield Table("Costmap protocol", rows)
    yield Table("Costmap targets", list(judged(rows)))


def judged(rows: Sequence[Row]) -> Iterator[Row]:
    """For each camera and target, whether it holds."""
    for camera, group in itertools.groupby(rows, lambda row: row["camera"]):
        own = list(group)
        failures = {
            "Marks what raw marks, at most a frame later": [row for row in own if row["missed"]],
            "No more false cells than raw": [
                row for row in own if row["false_cells"] > row["raw_false_cells"]
            ],
            "No cell stays that raw clears": [row for row in own if row["stale_cells"]],
        }
        for target, failed in failures.items():
            courses = ", ".join(dict.fromkeys(row["course"] for row in failed))
            detail = f"{len(failed)} of {len(own)} rows: {courses}" if failed else ""
            yield {"camera": camera, "target": target, "holds": "NO" if failed else "yes", "detail": detail}
        if camera == BLURRED:
            ours, raw = (sum(row[key] for row in own) for key in ("false_cells", "raw_false_cells"))
            holds = "yes" if ours <= BLURRED_FALSE_SHARE * raw else "NO"
            target = "A twentieth of raw's false cells"
            yield {"camera": camera, "target": target, "holds": holds, "detail": f"{ours} against {raw}"}


def _rows(camera: str, courses: Sequence[str], settings: Settings, seed: int) -> Iterator[Row]:
    rig = RIGS[camera]
    stream = Stream(settings, intrinsics=rig.intrinsics())
    takes = _TAKES[:2] if rig.width * rig.height > _LARGE_PIXELS else _TAKES
    for course, take in itertools.product(courses, takes):
        stream.reset()
        case = {
            "course": course,
            "motion": "driving" if take.driving else "still",
            "height_cm": round(100 * take.height_m),
        }
        yield {"camera": camera, **case, **_scored(rig, stream, course, take, seed)}


def _scored(rig: Rig, stream: Stream, course: str, take: Take, seed: int) -> Row:
    raw, ours, rng = Record(), Record(), np.random.default_rng(seed)
    for time_s in np.arange(UPDATES) / UPDATE_RATE_HZ:
        obstacles, pose = COURSES[course](time_s), driven(time_s * take.driving, take.height_m)
        millimetres = from_metres(rig.shoot(on_the_floor(obstacles), pose, rng).depth, np.uint16)
        raw.update(rig.world_points(to_metres(millimetres), np.eye(4)), pose, obstacles)
        cloud = stream(millimetres, stamp_s=1 + time_s).cloud()
        ours.update(np.empty((0, 3), np.float32) if cloud is None else cloud, pose, obstacles)
    return {
        "raw_marks": int(np.sum(raw.seen[:-1])),
        "missed": ours.missed(raw),
        "raw_false_cells": len(raw.false_cells),
        "false_cells": len(ours.false_cells),
        "stale_cells": ours.stale_cells(raw, obstacles),
    }


def _near(cells: np.ndarray, obstacles: Sequence[Obstacle]) -> np.ndarray:
    """bool (obstacles, cells)."""
    x, z = centres_m(cells)
    return np.array([obstacle.distance_m(x, z) <= NEAR_OBSTACLE_M for obstacle in obstacles])
