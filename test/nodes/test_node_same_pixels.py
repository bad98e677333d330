"""The command and the node give the same bytes for a bag, with fusion on."""

import numpy as np
from support.node_rig import Camera, image_message, info_for, pixels, rig_fixture  # noqa: F401
from support import bag_builders
from support.bag_builders import DEPTH, INFO, Messages, depth_frame, read_entries, write_rosbag2

from depthsr_ros import Upscaler
from depthsr_ros.cli.main import main
from depthsr_ros.files.depth_files import read_depth

NAMES = ("image", "mask", "points")


def assert_same_through_command_and_node(rig, folder, frames, settings, calibrated):
    messages, names = Messages(), NAMES if calibrated else NAMES[:2]
    entries = [messages.info(0, INFO)] * calibrated + [messages.image(*each) for each in enumerate(frames)]
    write_rosbag2(folder / "in", entries)
    options = [text for name, value in settings.items() for text in (f"--{name}", str(value))]
    assert main(["upscale", str(folder / "in"), str(folder / "out"), "--points", "--mask", *options]) == 0
    written = read_entries(folder / "out")

    rig.upscaler(settings)
    info = info_for(bag_builders.HEIGHT, bag_builders.WIDTH, bag_builders.FOCAL) if calibrated else None
    camera, outputs = Camera(rig, DEPTH, info=info), rig.listen(names)
    rig.connect(camera, outputs)
    # One frame at a time, since a frame that a busy node skips would change the history.
    expected = zip(*(messages.read(written, f"/depthsr/{name}") for name in names), strict=True)
    for depth, converted in zip(frames, expected, strict=True):
        message, stamp = image_message(depth), converted[0].header.stamp
        message.header.stamp.nanosec = stamp.nanosec
        live = rig.through(camera, outputs, message, stamp.sec)
        assert [
            name
            for name, each in zip(names, converted, strict=True)
            if bytes(each.data) != bytes(live[name].data)
        ] == []

    assert not np.array_equal(pixels(live["image"]), Upscaler(**settings)(frames[-1]).depth)
    report = rig.report(lambda report: report["received"] == report["published"] + report["dropped"])
    assert report["fusion_resets.gap in time"] >= 1 and "fused_percent" in report


def test_a_bag_gives_identical_pixels_through_the_command_and_the_node(rig, tmp_path):
    rng = np.random.default_rng(0)
    noise = [rng.normal(1, 0.004, depth_frame().shape) for _ in range(8)]
    frames = [(depth_frame(index // 3) * each).astype(np.uint16) for index, each in enumerate(noise)]
    assert_same_through_command_and_node(rig, tmp_path, frames, {}, calibrated=True)


def test_so_does_a_bag_of_the_kinect_sequence(rig, tmp_path, shared_data):
    frames = list(map(read_depth, sorted((shared_data / "cameras" / "kinect1_640x480").glob("*.png"))[:10]))
    assert_same_through_command_and_node(rig, tmp_path, frames, {"input.unit_m": 0.0002}, calibrated=False)
