"""Cameras and subscribers that come, go, stall and differ in QoS; and why the node is silent."""

import signal
import sys

import numpy as np
from support.node_rig import (
    BEST_EFFORT,
    LATCHED,
    RELIABLE,
    TOPIC,
    Camera,
    CameraInfo,
    PointCloud2,
    info_for,
    pixels,
    rig_fixture,  # noqa: F401
    scene,
)


def test_cameras_of_either_reliability_connect_as_they_appear_and_restart(rig):
    node = rig.upscaler({"use_sim_time": True})  # With no /clock, so that ROS time stands still.
    reliable, best_effort = rig.listen(["points"], RELIABLE), rig.listen(["points"], BEST_EFFORT)
    outputs = {"rviz": reliable["points"], "nav2": best_effort["points"]}
    for qos, word in [(RELIABLE, "reliable"), (BEST_EFFORT, "best effort"), (RELIABLE, "reliable")]:
        camera = Camera(rig, qos=qos, info=info_for())
        rig.report(lambda report, word=word: report["input_reliability"] == word)
        assert rig.connect(camera, outputs)["nav2"].width == 64
        camera.close()
    assert node.stop() == 0
    assert "Traceback" not in node.output


def test_silence_is_explained_at_each_stage(rig):
    node = rig.upscaler()

    def says(*words, meanwhile=None):
        report = rig.report(
            lambda report: all(word in report["message"] for word in words), meanwhile=meanwhile
        )
        assert report["level"] != b"\x00"
        rig.until(lambda: words[-1] in node.output, meanwhile=meanwhile)
        return report["message"]

    Camera(rig, "/other/depth/image_rect_raw")
    Camera(rig, "/other/color/image_raw")
    assert "color" not in says(f"no publisher on {TOPIC}", "/other/depth/image_rect_raw")

    camera = Camera(rig)
    says(TOPIC, "no frames arrive")

    def send():
        camera.send(scene())

    idle = rig.report(lambda report: "no output has a subscriber" in report["message"], meanwhile=send)
    assert idle["dropped.no subscriber"] > 0 == idle["published"]

    rig.listen(["points"])
    says("/camera/depth/camera_info", "no camera_info has arrived", meanwhile=send)
    rig.connect(camera, rig.listen(["image"]))  # Depth flows all the same.

    camera.close()
    camera = Camera(rig, info=CameraInfo(width=32, height=24))
    says("camera_info is unusable", meanwhile=send)
    camera.info = info_for()
    report = rig.report(lambda report: report["message"] == "publishing", meanwhile=send)
    assert report["level"] == b"\x00"
    assert report["input_rate_hz"] > 0
    assert report["output_rate_hz"] > 0


def test_a_topic_of_another_type_is_named(rig):
    rig.node.create_publisher(PointCloud2, TOPIC, 1)
    rig.upscaler()
    rig.report(lambda report: "carries sensor_msgs/msg/PointCloud2" in report["message"])


def test_info_latched_before_the_node_started_is_used_and_survives_a_change(rig):
    rig.node.create_publisher(CameraInfo, "/elsewhere/info", LATCHED).publish(info_for())
    rig.upscaler(remaps={"camera_info": "/elsewhere/info"})
    camera, outputs = Camera(rig), rig.listen(["camera_info", "points"])
    assert rig.connect(camera, outputs)["camera_info"].k[0] == 80
    assert rig.set({"scale": 1}).successful
    assert rig.through(camera, outputs, scene())["camera_info"].k[0] == 40


def test_info_sent_late_and_once_is_used_where_it_fits(rig):
    rig.upscaler()
    camera, outputs = Camera(rig), rig.listen(["camera_info"])
    infos = rig.node.create_publisher(CameraInfo, "/camera/depth/camera_info", RELIABLE)
    rig.connect(camera, rig.listen())
    rig.until(infos.get_subscription_count)
    infos.publish(info_for(24, 32, focal_px=40))
    infos.publish(info_for(20, 20, focal_px=25))
    assert rig.connect(camera, outputs, scene(20, 20))["camera_info"].k[0] == 50
    assert rig.through(camera, outputs, scene(24, 32))["camera_info"].k[0] == 80


STALLING_SUBSCRIBER = """
import rclpy
from sensor_msgs.msg import PointCloud2
rclpy.init()
node = rclpy.create_node("viewer")
node.create_subscription(PointCloud2, "/depthsr/points", lambda _: print("got one", flush=True), 5)
try:
    rclpy.spin(node)
except BaseException:
    node.destroy_node()
"""


def test_a_frozen_reliable_subscriber_holds_nobody_up(rig):
    rig.upscaler()
    viewer = rig.run([sys.executable, "-c", STALLING_SUBSCRIBER])
    frame = scene(120, 160)
    camera, outputs = Camera(rig, info=info_for(120, 160)), rig.listen(["points"])
    rig.until(lambda: "got one" in viewer.output, meanwhile=lambda: camera.send(frame))
    rig.connect(camera, outputs, frame)
    viewer.process.send_signal(signal.SIGSTOP)
    try:
        for _ in range(160):  # More bytes than the segment holds.
            assert rig.through(camera, outputs, frame)["points"].width == 320
    finally:
        viewer.process.send_signal(signal.SIGCONT)


def test_two_cameras_work_side_by_side_in_two_namespaces(rig):
    for name, scale in [("left", 1), ("right", 2)]:
        rig.upscaler({"scale": scale}, {"__ns": f"/{name}", "image": "depth/image_raw"})
    for name, scale, millimetres in [("left", 1, 1500), ("right", 2, 2500)]:
        camera = Camera(rig, f"/{name}/depth/image_raw", info=info_for())
        outputs = rig.listen(["image", "points"], node=f"/{name}/depthsr")
        out = rig.connect(camera, outputs, np.full((24, 32), millimetres, np.uint16))
        np.testing.assert_array_equal(pixels(out["image"]), np.full((24 * scale, 32 * scale), millimetres))
        rig.report(lambda report: report["published"] > 0, node=f"{name}/depthsr")
