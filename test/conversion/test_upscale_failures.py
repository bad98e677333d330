"""Each failure gives one line and a non-zero status, and leaves every file as it was."""

import signal
import subprocess
import sys

import cv2
import numpy as np
import pytest
from support.bag_builders import (
    FORMATS,
    Messages,
    depth_frame,
    read_connections,
    snapshot,
    write_humble,
    write_ros1,
)

from depthsr_ros.cli.main import main
from depthsr_ros.files.depth_files import write_depth

RUN = "import sys; from depthsr_ros.cli.main import main; sys.exit(main())"
# The process signals itself, so that the moment does not depend on the machine's load.
SIGNAL_AT_FOURTH_FRAME = """
import itertools, signal
from depthsr_ros.stream import Stream

def process(*arguments, real=Stream.__call__, count=itertools.count(1), **keywords):
    if next(count) == 4:
        signal.raise_signal({})
    return real(*arguments, **keywords)

Stream.__call__ = process
signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job starts with it ignored.
signal.signal(signal.SIGHUP, signal.SIG_DFL)  # So does one under nohup.
"""


def error_lines(text):
    return [line for line in text.splitlines() if not line.startswith("note: ")]


@pytest.fixture
def refused(tmp_path, capsys):
    def check(cause, *arguments):
        before = snapshot(tmp_path)
        capsys.readouterr()
        assert main(["upscale", *map(str, arguments)]) == 1
        output = capsys.readouterr()
        (line,) = error_lines(output.err)
        assert cause in line and not output.out
        assert snapshot(tmp_path) == before

    return check


def image_folder(parent, frames=6):
    (parent / "in").mkdir()
    for index in range(frames):
        write_depth(parent / "in" / f"{index}.png", depth_frame(index))
    return parent / "in"


def largest_file(path):
    files = [each for each in [path, *path.rglob("*")] if each.is_file() and each.name != "metadata.yaml"]
    return max(files, key=lambda each: (each.stat().st_size, each.name))


@pytest.mark.parametrize("kind", FORMATS)
def test_a_cut_off_bag(tmp_path, refused, kind):
    source = FORMATS[kind](tmp_path)
    file = largest_file(source)
    whole = file.read_bytes()
    for size in (len(whole) - 5, len(whole) // 2, 20, 0):
        file.write_bytes(whole[:size])
        refused("cut off", source, tmp_path / f"out{source.suffix}")


def test_a_recording_that_was_never_closed(tmp_path, refused):
    source, target = FORMATS["humble"](tmp_path), tmp_path / "out"
    (source / "recording_1.db3-wal").write_bytes(b"pages")
    refused("still being recorded", source, target)
    (source / "recording_1.db3").unlink()
    refused("recording_1.db3 is missing", source, target)
    metadata = source / "metadata.yaml"
    metadata.write_bytes(metadata.read_bytes()[:200])
    refused("metadata.yaml is cut off", source, target)
    metadata.unlink()
    refused("ros2 bag reindex", source, target)


@pytest.mark.parametrize(
    "kind", ["humble", "humble-message", "jazzy-mcap", "jazzy-mcap-chunks", "ros1", "ros1-lz4"]
)
def test_random_damage_never_gives_a_traceback(tmp_path, capsys, kind):
    source, rng = FORMATS[kind](tmp_path, 3), np.random.default_rng(5)
    file = largest_file(source)
    whole = file.read_bytes()
    for run in range(8):
        damaged = np.frombuffer(whole, np.uint8).copy()
        damaged[rng.integers(len(whole), size=6)] = rng.integers(256, size=6)
        file.write_bytes(damaged)
        target = tmp_path / f"out{run}{source.suffix}"
        assert (main(["upscale", str(source), str(target)]) == 0) == target.exists()


def test_a_bag_without_depth(tmp_path, refused):
    colour = write_humble(tmp_path / "in", [Messages().colour(0), Messages().colour(1)])
    refused("no depth topic; its image topics are: /camera/color/image_raw", colour, tmp_path / "out")
    refused("no depth topic", write_ros1(tmp_path / "empty.bag", []), tmp_path / "out.bag")
    refused("does not exist", tmp_path / "missing", tmp_path / "out")


def test_a_bag_of_which_no_frame_can_be_upscaled(tmp_path, refused):
    source = write_humble(tmp_path / "in", [Messages().image(0), Messages().image(1)])
    refused("input.radial needs a calibration", source, tmp_path / "out", "--input.radial", "true")


def test_a_change_of_format(tmp_path, refused):
    refused("name a .bag file", FORMATS["ros1"](tmp_path), tmp_path / "out.mcap")
    refused("name a folder", FORMATS["humble"](tmp_path), tmp_path / "out.bag")


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("scael: 3", "did you mean scale?"),
        ("input: {unit: 1}", "input.unit_m"),
        ("scale: 2.5", "params.yaml: scale"),
    ],
)
def test_a_wrong_setting_in_a_parameter_file(tmp_path, refused, line, cause):
    (tmp_path / "params.yaml").write_text(f"depthsr:\n  ros__parameters:\n    {line}\n")
    refused(cause, image_folder(tmp_path), tmp_path / "out", "--params-file", tmp_path / "params.yaml")


