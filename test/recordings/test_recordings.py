import dataclasses

import cv2
import numpy as np
import pytest
from support.bag_builders import FORMATS, PERIOD_NS, Messages, write_humble

from depthsr_ros.base.errors import FrameError
from depthsr_ros.recordings.opening import open_recording

ros2 = Messages()


def write_dataset(root, depth=(), colour=(), infrared=()):
    """The n-th depth image holds 1000 + n, and the n-th colour image is red, of 40 n."""
    pictures = {
        **{name: np.full((8, 8), 1000 + n, np.uint16) for n, name in enumerate(depth)},
        **{name: np.full((8, 8, 3), (0, 0, 40 * n), np.uint8) for n, name in enumerate(colour)},
        **{name: np.full((8, 8), 300, np.uint16) for name in infrared},
    }
    for name, pixels in pictures.items():
        (root / name).parent.mkdir(exist_ok=True)
        np.save(root / name, pixels) if name.endswith(".npy") else cv2.imwrite(str(root / name), pixels)


def numbers(recording):
    return [int(frame.read()[0, 0]) - 1000 for frame in recording.frames()]


def colour_numbers(recording):
    return [frame.colour and round(frame.colour.read()[0, 0, 0] / 40) for frame in recording.frames()]


@pytest.mark.parametrize(
    ("depth", "colour"),
    [
        ("frame-{:06}.depth.png", "frame-{:06}.color.png"),
        ("depth/{}.png", "color/{}.jpg"),
        ("depth_map/frame_{:03}.png", "color_map/frame_{}.png"),
        ("depth{:06}.png", "frame{:06}.jpg"),
        ("take{}-depth16.png", "take{}-RGB.png"),
        ("{}.png", "{}.jpg"),
        ("depth/13050311{:02}.160407.png", "rgb/13050311{:02}.175304.png"),
        ("depth/13050311{:02}160407000.png", "rgb/13050311{:02}155304000.png"),
        ("aligned_depth_to_color/{}.npy", "Color/{}.png"),
    ],
)
def test_the_usual_layouts_give_depth_in_order_with_its_colour(tmp_path, depth, colour):
    write_dataset(tmp_path, map(depth.format, (2, 9, 10)), map(colour.format, (1, 2, 10)))
    for folder in (tmp_path, (tmp_path / depth).parent):
        recording = open_recording(folder, colour="auto")
        assert (numbers(recording), colour_numbers(recording)) == ([0, 1, 2], [1, None, 2])
    assert open_recording(tmp_path).passed_over
    assert colour_numbers(open_recording(tmp_path)) == [None] * 3


@pytest.mark.parametrize(
    "other",
    [
        "take1-ir16",
        "1_Infrared",
        "IRImage1",
        "amplitude_1",
        "1.confidence",
        "infra2_1",
        "1_ab",
        "1_left",
        "1_conf",
        "leftirimage7",
    ],
)
def test_what_is_named_as_something_else_is_passed_over_and_counted(tmp_path, other):
    write_dataset(tmp_path, ["ir_camera_1_depth.png", "stairs.png"], infrared=[f"{other}.png"])
    recording = open_recording(tmp_path)
    assert numbers(recording) == [0, 1]
    (sentence,) = recording.passed_over
    assert "1 image" in sentence and other in sentence


def test_infrared_alone_is_refused_but_a_doubtful_word_is_not(tmp_path):
    write_dataset(tmp_path, ["a/noise_1.png"], infrared=["b/ir_1.png"])
    assert numbers(open_recording(tmp_path / "a")) == [0]
    with pytest.raises(ValueError, match=r"no depth images.*ir_1\.png"):
        open_recording(tmp_path / "b")


def test_a_doubtful_word_counts_beside_a_plain_name(tmp_path):
    write_dataset(tmp_path, ["1.png"], infrared=["1_conf.png"])
    assert numbers(open_recording(tmp_path)) == [0]


