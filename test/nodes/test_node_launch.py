"""The launch files under the real `ros2 launch`. These need the package built and sourced."""

import os
import shutil
from pathlib import Path

import pytest
from support import bag_builders
from support.node_rig import (
    Camera,
    info_for,
    points,
    rig_fixture,  # noqa: F401
    scene,
)

from depthsr_ros.nodes.harness.processes import START_TIMEOUT_S

_PREFIXES = os.environ.get("AMENT_PREFIX_PATH", "").split(os.pathsep)
pytestmark = pytest.mark.skipif(
    not (
        shutil.which("ros2")
        and any(Path(prefix, "share/depthsr_ros/launch").is_dir() for prefix in _PREFIXES)
    ),
    reason="needs the ros2 command and an installed depthsr_ros",
)


def launch(rig, name, **arguments):
    given = [f"{key}:={value}" for key, value in arguments.items()]
    return rig.run(["ros2", "launch", "--noninteractive", "depthsr_ros", f"{name}.launch.py", *given])


def test_two_cameras_with_presets_in_two_namespaces(rig, tmp_path):
    (tmp_path / "mine.yaml").write_text(
        "/right/depthsr:\n  ros__parameters:\n    scale: 4\n    cloud.stride: 2\n"
    )
    left = launch(rig, "depthsr", camera="azure_kinect", namespace="left", preset="nav2")
    right = launch(
        rig, "depthsr", image="/tof/depth/z", namespace="right", scale=3, params_file=tmp_path / "mine.yaml"
    )
    for process, topic, name, shape in [
        (left, "/left/depth/image_raw", "left", (1, 12 * 16, 3)),
        (right, "/tof/depth/z", "right", (36, 48, 3)),
    ]:
        process.wait_for("Upscaling")
        out = rig.connect(
            Camera(rig, topic, info=info_for()), rig.listen(["points"], node=f"/{name}/depthsr"), scene()
        )
        assert points(out["points"]).shape == shape
        assert process.stop() == 0
        assert "process has finished cleanly" in process.output


def test_a_bag_plays_into_the_node(rig, tmp_path):
    clouds = rig.listen(["points"])["points"]
    launch(rig, "bag", bag=bag_builders.FORMATS["humble"](tmp_path), scale=3, speed=1).wait_for("Upscaling")
    assert rig.until(lambda: clouds)[0].width == 3 * bag_builders.WIDTH


def test_the_demo_gives_clouds(rig):
    clouds = rig.listen(["points"])["points"]
    launch(rig, "demo", rviz="false", scale=1, **{"cloud.stride": 2}).wait_for("Playing")
    assert rig.until(lambda: clouds, START_TIMEOUT_S)[0].width == 160


def test_a_bad_argument_starts_nothing(rig):
    process = launch(rig, "demo", rviz="false", scale="two")
    assert process.process.wait(START_TIMEOUT_S) == 1
    assert "scale must be a whole number" in process.output and "process started" not in process.output
