import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import yaml

from depthsr_ros.cli.main import main
from depthsr_ros.files.depth_files import read_depth, write_depth
from depthsr_ros.settings import Settings
from depthsr_ros.upscaler import Upscaler

cv2 = pytest.importorskip("cv2")

INTRINSICS = ("--intrinsics", 30, 30, 15.5, 11.5)


def scene(shift=0):
    depth = np.full((24, 32), 9003, np.uint16)
    depth[4:14, 4 + shift : 14 + shift] = 5001
    depth[18:20, 24:26] = 0
    depth[12:, :12] = 65535
    return depth


def upscale(*arguments):
    return main(["upscale", *map(str, arguments)])


def read_ply(path):
    return np.frombuffer(path.read_bytes().partition(b"end_header\n")[2], "<f4").reshape(-1, 3)


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "in").mkdir()
    for index in range(7):
        write_depth(tmp_path / "in" / f"1305.{index}.png", scene(index))
    return tmp_path / "in"


@pytest.mark.parametrize(
    ("source", "target", "dtype"),
    [
        ("a.png", "b.png", "u2"),
        ("a.PNG", "b.npy", "u2"),
        ("a.tiff", "b.tif", "f4"),
        ("a.npy", "b.tiff", "f4"),
    ],
)
def test_one_image_gives_the_librarys_pixels(tmp_path, source, target, dtype):
    depth = scene() if dtype == "u2" else scene().astype(dtype) / 5000
    write_depth(tmp_path / source, depth)
    assert upscale(tmp_path / source, tmp_path / target, "--scale", 3, "--points", "--mask", *INTRINSICS) == 0
    expected = Upscaler(scale=3)(depth)
    np.testing.assert_array_equal(read_depth(tmp_path / target), expected.depth)
    np.testing.assert_array_equal(
        cv2.imread(str(tmp_path / "b.mask.png"), cv2.IMREAD_UNCHANGED), expected.mask
    )
    z = expected.depth[expected.depth > 0] * (0.001 if dtype == "u2" else 1)
    points = read_ply(tmp_path / "b.ply")
    np.testing.assert_allclose(points[:, 2], z, atol=1e-5)
    assert points[0, 0] == pytest.approx(-47.5 / 90 * z[0], abs=1e-5)


def test_a_folder_keeps_its_names_and_skips_what_is_not_depth(tmp_path, folder, capsys):
    cv2.imwrite(str(folder / "colour.png"), np.zeros((8, 8, 3), np.uint8))
    (folder / "metadata.yaml").write_text("camera: kinect")
    assert upscale(folder, tmp_path / "out", "--points", "--mask", "--cloud.max_rate_hz", 1, *INTRINSICS) == 0
    output = capsys.readouterr().out
    assert "colour.png" in output and output.endswith("7 frames written, 0 skipped, 7 clouds\n")
    upscaler, written = Upscaler(), sorted((tmp_path / "out").glob("*.png"))
    assert [path.name for path in written] == [f"1305.{index}.png" for index in range(7)]
    for index, path in enumerate(written):
        expected = upscaler(scene(index))
        np.testing.assert_array_equal(read_depth(path), expected.depth)
        np.testing.assert_array_equal(cv2.imread(str(path.parent / "mask" / path.name), 0), expected.mask)
        assert len(read_ply(path.with_suffix(".ply"))) == np.count_nonzero(expected.depth)
    assert upscale(folder, tmp_path / "out", "--overwrite") == 0
    assert len(list((tmp_path / "out").iterdir())) == 7


@pytest.mark.parametrize(("name", "unit_m"), [("a.png", 0.0002), ("a.npy", 0.001)])
def test_files_keep_their_unit_and_clouds_are_in_metres(tmp_path, name, unit_m):
    depth = scene() if name == "a.png" else np.where(scene() < 65535, scene(), 0).astype(np.float32)
    write_depth(tmp_path / name, depth)
    target = tmp_path / "out" / name
    assert upscale(tmp_path / name, target, "--input.unit_m", unit_m, "--points", *INTRINSICS) == 0
    result = read_depth(target)
    assert result.dtype == depth.dtype
    assert (result[0, 60], result[16, 16]) == pytest.approx((9003, 5001), abs=0.5)
    assert not result[-1, 0] > 0
    np.testing.assert_allclose(
        read_ply(target.with_suffix(".ply"))[:, 2], result[result > 0] * unit_m, atol=unit_m
    )


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["colour.png", "out.png"], "colour.png"),
        (["only_colour", "out"], "colour.png"),
        (["metres.npy", "out.png"], "PNG cannot hold"),
        (["metres.npy", "out.jpg"], "ends in .png"),
        (["metres.npy", "out.npy", "--points"], "--intrinsics"),
        (["metres.npy", "out.npy", "--points", "--intrinsics", 0, 0, 1, 1], "focal"),
        (["metres.npy", "taken.npy", "--points", *INTRINSICS], "taken.ply already exists"),
        (["twins", "out", "--mask"], "would share"),
        (["empty", "out"], "no depth images"),
    ],
)
def test_bad_input_gets_one_line_and_writes_nothing(tmp_path, monkeypatch, capsys, arguments, cause):
    monkeypatch.chdir(tmp_path)
    for name in ("only_colour", "twins", "empty"):
        (tmp_path / name).mkdir()
    for name in ("colour.png", "only_colour/colour.png"):
        cv2.imwrite(name, np.zeros((8, 8, 3), np.uint8))
    for name in ("metres.npy", "twins/a.npy", "twins/a.tiff"):
        write_depth(name, np.ones((8, 8), np.float32))
    (tmp_path / "taken.ply").touch()
    before = set(tmp_path.rglob("*"))
    assert upscale(*arguments) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line
    assert set(tmp_path.rglob("*")) == before


def test_only_bags_need_the_bag_libraries(tmp_path, folder):
    script = (
        "import sys; sys.modules['rosbags'] = None; from depthsr_ros.cli.main import main; sys.exit(main())"
    )
    command = [sys.executable, "-c", script, "upscale"]
    assert b"7 frames written" in subprocess.check_output([*command, folder, tmp_path / "out"], timeout=300)
    (tmp_path / "in.bag").touch()
    done = subprocess.run(
        [*command, tmp_path / "in.bag", tmp_path / "out.bag"], capture_output=True, text=True, timeout=300
    )
    (line,) = done.stderr.splitlines()
    assert done.returncode == 1 and "`bags` extra" in line


@pytest.mark.parametrize("preset", ["nav2", "moveit", "rtabmap"])
def test_the_nodes_presets_are_read(tmp_path, folder, preset):
    path = Path(__file__).parents[2] / "config" / f"{preset}.yaml"
    (section,) = yaml.safe_load(path.read_text()).values()
    assert upscale(folder / "1305.0.png", tmp_path / "out.png", "--params-file", path) == 0
    expected = Upscaler(Settings().updated(section["ros__parameters"]).for_upscaler())(scene())
    np.testing.assert_array_equal(read_depth(tmp_path / "out.png"), expected.depth)
