"""That the benchmarks do the work they name. No test here judges a time."""

import json
import platform
import struct
from dataclasses import replace
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from llvmlite import binding

from depthsr_ros.benchmark import commands, frames, peers, timing, widths
from depthsr_ros.benchmark.bench import following
from depthsr_ros.cli import bench_live
from depthsr_ros.cli.main import main
from depthsr_ros.messages.rvl import decode_rvl
from depthsr_ros.nodes.harness.soak import SoakResult


def wall_with_a_hole():
    frame = np.full((48, 64), 2000, np.uint16)
    frame[20:23, 30:33] = 0
    return frame


@pytest.fixture
def bench(tmp_path):
    def run(*options):
        cv2.imwrite(str(tmp_path / "frame.png"), 5 * wall_with_a_hole())
        common = ["--input.unit_m", "0.0002", "--seconds", "0.02", "--json", str(tmp_path / "speed.json")]
        assert main(["bench", str(tmp_path / "frame.png"), *common, *options]) == 0
        _, *tables = json.loads((tmp_path / "speed.json").read_text())["tables"].values()
        return [row for table in tables for row in table]

    return run


def test_jobs_take_turns_and_the_median_ignores_a_stall(monkeypatch):
    clock, order = SimpleNamespace(now=0.0), []
    monkeypatch.setattr(timing, "time", SimpleNamespace(perf_counter=lambda: clock.now))

    def work(seconds):
        clock.now += seconds
        order.append(seconds)

    ours, peer = timing.Job("ours", work, [1, 1, 1, 90]), timing.Job("peer", work, [4])
    row = timing.faster_than(peer, ours, 0, timing.Target("≥", 6))
    assert order == [1, 4] * 4 + [90, 4]
    assert (row["time_ms"], row["times_faster"], row["met"]) == (1000, 4, "no")
    assert timing.relative_to(ours, peer, 0, timing.Target("≤", 5))["met"] == "yes"


@pytest.mark.parametrize("hole_share", [0, 0.3, 1])
def test_the_rvl_that_is_timed_decodes_to_its_frame(hole_share):
    rng = np.random.default_rng(0)
    for shape in [(1, 1), (3, 5), (40, 50)]:
        frame = (rng.integers(1, 30000, shape) * (rng.random(shape) >= hole_share)).astype(np.uint16)
        assert np.array_equal(decode_rvl(memoryview(frames.encode_rvl(frame))), frame)


def test_rvl_encoding_by_hand():
    encoded = frames.encode_rvl(np.array([[0, 1000, 1001, 0]], np.uint16))
    assert encoded == struct.pack("<II", 4, 1) + bytes.fromhex("21F38A1200000000")


def clip_of(*depths):
    return frames.Clip(depths, (60.0, 60.0, 31.5, 23.5))


@pytest.mark.parametrize("size", [(16, 12), (20, 20), (200, 30), (160, 120)])
def test_a_resized_clip_shows_the_same_plane(size):
    def rays(clip):
        fx, fy, cx, cy = clip.intrinsics
        rows, columns = np.indices(clip.frames[0].shape)
        return 0.3 * (columns - cx) / fx + 0.2 * (rows - cy) / fy + 1

    clip = clip_of(np.rint(2000 / rays(clip_of(wall_with_a_hole()))).astype(np.uint16))
    resized = clip.resized(*size)
    assert resized.frames[0].shape == size[::-1]
    assert resized.frames[0] * rays(resized) == pytest.approx(2000, rel=0.015)


def test_a_clip_is_played_forth_and_back_with_stamps_that_advance():
    job = following("", lambda stamp_s, depth: (stamp_s, depth), [{"depth": number} for number in range(4)])
    stamps_s, order = zip(*(job.call(shot) for shot in [*job.inputs, *job.inputs]), strict=True)
    assert order == (0, 1, 2, 3, 2, 1) * 2
    assert np.diff(stamps_s) == pytest.approx(1 / 30)


