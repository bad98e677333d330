"""Colour and `output.encoding` through `depthsr upscale`."""

import cv2
import numpy as np
import pytest
from support.bag_builders import FORMATS, Messages, depth_frame, pixels_of, read_entries

from depthsr_ros.cli.main import main
from depthsr_ros.files.depth_files import read_depth, write_depth
from depthsr_ros.files.ply import is_our_ply

CLOUDS = ("--points", "--intrinsics", 30, 30, 15.5, 11.5)


def upscale(*arguments):
    return main(["upscale", *map(str, arguments)])


def ply_colours(path):
    header, _, body = path.read_bytes().partition(b"end_header\n")
    assert header.endswith(b"z\nproperty uchar red\nproperty uchar green\nproperty uchar blue\n")
    points = np.frombuffer(body, [("xyz", "<f4", 3), ("rgb", "u1", 3)])
    assert len(points) == 48 * 64 and is_our_ply(path)
    np.testing.assert_allclose(np.median(points["xyz"][:, 2]), 2.04, atol=0.05)
    return np.unique(points["rgb"], axis=0).tolist()


def test_a_folder_s_clouds_are_coloured_and_grey_where_the_colour_is_of_no_use(tmp_path, capsys):
    for folder in "depth", "colour":
        (tmp_path / folder).mkdir()
    for index in range(4):
        write_depth(tmp_path / f"depth/{index}.png", depth_frame())
    cv2.imwrite(str(tmp_path / "colour/0.png"), np.full((96, 128, 3), (3, 2, 250), np.uint8))
    cv2.imwrite(str(tmp_path / "colour/1.png"), np.zeros((72, 128, 3), np.uint8))
    assert upscale(tmp_path / "depth", tmp_path / "out", "--rgb", tmp_path / "colour", *CLOUDS) == 0
    colours = [ply_colours(tmp_path / f"out/{index}.ply") for index in range(4)]
    assert colours == [[[250, 2, 3]]] + 3 * [[[128] * 3]]
    out, notes = capsys.readouterr()
    assert notes.count("another aspect") == notes.count("has no image for") == 1
    assert "Left the colour out of 2 frames" in out


def test_each_cloud_of_a_bag_takes_the_colour_of_its_time(tmp_path):
    source = FORMATS["jazzy-mcap"](tmp_path)
    assert upscale(source, tmp_path / "out", "--points", "--rgb", "/camera/color/image_raw") == 0
    clouds = Messages().read(read_entries(tmp_path / "out"), "/depthsr/points")
    assert [field.name for field in clouds[0].fields] == ["x", "y", "z", "rgb"]
    assert [set(cloud.data.view("<u4")[3::4]) for cloud in clouds] == [{0x010101 * n} for n in range(6)]


def test_a_bag_s_depth_takes_the_encoding_that_is_asked_for(tmp_path):
    assert upscale(FORMATS["jazzy-mcap"](tmp_path), tmp_path / "out", "--output.encoding", "32FC1") == 0
    image = Messages().read(read_entries(tmp_path / "out"), "/depthsr/image")[0]
    assert image.encoding == "32FC1" and pixels_of(image)[16, 16] == pytest.approx(1, abs=0.005)


@pytest.mark.parametrize(
    ("encoding", "dtype", "expected"), [("auto", "u2", 10000), ("16UC1", "u2", 2000), ("32FC1", "f4", 2)]
)
def test_a_file_keeps_its_unit_unless_an_encoding_is_asked_for(tmp_path, encoding, dtype, expected):
    write_depth(tmp_path / "in.png", np.full((8, 8), 10000, np.uint16))
    options = "--input.unit_m", 0.0002, "--output.encoding", encoding
    assert upscale(tmp_path / "in.png", tmp_path / "out.tiff", *options) == 0
    result = read_depth(tmp_path / "out.tiff")
    assert result.dtype == dtype
    np.testing.assert_allclose(result, expected, rtol=1e-4)
