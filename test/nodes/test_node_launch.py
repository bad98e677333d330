"""The launch files under the real `ros2 launch`. These need the package built and sourced."""

import os
import re
import shutil
import signal
from pathlib import Path

import pytest
from support.node_rig import (
    Camera,
    info_for,
    points,
    rig_fixture,  # noqa: F401
    scene,
)
from support import bag_builders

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


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"scale": "two"}, "scale must be a whole number"),
        ({"preset": "nav"}, "moveit, nav2"),
        ({"presett": "nav2"}, "did you mean preset?"),
    ],
)
def test_a_bad_argument_starts_nothing(rig, arguments, message):
    process = launch(rig, "demo", rviz="false", **arguments)
    assert process.process.wait(START_TIMEOUT_S) == 1
    assert message in process.output and "process started" not in process.output


def test_the_trainer_writes_a_dictionary_and_the_launch_ends(rig, tmp_path):
    process = launch(rig, "train", output=tmp_path / "mine.npz", scale=2, atoms=8, patches=2000)
    assert process.process.wait(START_TIMEOUT_S) == 0
    assert (tmp_path / "mine.npz").exists()


def test_rviz_opens_in_the_frame_of_the_first_image_and_ends_with_the_upscaler(rig, tmp_path):
    """A shell script stands in for rviz, which needs a screen."""
    rviz, marker = tmp_path / "lib/rviz2/rviz2", tmp_path / "share/ament_index/resource_index/packages/rviz2"
    for path in (rviz, marker):
        path.parent.mkdir(parents=True)
        path.write_text('#!/bin/sh\necho "opened with $*"\nexec sleep 120\n')
    rviz.chmod(0o755)
    command = ["ros2", "launch", "-n", "depthsr_ros", "depthsr.launch.py", "camera:=orbbec", "rviz:=true"]
    process = rig.run(command, AMENT_PREFIX_PATH=os.pathsep.join([str(tmp_path), *_PREFIXES]))
    process.wait_for("Upscaling")
    camera = Camera(rig)
    rig.until(lambda: "opened with" in process.output, meanwhile=lambda: camera.send(scene()))
    assert Path(re.search(r"opened with -f optical -d (\S+)", process.output)[1]).is_file()
    os.kill(pids(process, "upscaler_node")[0], signal.SIGINT)
    process.process.wait(START_TIMEOUT_S)
    assert "SIGTERM" not in process.output


STAND_IN_FOR_NAV2 = """
from launch import LaunchDescription
from launch.actions import DeclareLaunchArgument, ExecuteProcess, OpaqueFunction

def start(context):
    seen = " ".join(f"{name}={value}" for name, value in sorted(context.launch_configurations.items()))
    return [ExecuteProcess(cmd=["sh", "-c", f"echo 'nav2 has {seen}.'; exec sleep 300"], output="screen")]

def generate_launch_description():
    defaults = {"params_file": "nav2.yaml", "namespace": "", "use_sim_time": "false"}
    declared = [DeclareLaunchArgument(name, default_value=value) for name, value in defaults.items()]
    return LaunchDescription([*declared, OpaqueFunction(function=start)])
"""
BRING_UP = """
from ament_index_python import get_package_share_directory
from launch import LaunchDescription
from launch.actions import DeclareLaunchArgument, IncludeLaunchDescription as Include
from launch.launch_description_sources import PythonLaunchDescriptionSource as Source

def generate_launch_description():
    ours = Source(get_package_share_directory("depthsr_ros") + "/launch/depthsr.launch.py")
    left = dict(camera="azure_kinect", namespace="left", preset="nav2", params_file="{folder}/left.yaml")
    parts = dict(
        left=Include(ours, launch_arguments=left.items()),
        right=Include(ours, launch_arguments=dict(image="/tof/depth/z", namespace="right").items()),
        nav2=Include(Source("{folder}/nav2.launch.py")),
    )
    return LaunchDescription([DeclareLaunchArgument("scale", default_value="7"), *map(parts.get, {order})])
"""


def pids(process, executable):
    pattern = rf"\[{executable}-\d+\]: process started with pid \[(\d+)\]"
    return list(map(int, re.findall(pattern, process.output)))


@pytest.mark.parametrize("order", [("left", "right", "nav2"), ("nav2", "left", "right")])
def test_two_cameras_start_beside_a_bring_up_which_outlives_one(rig, tmp_path, order):
    (tmp_path / "left.yaml").write_text(
        "/left/depthsr:\n  ros__parameters:\n    cloud: {stride: 4, min_columns: 1}\n"
    )
    (tmp_path / "nav2.launch.py").write_text(STAND_IN_FOR_NAV2)
    (tmp_path / "robot.launch.py").write_text(BRING_UP.format(folder=tmp_path, order=order))
    robot = rig.run(["ros2", "launch", "--noninteractive", tmp_path / "robot.launch.py"])
    robot.wait_for("nav2 has namespace= params_file=nav2.yaml scale=7 use_sim_time=false.")
    for name, topic, shape in [
        ("left", "/left/depth/image_raw", (1, 48)),
        ("right", "/tof/depth/z", (48, 64)),
    ]:
        robot.wait_for(f"Upscaling {topic}")
        camera, outputs = Camera(rig, topic, info=info_for()), rig.listen(["points"], node=f"/{name}/depthsr")
        assert points(rig.connect(camera, outputs)["points"]).shape[:2] == shape

    os.kill(pids(robot, "upscaler_node")[0], signal.SIGINT)
    robot.wait_for("process has finished cleanly")
    rig.pause(1)
    assert rig.through(camera, outputs, scene())["points"].width == 64
    assert "sending signal" not in robot.output