def test_stray_arrays_are_not_frames(tmp_path):
    write_dataset(tmp_path, ["depth/1.png", "depth/2.png", "sample.png"])
    np.save(tmp_path / "depth" / "K.npy", np.eye(3))
    assert numbers(open_recording(tmp_path)) == [0, 1]
    (tmp_path / "zones").mkdir()
    np.save(tmp_path / "zones" / "1.npy", np.full((4, 4), 1000))
    assert numbers(open_recording(tmp_path / "zones")) == [0]


def test_grey_images_are_frames_only_for_those_who_read_disparity(tmp_path):
    write_dataset(tmp_path, ["scan.npy"])
    cv2.imwrite(str(tmp_path / "cones.png"), np.ones((8, 8), np.uint8))
    assert [open_recording(tmp_path, with_grey=wanted).frame_count for wanted in (False, True)] == [1, 2]


def test_files_go_by_the_value_of_their_numbers(tmp_path):
    write_dataset(tmp_path, ["2.png", "9.45.png", "9.5.png", "10.PNG", "frame_9.npy", "frame_10.tif"])
    for name in ("._2.png", "notes.txt"):
        (tmp_path / name).touch()
    assert numbers(open_recording(tmp_path)) == list(range(6))


@pytest.mark.parametrize(
    ("name", "stamp_s"),
    [
        ("1305031102.25", 1305031102.25),
        ("cam0_Depth_1305031102250.0", 1305031102.25),
        ("1305031102250000", 1305031102.25),
        ("1305031102_250000000", 1305031102.25),
        ("12.250000", 12.25),
        ("000012", None),
    ],
)
def test_a_time_in_the_name_is_the_stamp(tmp_path, name, stamp_s):
    write_dataset(tmp_path, [f"{name}.png"])
    assert next(open_recording(tmp_path).frames()).stamp_s == stamp_s


def test_choices_that_cannot_be_made_are_named(tmp_path):
    write_dataset(tmp_path, ["depth_raw/a.png", "depth_filled/a.png"], ["rgb/b.png"])
    with pytest.raises(ValueError, match=r"depth_filled.*depth_raw"):
        open_recording(tmp_path)
    with pytest.raises(ValueError, match="no image in"):
        open_recording(tmp_path / "depth_raw", colour=str(tmp_path / "rgb"))
    with pytest.raises(ValueError, match="not a bag"):
        open_recording(tmp_path / "depth_raw", topic="/depth")


def test_a_damaged_file_fails_only_when_it_is_read(tmp_path):
    write_dataset(tmp_path, ["1.png"])
    (tmp_path / "0.png").write_bytes(b"\x89PNG")
    bad, good = open_recording(tmp_path, unit_m=0.0002).frames()
    assert good.read_metres()[0, 0] == pytest.approx(0.2)
    with pytest.raises(FrameError, match=r"0\.png"):
        bad.read()


@pytest.mark.parametrize("kind", FORMATS)
def test_a_bags_colour_is_found_by_its_frame(tmp_path, kind):
    with open_recording(FORMATS[kind](tmp_path), colour="auto") as recording:
        assert [frame.colour.read()[0, 0, 0] for frame in recording.frames()] == list(range(6))
        assert (recording.colour_source, recording.passed_over) == ("/camera/color/image_raw", [])


def test_colour_is_paired_by_stamp_though_it_was_recorded_late(tmp_path):
    late = [ros2.colour(index) for index in (0, 1, 3)]
    late = [dataclasses.replace(entry, time_ns=entry.time_ns + 3 * PERIOD_NS) for entry in late]
    entries = sorted([*map(ros2.image, range(4)), *late], key=lambda entry: entry.time_ns)
    path = write_humble(tmp_path / "in", entries)
    with open_recording(path, colour="camera/color/image_raw") as recording:
        assert [frame.colour and frame.colour.read()[0, 0, 0] for frame in recording.frames()] == [
            0,
            1,
            None,
            3,
        ]
    with open_recording(path) as recording:
        assert "/camera/color/image_raw" in recording.passed_over[0]
