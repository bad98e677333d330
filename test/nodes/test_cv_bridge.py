"""cv_bridge reads what we publish, we read what it writes, and preview_node is built on it."""

import numpy as np
import pytest
from support.node_rig import (
    TOPIC,
    Camera,
    Image,
    Rig,
    rig_fixture,  # noqa: F401
    scene,
)

from depthsr_ros import Upscaler
from depthsr_ros.nodes.harness.processes import node_command

cv_bridge = pytest.importorskip("cv_bridge")


@pytest.fixture(scope="module")
def live():
    with Rig() as rig:
        rig.upscaler()
        camera, outputs = Camera(rig), rig.listen(["image", "mask"])
        rig.connect(camera, outputs)
        yield rig, camera, outputs


@pytest.mark.parametrize("encoding", ["16UC1", "mono16", "32FC1"])
def test_frames_go_from_cv_bridge_through_the_node_and_back(live, encoding):
    rig, camera, outputs = live
    bridge = cv_bridge.CvBridge()
    depth = scene(23, 31) / np.float32(1000) if encoding == "32FC1" else scene(23, 31)
    depth[:12, 19:] = 0
    expected = Upscaler()(depth)
    out = rig.through(camera, outputs, bridge.cv2_to_imgmsg(depth, encoding))
    decoded = bridge.imgmsg_to_cv2(out["image"])
    assert decoded.dtype == depth.dtype
    np.testing.assert_array_equal(decoded, expected.depth)
    np.testing.assert_array_equal(bridge.imgmsg_to_cv2(out["mask"], "mono8"), expected.mask)


def test_the_preview_shows_input_beside_output_in_the_same_colours(rig):
    rig.upscaler({"input.unit_m": 0.0002})
    camera = Camera(rig)
    preview = rig.run(node_command("preview_node", remaps={"image": TOPIC}))
    outputs = {"preview": rig.collect(Image, "/depthsr_preview/image")}
    depth = 5 * scene()
    depth[12:, 20:] = 0
    message = rig.connect(camera, outputs, depth)["preview"]
    assert (message.encoding, message.header.frame_id) == ("bgr8", "optical")
    left, right = np.hsplit(cv_bridge.CvBridge().imgmsg_to_cv2(message, "bgr8").astype(int), 2)
    assert left.shape == (48, 64, 3)
    assert np.median(np.abs(left - right)) < 10
    for half in (left, right):
        (box_blue, _, box_red), (wall_blue, _, wall_red) = half[18, 24], half[40, 20]
        assert box_red > box_blue
        assert wall_blue > wall_red
        assert not half[40, 56].any()
    assert preview.stop() == 0
