"""replay_node, alone and into the upscaler; the demo."""

import os
import sys
from pathlib import Path

import cv2
import numpy as np
import PIL.Image
import pytest
from support.node_rig import (
    CameraInfo,
    Image,
    pixels,
    points,
    rig_fixture,  # noqa: F401
    scene,
)
from rosgraph_msgs.msg import Clock
from support import bag_builders

from depthsr_ros import Settings, Upscaler
from depthsr_ros.bags.reader import DepthBag
from depthsr_ros.cli.main import main
from depthsr_ros.files.depth_files import write_depth
from depthsr_ros.nodes.harness.live_benchmark import measure_live
from depthsr_ros.nodes.harness.processes import START_TIMEOUT_S, node_command


def stamp_of(message):
    return message.header.stamp.sec, message.header.stamp.nanosec


def test_a_folder_plays_once_in_order_in_millimetres_with_its_intrinsics(rig, tmp_path):
    for number in (10, 2, 1):
        write_depth(tmp_path / f"{number}.png", np.array([[5000 * number, 0, 65535, 8]], np.uint16))
    images, infos = rig.collect(Image, "/cam/depth"), rig.collect(CameraInfo, "/cam/camera_info")
    settings = {"source": tmp_path, "unit_m": 0.0002, "fx": 500, "cy": 7.0, "loop": False}
    replay = rig.run(
        node_command("replay_node", {**settings, "wait_for_subscriber": True}, {"image": "/cam/depth"})
    )
    rig.until(lambda: len(images) == 3 and infos)
    assert [pixels(image).tolist() for image in images] == [[[1000 * n, 0, 0, 2]] for n in (1, 2, 10)]
    assert list(infos[-1].k) == [500, 0, 1.5, 0, 500, 7, 0, 0, 1]
    assert infos[-1].header in [image.header for image in images]
    assert replay.process.wait(START_TIMEOUT_S) == 0


def test_the_simulated_camera_moves_and_needs_no_remapping(rig):
    rig.upscaler(remaps={"image": "image"})
    clouds = rig.listen(["points"])["points"]
    replay = rig.run(node_command("replay_node", {"width": 32, "height": 24}))
    rig.until(lambda: len(clouds) > 10)
    assert points(clouds[0]).shape == (48, 64, 3)
    assert 0.5 < np.nanmedian(points(clouds[0])[..., 2]) < 5
    assert clouds[0].data != clouds[10].data
    assert replay.stop() == 0


@pytest.mark.parametrize("kind", ["humble", "ros1"])
def test_a_bag_loops_under_its_own_name_with_the_clock(rig, tmp_path, kind):
    path = bag_builders.FORMATS[kind](tmp_path)
    with DepthBag(path) as bag:
        topic = bag.image_topic
        recorded = [(time_ns, stamp_of(image)) for time_ns, image in bag.messages(topic)]
    images, clocks = rig.collect(Image, topic), rig.collect(Clock, "/clock")
    rig.run(node_command("replay_node", {"source": path, "speed": 0.5, "wait_for_subscriber": True}))
    rig.until(lambda: len(images) > 2 * len(recorded))
    assert [stamp_of(image) for image in images[: 2 * len(recorded)]] == 2 * [stamp for _, stamp in recorded]
    times_ns = [clock.clock.sec * 10**9 + clock.clock.nanosec for clock in clocks]
    assert (min(times_ns), np.diff(times_ns).min() < 0) == (recorded[0][0], True)
    assert {time_ns for time_ns, _ in recorded} <= set(times_ns)


@pytest.mark.parametrize(
    ("settings", "words"),
    [({"source": "/no/such/folder.png"}, "/no/such/folder.png"), ({"cx": 3.0}, "need fx")],
)
def test_a_bad_source_ends_with_one_line(rig, settings, words):
    replay = rig.run(node_command("replay_node", settings))
    assert replay.process.wait(START_TIMEOUT_S) == 1
    assert words in replay.last_line
    assert "Traceback" not in replay.output


def test_the_live_benchmark_measures_the_frames_and_settings_it_is_given(tmp_path):
    write_depth(tmp_path / "frame.png", scene())
    settings = Settings().updated({"scale": 4, "cloud.stride": 2})
    seen = measure_live(
        settings, source=tmp_path, intrinsics=(40, 40, 15.5, 11.5), rate_hz=10, duration_s=2, idle_s=0.5
    )
    np.testing.assert_array_equal(seen.input_depth, scene())
    np.testing.assert_array_equal(seen.output_depth, Upscaler(scale=4)(scene()).depth)
    assert seen.points.shape == (48, 64, 3)
    assert 0 < seen.delivered <= seen.sent <= 25
    assert 0 < seen.latency_p50_ms <= seen.latency_p99_ms
    assert min(seen.first_frame_s, seen.memory_mb) > 0
    assert seen.idle_cpu_share >= 0


def test_the_demo_prints_its_figures_and_writes_a_picture_and_a_cloud(tmp_path, capsys):
    assert main(["demo", "--seconds", "1", "--output", str(tmp_path / "out")]) == 0
    assert " Hz" in (printed := capsys.readouterr().out)
    assert "p99" in printed
    assert cv2.imread(str(tmp_path / "out" / "before_after.png")).std() > 10
    with PIL.Image.open(tmp_path / "out" / "fusion.gif") as animation:
        assert animation.n_frames == 40
        raw, fused = np.hsplit(np.asarray(animation.convert("L"), float)[40:], 2)
    assert np.median(np.abs(fused[4:] - fused[:-4])) < np.median(np.abs(raw[4:] - raw[:-4]))
    body = (tmp_path / "out" / "cloud.ply").read_bytes().partition(b"end_header\n")[2]
    colours = np.frombuffer(body, [("xyz", "<f4", 3), ("rgb", "u1", 3)])["rgb"]
    assert len(colours) > 250_000 and colours.std() > 20


def test_only_a_bag_needs_the_bag_libraries(rig, tmp_path):
    (tmp_path / "rosbags.py").write_text("raise ModuleNotFoundError(name='rosbags')")
    path = os.pathsep.join([str(tmp_path), os.environ.get("PYTHONPATH", "")])
    simulated = rig.run(node_command("replay_node", {"max_frames": 1}), PYTHONPATH=path)
    bag = rig.run(node_command("replay_node", {"source": "a.mcap"}), PYTHONPATH=path)
    assert simulated.process.wait(START_TIMEOUT_S) == 0
    assert bag.process.wait(START_TIMEOUT_S) == 1
    assert "rosbags is not installed" in bag.last_line


def test_a_terminated_demo_ends_its_nodes_and_leaves_no_files(rig, tmp_path):
    program = "import sys; from depthsr_ros.cli.main import main; sys.exit(main())"
    demo = rig.run([sys.executable, "-c", program, "demo", "--output", tmp_path, "--seconds", "60"])
    listing = Path(f"/proc/{demo.process.pid}/task/{demo.process.pid}/children")
    rig.until(lambda: len(listing.read_text().split()) == 3, START_TIMEOUT_S)
    nodes = listing.read_text().split()
    demo.process.terminate()
    assert demo.process.wait(START_TIMEOUT_S) == 130
    assert not any(Path("/proc", node).exists() for node in nodes) and not any(tmp_path.iterdir())
