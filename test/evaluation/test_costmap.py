import json

import numpy as np
import pytest

from depthsr_ros.cli.main import main
from depthsr_ros.evaluation import costmap
from depthsr_ros.evaluation.costmap import Record
from depthsr_ros.evaluation.obstacle_layer import SIDE_CELLS, ObstacleLayer, centres_m, traced
from depthsr_ros.simulation.courses import Obstacle, driven

POSE = driven(0, height_m=0.2)
POST = Obstacle(0, 1, 0.05, 0.05, top=1)


def points(*places):
    """From (x, height, z) in the world."""
    return np.array([(x, 0.2 - height, z) for x, height, z in places], np.float32).reshape(-1, 3)


def stepped_line(down, right):
    """Bresenham's line, cell by cell, cut at 60 cells' length."""
    longer, shorter = max(abs(down), abs(right)), min(abs(down), abs(right))
    along, beside = (np.sign(down) * SIDE_CELLS, np.sign(right))[:: 1 if abs(down) > abs(right) else -1]
    cells, error = [0], longer // 2
    for _ in range(int(min(1, 60 / max(np.hypot(down, right), 1)) * longer)):
        cell, error = cells[-1] + along, error + shorter
        if error >= longer:
            cell, error = cell + beside, error - longer
        cells.append(cell)
    return sorted(cells)


def test_rays_are_bresenhams_lines():
    start = 250 * SIDE_CELLS + 260
    for down, right in [(0, 0), (5, 5), *np.random.default_rng(0).integers(-90, 90, (60, 2))]:
        found = traced(start, np.array([start + down * SIDE_CELLS + right])) - start
        assert found.tolist() == stepped_line(down, right)


def test_only_near_points_in_the_height_band_mark_and_the_floor_clears():
    layer = ObstacleLayer()
    layer.update(points((0.01, 0.06, 1.01), (1, 0.04, 1), (-1, 2.1, 1), (0, 1, 2.6), (np.nan,) * 3), POSE)
    np.testing.assert_allclose(centres_m(np.flatnonzero(layer.marked)), [[0.025], [1.025]])
    layer.update(points(), POSE)
    assert layer.marked.sum() == 1
    layer.update(points((0.01, 0, 1.5)), POSE)
    assert not layer.marked.any()


def recorded(*clouds):
    record = Record()
    for cloud in clouds:
        record.update(points(*cloud), POSE, [POST])
    return record


def test_each_kind_of_failure_is_counted():
    post, ghost, floor = (0, 0.3, 1), (1, 0.3, 1), (2, 0, 2)
    raw = recorded(*[[post, floor]] * 4)
    one_late, two_late = recorded([], [post], [], []), recorded([], [], [post], [])
    assert (one_late.missed(raw), two_late.missed(raw)) == (0, 1)
    haunted, cleared = recorded([post, ghost], [], [], []), recorded([post, ghost], [floor], [], [])
    assert (len(raw.false_cells), len(haunted.false_cells), len(cleared.false_cells)) == (0, 1, 1)
    assert (haunted.stale_cells(raw, [POST]), cleared.stale_cells(raw, [POST])) == (1, 0)


def test_the_targets_are_judged_row_by_row():
    good = {
        "camera": "tof",
        "course": "box",
        "missed": 0,
        "raw_false_cells": 40,
        "false_cells": 2,
        "stale_cells": 0,
    }
    assert [row["holds"] for row in costmap.judged([good])] == ["yes"] * 4
    bad = {**good, "course": "leg", "raw_false_cells": 0, "false_cells": 1}
    assert [row["holds"] for row in costmap.judged([good, bad])] == ["yes", "NO", "yes", "NO"]


@pytest.mark.parametrize(
    "options",
    [
        "--camera 8x8 --camera 64x48",
        "--camera 8x8 --camera 64x48 --course leg --course person --fusion.frames 1",
        "--camera tof --course box --course leg",
    ],
)
def test_the_nav2_preset_holds_the_targets(options, tmp_path):
    output = tmp_path / "costmap.json"
    assert main(["evaluate", "--protocol", "costmap", *options.split(), "--json", str(output)]) == 0
    rows, targets = json.loads(output.read_text())["tables"].values()
    assert sum(row["raw_marks"] for row in rows) > 50
    assert [row for row in targets if row["holds"] != "yes"] == []
