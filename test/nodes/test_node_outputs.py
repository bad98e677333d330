"""The compressed topics, QoS overrides, and the calibration that the outputs rest on."""

from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from support.node_rig import (
    BEST_EFFORT,
    TOPIC,
    Camera,
    CompressedImage,
    DurabilityPolicy,
    Image,
    ReliabilityPolicy,
    Rig,
    image_message,
    info_for,
    scene,
)

from depthsr_ros import Upscaler
from depthsr_ros.messages.image_message import decode_image
from depthsr_ros.nodes.harness.processes import START_TIMEOUT_S, node_command

OVERRIDES = {
    "qos_overrides./depthsr/points.publisher.reliability": "best_effort",
    "qos_overrides./depthsr/camera_info.publisher.durability": "transient_local",
    "qos_overrides./depthsr/pionts.publisher.depth": 1,
}


@pytest.fixture(scope="module")
def live():
    with Rig() as rig:
        node = rig.upscaler(OVERRIDES, {"~/image": "/big/image"})
        topics = {"depth": "/big/image/compressedDepth", "preview": "/depthsr/preview/compressed"}
        outputs = {name: rig.collect(CompressedImage, topic) for name, topic in topics.items()}
        camera = Camera(rig, info=info_for())
        rig.connect(camera, outputs)
        yield SimpleNamespace(rig=rig, node=node, camera=camera, outputs=outputs)


def test_the_compressed_topics_hold_the_depth_and_a_picture_of_it(live):
    out = live.rig.through(live.camera, live.outputs, scene())
    assert out["depth"].format == "16UC1; compressedDepth png"
    np.testing.assert_array_equal(decode_image(out["depth"]), Upscaler()(scene()).depth)
    assert {message.header.frame_id for message in out.values()} == {"optical"}
    picture = cv2.imdecode(np.frombuffer(out["preview"].data, np.uint8), cv2.IMREAD_COLOR)
    for half in np.hsplit(picture, 2):
        (box_blue, _, box_red), (wall_blue, _, wall_red) = half[18, 24], half[40, 20]
        assert box_red > box_blue and wall_blue > wall_red


def test_only_the_compressed_topics_are_rate_limited(live):
    rig, key = live.rig, "dropped.compressed rate limit"

    def send_too_soon():
        message = image_message(scene())
        message.header.stamp.nanosec = 33_000_000
        live.camera.send(message, rig.through(live.camera, live.outputs, scene())["depth"].header.stamp.sec)

    send_too_soon()
    rig.report(lambda report: report.get(key) == 1)
    images = rig.collect(Image, "/big/image")
    rig.connect(live.camera, {"image": images})
    send_too_soon()
    rig.until(lambda: any(image.header.stamp.nanosec for image in images))
    assert rig.report()[key] == 1
    assert not any(message.header.stamp.nanosec for message in live.outputs["depth"])


def test_qos_overrides_act_on_their_topic_alone_and_only_at_start_up(live):
    def offer(name):
        found = live.rig.until(lambda: live.rig.node.get_publishers_info_by_topic(f"/depthsr/{name}"))
        return found[0].qos_profile.reliability, found[0].qos_profile.durability

    assert offer("points") == (ReliabilityPolicy.BEST_EFFORT, DurabilityPolicy.VOLATILE)
    assert offer("camera_info") == (ReliabilityPolicy.RELIABLE, DurabilityPolicy.TRANSIENT_LOCAL)
    assert offer("mask") == (ReliabilityPolicy.RELIABLE, DurabilityPolicy.VOLATILE)
    assert not live.rig.set({"qos_overrides./depthsr/points.publisher.reliability": "reliable"}).successful
    assert live.node.output.count("Ignored a parameter") == 1 and "pionts" in live.node.output


@pytest.mark.parametrize(("policy", "value"), [("reliability", "mostly"), ("depth", "deep"), ("depth", -1)])
def test_a_bad_override_stops_start_up_with_one_line(live, policy, value):
    override = {f"qos_overrides./depthsr/points.publisher.{policy}": value}
    process = live.rig.run(node_command("upscaler_node", override, {"image": TOPIC}))
    live.rig.until(lambda: process.process.poll() is not None, START_TIMEOUT_S)
    assert process.stop() == 1
    assert "qos_overrides" in process.output and "Traceback" not in process.output


def test_a_camera_that_restarts_uncalibrated_keeps_its_cloud_and_the_diagnostics_say_so(live):
    rig, camera = live.rig, live.camera
    outputs = rig.listen(["points"], BEST_EFFORT)
    rig.connect(camera, outputs)
    camera.info.k = [0.0] * 9
    rig.report(lambda report: "old calibration" in report["message"], meanwhile=lambda: camera.send(scene()))
    assert rig.connect(camera, outputs)["points"].width == 64
    camera.info = info_for()
    rig.report(lambda report: report["message"] == "publishing", meanwhile=lambda: camera.send(scene()))
