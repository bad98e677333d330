"""That the benchmarks do the work they name. No test here judges a time."""

import json
import struct
from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from depthsr_ros.benchmark import commands, frames, peers, timing
from depthsr_ros.cli import bench_live
from depthsr_ros.cli.main import main
from depthsr_ros.messages.rvl import decode_rvl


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


@pytest.mark.parametrize("size", [(16, 12), (20, 20), (200, 30), (160, 120)])
def test_fitting_invents_no_depth(size):
    fitted = frames.fitted(wall_with_a_hole(), *size)
    assert fitted.shape == size[::-1] and set(fitted.ravel()) <= {0, 2000}


def test_the_opencv_chain_fills_and_upscales():
    job = peers.opencv_chain([wall_with_a_hole()], 2)
    output = job.call(job.inputs[0])
    assert output.dtype == np.uint16 and output == pytest.approx(np.full((96, 128), 2000), abs=2)


def test_librealsense_fills_the_frames_it_is_given():
    try:
        import pyrealsense2  # noqa: F401
    except ImportError:  # Also when it is installed and libusb is not, which importorskip takes for a fault.
        pytest.skip("needs pyrealsense2")
    with peers.realsense_filters([wall_with_a_hole() // (1 + number) for number in range(20)]) as job:
        for number in (0, 19):
            assert (np.asarray(job.call(job.inputs[number]).get_data()) == 2000 // (1 + number)).all()


@pytest.mark.parametrize(
    ("section", "figure", "row_count"),
    [("threads", "speed-up", 3), ("clouds", "times_as_long", 4), ("decoding", "times_faster", 1)],
)
def test_a_section_gives_its_rows(bench, section, figure, row_count):
    assert [row[figure] > 0 for row in bench("--section", section)] == [True] * row_count


def test_targets_are_not_judged_on_frames_of_another_size(bench):
    rows = bench("--section", "peers")
    assert [row["work"] for row in rows[:2]] == ["64×48 ×2", "64×48 ×4"]
    assert not any("met" in row for row in rows)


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


def test_the_live_section_measures_a_real_node(bench, monkeypatch):
    pytest.importorskip("rclpy")
    monkeypatch.setattr(bench_live, "CASES", bench_live.CASES[1:2])
    rows = bench("--section", "live")
    memory_mb = [row["value"] for row in rows if row["figure"] == "memory, MB"]
    assert len(memory_mb) == 1 and memory_mb[0] > 50
