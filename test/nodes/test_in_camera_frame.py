"""A shell stands in for rviz: what matters is what it is started with."""

import sys

from support.node_rig import TOPIC, Camera, rig_fixture, scene  # noqa: F401


def start(rig, tmp_path):
    viewer = tmp_path / "viewer"
    viewer.write_text('#!/bin/sh\necho "opened with $*"\nexec sleep 120\n')
    viewer.chmod(0o755)
    arguments = [viewer, "-d", "my.rviz", "--ros-args", "-r", f"image:={TOPIC}"]
    process = rig.run([sys.executable, "-m", "depthsr_ros.nodes.in_camera_frame", *arguments])
    process.wait_for(TOPIC)
    return process


def test_the_viewer_gets_the_frame_of_the_first_image_and_hears_ctrl_c(rig, tmp_path):
    process, camera = start(rig, tmp_path), Camera(rig)
    rig.until(lambda: "opened with" in process.output, meanwhile=lambda: camera.send(scene()))
    assert "opened with -f optical -d my.rviz --ros-args" in process.output
    assert process.stop() == -2


def test_ctrl_c_before_an_image_opens_nothing(rig, tmp_path):
    process = start(rig, tmp_path)
    assert process.stop() == 0
    assert "opened with" not in process.output
