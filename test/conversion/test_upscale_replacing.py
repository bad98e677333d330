"""What --overwrite may remove, and how much room an output takes."""

import re
import shutil

import cv2
import numpy as np
import pytest
from support.bag_builders import FORMATS, depth_frame, snapshot

from depthsr_ros.cli.main import main
from depthsr_ros.conversion.room import size_on_disk
from depthsr_ros.files.depth_files import read_depth, write_depth
from depthsr_ros.files.ply import write_ply
from depthsr_ros.recordings.opening import open_recording

EVERYTHING = ("--points", "--mask", "--intrinsics", 30, 30, 15.5, 11.5)


def upscale(*arguments):
    return main(["upscale", *map(str, arguments)])


def write_frames(folder, names=("0", "1", "2")):
    folder.mkdir(exist_ok=True)
    for index, name in enumerate(names):
        write_depth(folder / f"{name}.png", depth_frame(index))
    return folder


def write_scan(path):
    path.write_text("ply\nformat ascii 1.0\ncomment my scanner\nelement vertex 0\nend_header\n")


def write_photo(path):
    cv2.imwrite(str(path), np.zeros((48, 64, 3), np.uint8))


@pytest.fixture
def kept(tmp_path, capsys):
    def check(*arguments):
        before = snapshot(tmp_path)
        assert upscale(*arguments, "--overwrite") == 1
        assert "is not replaced" in capsys.readouterr().err
        assert snapshot(tmp_path) == before

    return check


@pytest.mark.parametrize(
    "add",
    [
        lambda out: write_scan(out / "0.ply"),
        lambda out: write_ply(out / "kitchen.ply", np.ones((1, 3))),
        lambda out: write_frames(out),
        lambda out: write_frames(out, ["another_take"]),
        lambda out: write_depth(out / "mask" / "0.png", depth_frame()),
        lambda out: shutil.copy(out / "mask" / "0.png", out / "mask" / "drawn.png"),
        lambda out: (out / "meshes.ply").mkdir(),
    ],
)
def test_a_folder_with_anything_of_the_users_is_kept(tmp_path, kept, add):
    assert upscale(write_frames(tmp_path / "in"), tmp_path / "out", *EVERYTHING) == 0
    add(tmp_path / "out")
    kept(tmp_path / "in", tmp_path / "out", *EVERYTHING)


@pytest.mark.parametrize(("names", "scale"), [(("5", "6"), 3), (("0", "1"), 1)])
def test_an_earlier_result_is_replaced(tmp_path, names, scale):
    assert (
        upscale(write_frames(tmp_path / "old", names), tmp_path / "out", "--scale", scale, *EVERYTHING) == 0
    )
    assert upscale(write_frames(tmp_path / "in"), tmp_path / "out", "--scale", 1, "--overwrite") == 0
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == ["0.png", "1.png", "2.png"]


@pytest.mark.parametrize(
    ("name", "write"), [("out.ply", write_scan), ("out.png", write_photo), ("out.mask.png", write_photo)]
)
def test_the_users_file_where_one_images_output_goes_is_kept(tmp_path, kept, name, write):
    write(tmp_path / name)
    kept(write_frames(tmp_path / "in") / "0.png", tmp_path / "out.png", *EVERYTHING)


def test_so_is_a_cloud_like_ours_that_has_no_image_beside_it(tmp_path, kept):
    write_ply(tmp_path / "out.ply", np.ones((1, 3)))
    kept(write_frames(tmp_path / "in") / "0.png", tmp_path / "out.png", *EVERYTHING)


def test_pngs_become_tiffs_to_hold_metres(tmp_path):
    assert upscale(write_frames(tmp_path / "in"), tmp_path / "out", "--output.encoding", "32FC1") == 0
    assert read_depth(tmp_path / "out" / "2.tiff")[0, 0] == pytest.approx(2, abs=0.01)


@pytest.mark.parametrize("kind", ["humble", "ros1"])
def test_another_recording_is_kept(tmp_path, kept, kind):
    (tmp_path / "other").mkdir()
    kept(FORMATS[kind](tmp_path), FORMATS[kind](tmp_path / "other"))


def test_notes_in_a_converted_bag_are_kept_unless_they_are_copies(tmp_path, kept):
    source, target = FORMATS["humble"](tmp_path), tmp_path / "out"
    (source / "notes.txt").write_text("take 1")
    assert upscale(source, target, "--compressed") == upscale(source, target, "--overwrite") == 0
    (target / "notes.txt").write_text("take 1 came out well")
    kept(source, target)


@pytest.mark.parametrize("kind", ["humble", "jazzy-mcap", "ros1"])
def test_compressed_depth_holds_the_same_pixels_and_finds_its_calibration(tmp_path, kind):
    source = FORMATS[kind](tmp_path)
    plain, small = (tmp_path / f"{name}{source.suffix}" for name in ("plain", "small"))
    assert upscale(source, plain) == upscale(source, small, "--compressed") == 0
    assert size_on_disk(small) < size_on_disk(plain)
    with (
        open_recording(plain, topic="/depthsr/image") as one,
        open_recording(small, topic="/depthsr/image") as other,
    ):
        assert (other.topic, other.frame_count) == ("/depthsr/image/compressedDepth", 6)
        for expected, frame in zip(one.frames(), other.frames(), strict=True):
            np.testing.assert_array_equal(frame.read(), expected.read())
            assert (frame.stamp_s, frame.camera) == (expected.stamp_s, expected.camera)


@pytest.mark.parametrize(
    ("make", "options"),
    [
        (FORMATS["humble"], ()),
        (FORMATS["jazzy-mcap"], ("--cloud.max_rate_hz", 10)),
        (FORMATS["humble-message"], ()),
        (FORMATS["ros1-lz4"], ()),
        (lambda parent: write_frames(parent / "in"), ()),
    ],
)
def test_the_size_is_foreseen_and_too_small_a_disk_refused(tmp_path, capsys, monkeypatch, make, options):
    source = make(tmp_path)
    target, options = tmp_path / f"out{source.suffix}", (*options, *EVERYTHING, "--scale", 4)
    assert upscale(source, target, *options) == 0
    number, unit = re.search(r"will take about (\S+) ([kM])B", capsys.readouterr().err).groups()
    size = size_on_disk(target)
    assert float(number) * {"k": 1e3, "M": 1e6}[unit] == pytest.approx(size, rel=0.3)
    usage, before = shutil.disk_usage(tmp_path)._replace(free=size // 3), snapshot(tmp_path)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    assert upscale(source, tmp_path / f"again{source.suffix}", *options) == 1
    assert "make room" in capsys.readouterr().err and snapshot(tmp_path) == before


def test_a_preset_yields_to_options(tmp_path):
    source = write_frames(tmp_path / "in") / "0.png"
    assert upscale(source, tmp_path / "a.png", "--preset", "rtabmap") == 0
    assert upscale(source, tmp_path / "b.png", "--preset", "rtabmap", "--scale", 3) == 0
    assert (read_depth(tmp_path / "a.png").shape, read_depth(tmp_path / "b.png").shape) == (
        (24, 32),
        (72, 96),
    )
