import dataclasses
import struct

import numpy as np
import pytest
from support.bag_builders import (
    DEPTH,
    FOCAL,
    FORMATS,
    INFO,
    PERIOD_NS,
    START_NS,
    Entry,
    Messages,
    depth_frame,
    snapshot,
    write_humble,
    write_ros1,
)

from depthsr_ros.bags.reader import DepthBag
from depthsr_ros.recordings.bag import BagRecording

ros2 = Messages()


@pytest.mark.parametrize("kind", FORMATS)
def test_frames_come_in_order_with_the_latest_info(tmp_path, kind):
    path = FORMATS[kind](tmp_path)
    before = snapshot(tmp_path)
    with BagRecording(path, scratch=tmp_path) as recording:
        assert (recording.topic, recording.bag.info_topic) == (DEPTH, INFO)
        assert (recording.frame_count, recording.unit_m) == (6, 0)
        next(recording.frames())  # A pass that is given up does not disturb the next.
        frames = list(recording.frames())
    assert [frame.recorded_ns for frame in frames] == [START_NS + index * PERIOD_NS for index in range(6)]
    for index, frame in enumerate(frames):
        np.testing.assert_array_equal(frame.read(), depth_frame(index))
        assert frame.info.header.stamp == frames[max(index, 2)].message.header.stamp
        assert (frame.camera.width, frame.frame_id) == (32, frame.message.header.frame_id)
    assert snapshot(tmp_path) == before


def test_any_folder_name_will_do(tmp_path):
    with DepthBag(write_humble(tmp_path / "run #2 50%3F? ü.bag", ros2.recording())) as bag:
        assert len(list(bag.messages(DEPTH))) == 6


def test_infrared_and_colour_are_not_taken_for_depth(tmp_path):
    depth = "/ir_camera/depth/image"
    entries = [
        ros2.image(0, topic="/depth_camera/ir/image_raw", encoding="mono16"),
        ros2.image(0, topic="/kinect2/sd/image_ir"),
        ros2.colour(0, topic="/depth/colourised"),
        ros2.colour(0, topic=depth),  # One bad frame does not hide the topic.
        ros2.image(1, topic=depth),
        ros2.info(1, topic="/depth_camera/ir/camera_info"),
    ]
    path = write_humble(tmp_path / "in", entries)
    with DepthBag(path) as bag:
        assert (bag.image_topic, bag.info_topic, bag.first_info()) == (depth, "", None)
    with DepthBag(path, "kinect2/sd/image_ir", "/depth_camera/ir/camera_info") as bag:
        assert bag.image_topic == "/kinect2/sd/image_ir"
        assert bag.first_info().k[0] == FOCAL


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({}, f"several depth topics.*{DEPTH}, /rear/image$"),
        ({"topic": "/nowhere"}, f"no images on /nowhere.*{DEPTH}"),
        ({"topic": "/camera/color/image_raw"}, "no depth on /camera/color/image_raw.*rgb8"),
        ({"topic": DEPTH, "info_topic": "/nowhere"}, f"no camera_info on /nowhere.*{INFO}"),
    ],
)
def test_a_choice_that_cannot_be_made_lists_the_candidates(tmp_path, options, cause):
    path = write_humble(tmp_path / "in", [*ros2.recording(), ros2.image(9, topic="/rear/image")])
    with pytest.raises(ValueError, match=cause):
        DepthBag(path, **options)


def test_a_garbled_message_is_left_out(tmp_path):
    garbled = dataclasses.replace(ros2.image(1), data=b"\0\1\0\0short")
    with DepthBag(write_humble(tmp_path / "in", [ros2.image(0), garbled, ros2.image(2)])) as bag:
        assert [time_ns for time_ns, _ in bag.messages(DEPTH)] == [START_NS, START_NS + 2 * PERIOD_NS]


def test_a_realsense_sdk_recording_gives_its_unit_and_calibration(tmp_path):
    ros1, sensor = Messages(ros1=True), "/device_0/sensor_0"
    unit = struct.pack("<f", 0.00025)
    image = ros1.image(0, topic=f"{sensor}/Depth_0/image/data", encoding="mono16")
    entries = [
        Entry(f"{sensor}/option/Depth Units/value", "std_msgs/msg/Float32", 1, unit),
        ros1.info(0, topic=f"{sensor}/Depth_0/info/camera_info"),
        dataclasses.replace(image, data=image.data + unit),  # Newer releases append a field.
    ]
    with BagRecording(write_ros1(tmp_path / "in.bag", entries)) as recording:
        (frame,) = recording.frames()
        assert (frame.unit_m, frame.camera.k[0]) == (0.00025, FOCAL)
        np.testing.assert_array_equal(frame.read(), depth_frame())
