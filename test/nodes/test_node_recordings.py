"""Other programs' recordings and transports, into the live node."""

import gzip
import struct

import numpy as np
from support.node_rig import points, rig_fixture  # noqa: F401
from support import bag_builders
from support.realsense_recorder import record_wall

from depthsr_ros.nodes.harness.processes import START_TIMEOUT_S, node_command


def first_cloud(rig, source, topic):
    rig.upscaler({"scale": 1}, {"image": topic})
    clouds = rig.listen(["points"])["points"]
    rig.run(node_command("replay_node", {"source": source}))
    rig.until(lambda: clouds, timeout_s=START_TIMEOUT_S)
    return points(clouds[0])


def test_the_sdks_own_recording_plays_in_metres(rig, tmp_path):
    expected = record_wall(tmp_path / "in.db3")
    cloud = first_cloud(rig, tmp_path / "in.db3", "/device_0/sensor_0/Depth_0/image/data")
    np.testing.assert_allclose(cloud, expected, atol=0.0007)


def test_the_zstd_transport(rig, tmp_path):
    ros2, topic = bag_builders.Messages(), f"{bag_builders.DEPTH}/zstd"
    pixels = gzip.compress(np.full((24, 32), 1500, "<u2").tobytes())
    data = np.frombuffer(struct.pack("<IIBII", 24, 32, 0, 64, 5) + b"16UC1" + pixels, np.uint8)
    packed = ros2.entry(topic, "sensor_msgs/msg/CompressedImage", 0, format="zstd", data=data)
    source = bag_builders.write_humble(tmp_path / "in", [ros2.info(0), packed])
    np.testing.assert_allclose(first_cloud(rig, source, topic)[..., 2], 1.5)