def test_an_output_is_replaced_only_when_asked_and_only_by_a_whole_one(tmp_path, refused):
    source, target = FORMATS["humble"](tmp_path), tmp_path / "out"
    assert main(["upscale", str(source), str(target), "--mask"]) == 0
    refused("already exists", source, target)
    refused("no images on", source, target, "--overwrite", "--topic", "/nowhere")
    assert main(["upscale", str(source), str(target), "--overwrite"]) == 0
    assert "/depthsr/mask" not in read_connections(target)


def test_a_folder_of_other_things_is_not_replaced(tmp_path, refused):
    (tmp_path / "documents").mkdir()
    (tmp_path / "documents" / "thesis.tex").write_text("three years")
    refused("is not replaced", FORMATS["humble"](tmp_path), tmp_path / "documents", "--overwrite")


@pytest.mark.parametrize("name", ["photo.png", "mask/labels.json"])
def test_only_depth_images_are_replaced_by_depth_images(tmp_path, refused, name):
    (tmp_path / "rgb" / "mask").mkdir(parents=True)
    (tmp_path / "rgb" / name).write_bytes(cv2.imencode(".png", np.zeros((4, 4, 3), np.uint8))[1].tobytes())
    refused("is not replaced", image_folder(tmp_path), tmp_path / "rgb", "--overwrite")


def test_a_folder_of_images_is_not_replaced_by_a_bag(tmp_path, refused):
    (tmp_path / "bag").mkdir()
    refused("is not replaced", FORMATS["humble"](tmp_path / "bag"), image_folder(tmp_path), "--overwrite")


@pytest.mark.parametrize("make", [FORMATS["humble"], image_folder])
def test_an_output_that_is_holds_or_lies_in_the_input(tmp_path, refused, make):
    (tmp_path / "data").mkdir()
    source, link = make(tmp_path / "data"), tmp_path / "link"
    link.symlink_to(source)
    for target in (source, source / "out", source / "a" / "b", link, link / "out", source / ".." / "in"):
        refused("is the input or lies inside it", source, target, "--overwrite")
    for given in (source, link):
        refused("holds the input", given, source.parent, "--overwrite")


def test_an_output_that_the_input_links_to(tmp_path, refused):
    originals, selection = image_folder(tmp_path), tmp_path / "selection"
    selection.mkdir()
    (selection / "0.png").symlink_to(originals / "0.png")
    refused("holds the input", selection, originals, "--overwrite")
    refused("is the input", selection / "0.png", originals / "0.png", "--overwrite")
    bag = FORMATS["ros1"](tmp_path)
    refused("is the input", bag, bag, "--overwrite")


def test_an_unwritable_output(tmp_path, refused):
    (tmp_path / "file").touch()
    refused("cannot write", FORMATS["humble"](tmp_path), tmp_path / "file" / "out")


@pytest.mark.parametrize(
    "make", [FORMATS["humble"], FORMATS["jazzy-mcap-file"], FORMATS["ros1"], image_folder]
)
def test_a_full_disk(tmp_path, make):
    resource = pytest.importorskip("resource")
    source = make(tmp_path)
    options = ["--points", "--intrinsics", "30", "30", "16", "12"]
    # Compiles and caches the kernels while there is room.
    assert main(["upscale", str(source), str(tmp_path / f"whole{source.suffix}"), *options]) == 0
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    limit = largest_file(tmp_path / f"whole{source.suffix}").stat().st_size * 3 // 4
    script = f"import resource; resource.setrlimit(resource.RLIMIT_FSIZE, ({limit}, {limits[1]})); {RUN}"
    before = snapshot(tmp_path)
    command = [sys.executable, "-c", script, "upscale", source, tmp_path / f"out{source.suffix}", *options]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300)
    (line,) = error_lines(done.stderr)
    assert done.returncode == 1 and "cannot write" in line
    assert snapshot(tmp_path) == before


@pytest.mark.parametrize(
    ("make", "number"),
    [
        (FORMATS["humble"], signal.SIGINT),
        (FORMATS["jazzy-mcap"], signal.SIGTERM),
        (FORMATS["jazzy-mcap"], signal.SIGHUP),
        (image_folder, signal.SIGINT),
    ],
)
def test_an_interruption(tmp_path, make, number):
    source = make(tmp_path)
    before = snapshot(tmp_path)
    command = [sys.executable, "-c", SIGNAL_AT_FOURTH_FRAME.format(int(number)) + RUN]
    done = subprocess.run(
        [*command, "upscale", source, tmp_path / "out"], capture_output=True, text=True, timeout=300
    )
    assert done.returncode == 130
    assert error_lines(done.stderr) == ["depthsr upscale: interrupted"]
    assert snapshot(tmp_path) == before