def test_librealsense_filters_the_frames_it_is_given():
    try:
        import pyrealsense2  # noqa: F401
    except ImportError:  # Also when it is installed and libusb is not, which importorskip takes for a fault.
        pytest.skip("needs pyrealsense2")
    wall = wall_with_a_hole()
    with peers.realsense_filters(clip_of(wall, wall + 10 * (wall > 0).astype(np.uint16), wall // 2)) as job:
        first, blended, moved = (np.array(job.call(frame).get_data()) for frame in job.inputs[:3])
    assert (first == 2000).all() and (moved[:10] == 1000).all()
    assert 2000 < blended[0, 0] < 2010  # Only the temporal filter does that.


def test_each_width_is_timed_in_a_process_that_compiles_for_it(bench, monkeypatch):
    if platform.machine() != "x86_64":
        pytest.skip("needs x86")
    # numba's default for this process, so that no kernel is compiled anew.
    host = widths.Width("host", "sse2", binding.get_host_cpu_name(), {})
    monkeypatch.setattr(widths, "WIDTHS", (host, host._replace(feature="absent")))
    asked = []

    def run_depthsr(*arguments, **variables):
        asked.append(variables)
        commands.run_depthsr(*arguments)

    monkeypatch.setattr(widths, "run_depthsr", run_depthsr)
    rows = bench("--section", "widths")
    assert asked == [{"NUMBA_CPU_NAME": host.cpu_name, "NUMBA_CPU_FEATURES": ""}]
    assert [row["work"] for row in rows] == ["64×48 ×1", "64×48 ×2", "64×48 ×4"]
    assert all(row["time_ms"] > 0 and "met" not in row for row in rows)


@pytest.mark.parametrize(
    ("section", "figure", "row_count"),
    [("clouds", "times_as_long", 6), ("colour", "times_as_long", 3), ("compressed", "time_ms", 3)],
)
def test_a_section_gives_its_rows(bench, section, figure, row_count):
    assert [row[figure] > 0 for row in bench("--section", section)] == [True] * row_count


def test_the_command_converts_the_bag_that_is_made_for_it(tmp_path):
    commands.write_bag(tmp_path / "in", [wall_with_a_hole()] * 2)
    cost = commands.run_depthsr("upscale", tmp_path / "in", tmp_path / "out")
    assert "/depthsr/image" in (tmp_path / "out" / "metadata.yaml").read_text()
    assert cost.peak_mb > 10


def test_a_failed_command_is_an_error_and_not_a_time(tmp_path):
    with pytest.raises(ChildProcessError, match="does not exist"):
        commands.run_depthsr("upscale", tmp_path / "missing", tmp_path / "out")


def test_frames_of_two_sizes_are_refused(tmp_path, capsys):
    for name, frame in (("a.png", wall_with_a_hole()), ("b.png", wall_with_a_hole().T)):
        cv2.imwrite(str(tmp_path / name), frame)
    assert main(["bench", str(tmp_path)]) == 1
    assert "differ in size" in capsys.readouterr().err


def test_the_live_section_measures_the_node_beside_one_that_computes_nothing(bench, monkeypatch):
    pytest.importorskip("rclpy")
    monkeypatch.setattr(bench_live, "OTHER_CASES", ())
    for name in ("USUAL", "NOTHING", "NAV2"):
        case = getattr(bench_live, name)
        monkeypatch.setattr(
            bench_live, name, replace(case, size=(64, 48), options={**case.options, "idle_s": 0})
        )
    usual, nothing, nav2, ratio, *_ = bench("--section", "live", "--seconds", "0.05")
    assert ratio["value"] == pytest.approx(usual["latency_p99_ms"] / nothing["latency_p99_ms"])
    assert usual["memory_mb"] > nothing["memory_mb"] > 20
    assert 0 < nav2["rate_hz"] < 15


def test_the_soak_accounts_for_every_frame(bench):
    pytest.importorskip("rclpy")
    rows = bench("--section", "soak", "--soak-frames", "400", "--soak-size", "64", "48")
    figures = {row["figure"]: row["value"] for row in rows}
    assert figures["frames with a fault"] >= 12  # One of each kind.
    assert 400 - figures["clouds delivered"] == figures["frames that cannot be read"] > 0
    assert figures["times that fusion started afresh"] >= 3
    assert figures["frames unaccounted for"] == 0


def test_a_frame_that_vanishes_in_the_node_is_unaccounted_for():
    whole = SoakResult(100, 5, 2, 98, 100, 98, 2, 3, 1.0, [])
    assert whole.unaccounted == 0
    for count in ("delivered", "received", "published", "dropped"):
        assert replace(whole, **{count: getattr(whole, count) - 1}).unaccounted == 1
