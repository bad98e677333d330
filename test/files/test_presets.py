"""The presets' clouds, judged by the rules of Nav2 and MoveIt under the settings that the docs give them."""

import re
from pathlib import Path

import numpy as np
import pytest
import yaml

from depthsr_ros import Stream
from depthsr_ros.files.parameter_file import read_parameters
from depthsr_ros.files.presets import PRESETS, preset_path

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs/cameras.md").read_text(encoding="utf-8")
RECIPES = {
    k: v for text in re.findall(r"```yaml\n(.*?)```", PAGE, re.S) for k, v in yaml.safe_load(text).items()
}
LENS = (60.0, 60.0, 31.5, 23.5)
CAMERA_HEIGHT_M = 0.3


def stream_with(preset):
    return Stream(intrinsics=LENS, **read_parameters(preset_path(preset)))


def nav2_points(cloud, role):
    """The points that reach a source with `role`: Nav2 applies the height band before anything else."""
    layer = RECIPES["obstacle_layer"]
    (source,) = (layer[name] for name in layer["observation_sources"].split() if layer[name][role])
    height_m = CAMERA_HEIGHT_M - cloud[0, :, 1]
    return cloud[0, (source["min_obstacle_height"] <= height_m) & (height_m <= source["max_obstacle_height"])]


@pytest.mark.parametrize("name", PRESETS)
def test_the_documented_path_is_the_preset(name):
    assert (ROOT / "config" / f"{name}.yaml").read_text() == preset_path(name).read_text()


def test_an_unknown_preset_lists_the_choices():
    with pytest.raises(ValueError, match="moveit, nav2"):
        preset_path("../nav2")


@pytest.mark.parametrize("preset", ["nav2", "moveit"])
def test_the_far_wall_shows_where_a_person_stood(preset):
    stream, wall = stream_with(preset), np.full((48, 64), 7000, np.uint16)
    person = wall.copy()
    person[:, 24:40] = 1500
    for stamp_s, depth, expected_m in [(1.0, person, 1.5), (1.25, wall, 7.0)]:
        cloud = stream(depth, stamp_s).cloud()
        points = nav2_points(cloud, "clearing") if preset == "nav2" else cloud[0]
        ahead = points[np.abs(points[:, 0] / points[:, 2]) < 0.1]
        assert len(ahead) > 20 and ahead[:, 2] == pytest.approx(expected_m, rel=0.01)


def test_a_noisy_floor_clears_and_does_not_mark():
    slope = (np.arange(48)[:, None] - LENS[3]) / LENS[1] + np.zeros(64)
    floor = np.where(slope > 0.1, CAMERA_HEIGHT_M / slope, np.nan)
    cloud = stream_with("nav2")(floor * np.random.default_rng(0).normal(1, 0.004, floor.shape), 1.0).cloud()
    assert len(nav2_points(cloud, "clearing")) == cloud.shape[1] > 200
    assert len(nav2_points(cloud, "marking")) == 0


def test_moveit_takes_five_clouds_a_second():
    stream, rng = stream_with("moveit"), np.random.default_rng(0)
    limit_hz, taken_s = RECIPES["depthsr"]["max_update_rate"], [-np.inf]
    for stamp_s in 1 + np.arange(300) / 30:
        if stream(np.full((48, 64), 1000, np.uint16), stamp_s).cloud() is not None:
            arrival_s = stamp_s + rng.uniform(0.010, 0.015)
            if not limit_hz or arrival_s - taken_s[-1] > 1 / limit_hz:  # Its cloudMsgCallback
                taken_s.append(arrival_s)
    assert len(taken_s) - 1 == 50


def test_the_rtabmap_recipe_aligns_depth_and_needs_no_robot():
    recipe = PAGE.partition("### RTAB-Map")[2].split("```")[1]
    assert "align_depth.enable:=true" in recipe and "frame_id:=camera_link" in recipe
    assert stream_with("rtabmap")(np.full((48, 64), 1000, np.uint16)).depth.shape == (48, 64)
