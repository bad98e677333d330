"""Recordings as other programs save them."""

import dataclasses
import gzip
import struct

import numpy as np
import pytest
import zstandard
from support.bag_builders import (
    DEPTH,
    START_NS,
    Entry,
    Messages,
    depth_frame,
    points_of,
    write_humble,
    write_ros1,
)
from support.realsense_recorder import record_wall

from depthsr_ros import Upscaler
from depthsr_ros.bags.reader import DepthBag
from depthsr_ros.cli.main import main
from depthsr_ros.files.depth_files import read_depth

ros2 = Messages()
SENSOR = "/device_0/sensor_0"
WALL = np.full((24, 32), 4000, np.uint16)


def upscale(*arguments):
    return main(["upscale", *map(str, arguments)])


def cloud_of(source, *options):
    target = source.with_stem("out")
    assert upscale(source, target, "--points", "--scale", 1, *options) == 0
    with DepthBag(target, "/depthsr/image") as bag:
        return points_of(next(bag.messages("/depthsr/points"))[1])


def text(topic, data):
    kind = "std_msgs/msg/String"
    return Entry(topic, kind, START_NS, bytes(ros2.store.serialize_cdr(ros2.store.types[kind](data), kind)))


def test_the_sdks_own_recording_gives_the_sdks_own_cloud(tmp_path):
    expected = record_wall(tmp_path / "in.db3")
    np.testing.assert_allclose(cloud_of(tmp_path / "in.db3"), expected, atol=0.0007)


def sdk_entries(*units):
    """As release 2.58 records: each message is packed, and the calibration is text."""
    lens = "width=32;height=24;fx=40;ppx=16;fy=20;ppy=12;model=None;coeffs=0,0,0,0,0"
    entries = [text(f"{SENSOR}/option/Depth_Units/value", unit) for unit in units]
    entries += [
        text(f"{SENSOR}/Depth_0/camera_info", lens),
        ros2.image(0, WALL, f"{SENSOR}/Depth_0/image/data"),
    ]
    return [dataclasses.replace(entry, data=zstandard.compress(entry.data)) for entry in entries]


def test_an_sdk_recording_of_packed_messages(tmp_path):
    cloud = cloud_of(write_humble(tmp_path / "in", sdk_entries("0.000100", "0.000100")))
    assert cloud[0, 0] == pytest.approx((-0.16, -0.24, 0.4))


@pytest.mark.parametrize("units", [("0.0001", "0.001"), ("0,0001",), ("0",), ("nan",)])
def test_a_unit_that_is_not_understood_is_not_defaulted(tmp_path, capsys, units):
    source = write_humble(tmp_path / "in", sdk_entries(*units))
    assert upscale(source, tmp_path / "out") == 1
    assert "Depth_Units" in capsys.readouterr().err
    assert cloud_of(source, "--input.unit_m", 0.00025)[0, 0, 2] == pytest.approx(1)


def test_the_sdks_lens_model_goes_out_under_its_ros_name(tmp_path):
    ros1 = Messages(ros1=True)
    info = ros1.info(0)
    named = info.data.replace(b"\x09\0\0\0plumb_bob", b"\x15\0\0\0Inverse Brown Conrady")
    source = write_ros1(tmp_path / "in.bag", [dataclasses.replace(info, data=named), ros1.image(0)])
    assert named != info.data and upscale(source, tmp_path / "out.bag") == 0
    with DepthBag(tmp_path / "out.bag", "/depthsr/image") as bag:
        assert bag.first_info().distortion_model == "plumb_bob"


@pytest.mark.parametrize("with_raw", [False, True])
def test_the_zstd_transport_alone_or_beside_its_raw_topic(tmp_path, with_raw):
    payload = struct.pack("<IIBII", 24, 32, 0, 64, 5) + b"16UC1" + gzip.compress(WALL.tobytes())
    data = np.frombuffer(payload, np.uint8)
    packed = ros2.entry(f"{DEPTH}/zstd", "sensor_msgs/msg/CompressedImage", 0, format="zstd", data=data)
    source = write_humble(tmp_path / "in", [ros2.info(0), packed, *[ros2.image(0, WALL)] * with_raw])
    np.testing.assert_allclose(cloud_of(source)[..., 2], 4)


@pytest.mark.parametrize(("background", "unit_m"), [(1e5, 0), (1e10, 0), (3e38, 0), (1e8, 0.001)])
def test_a_renders_background_is_out_of_range(tmp_path, background, unit_m):
    render = np.full((24, 32), background, np.float32)
    render[4:20, 8:24] = 200 / (unit_m or 1)
    render[10:12, 14:16] = background
    np.save(tmp_path / "in.npy", render)
    options = ["--input.unit_m", unit_m, "--points", "--intrinsics", 30, 30, 15.5, 11.5]
    assert upscale(tmp_path / "in.npy", tmp_path / "out.npy", *options) == 0
    z = np.frombuffer((tmp_path / "out.ply").read_bytes().partition(b"end_header\n")[2], "<f4")[2::3]
    assert len(z) == pytest.approx(4 * 252, abs=16) and z == pytest.approx(200)
    assert np.isposinf(read_depth(tmp_path / "out.npy")[[0, 22], [0, 30]]).all()


def test_a_dataset_of_arrays_keeps_each_format(tmp_path):
    folder = tmp_path / "in" / "depth"
    folder.mkdir(parents=True)
    np.savez(folder / "1.npz", millimetres=depth_frame())
    (folder / "2.raw").write_bytes(depth_frame().tobytes())
    (folder / "2_metadata.csv").write_text("Format,Z16\nResolution x,32\nResolution y,24\n")
    assert upscale(folder.parent, tmp_path / "out") == upscale(folder, tmp_path / "out", "--overwrite") == 0
    with np.load(tmp_path / "out" / "1.npz") as arrays:
        np.testing.assert_array_equal(arrays["millimetres"], read_depth(tmp_path / "out" / "2.png"))


@pytest.mark.parametrize("name", ["{}.npy", "1305031102.{}00000.npy"])
def test_a_folder_is_fused_only_on_request(tmp_path, name):
    (tmp_path / "in").mkdir()
    (tmp_path / "fused.yaml").write_text("/**:\n  ros__parameters:\n    fusion.frames: 8\n")
    frames = np.random.default_rng(0).normal(2, 0.008, (6, 96, 128)).astype(np.float32)
    for index, frame in enumerate(frames):
        np.save(tmp_path / "in" / name.format(index), frame)

    def last(*options):
        assert upscale(tmp_path / "in", tmp_path / "out", "--overwrite", *options) == 0
        return np.load(tmp_path / "out" / name.format(5))

    alone, fused = last(), last("--fusion.frames", 8)
    np.testing.assert_array_equal(alone, Upscaler()(frames[-1]).depth)
    np.testing.assert_array_equal(fused, last("--params-file", tmp_path / "fused.yaml"))
    assert np.std(fused) < 0.8 * np.std(alone)


@pytest.mark.parametrize(("encoding", "expected"), [("auto", 4000), ("16UC1", 800), ("32FC1", 0.8)])
def test_an_encoding_that_is_asked_for_has_its_own_unit(tmp_path, encoding, expected):
    np.save(tmp_path / "in.npy", WALL)
    options = ["--input.unit_m", 0.0002, "--output.encoding", encoding]
    assert upscale(tmp_path / "in.npy", tmp_path / "out.npy", *options) == 0
    np.testing.assert_allclose(read_depth(tmp_path / "out.npy"), expected, rtol=1e-6)
