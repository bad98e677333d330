import json

import cv2
import numpy as np
import pytest

from depthsr_ros.base.depth import from_metres
from depthsr_ros.cli.main import main
from depthsr_ros.evaluation.clip import is_from_a_camera, read_clip
from depthsr_ros.evaluation.later_frames import MovingJudge, StillJudge, is_still, median
from depthsr_ros.evaluation.registration import reference, register
from depthsr_ros.recordings.opening import open_recording
from depthsr_ros.simulation.scenes import generate_scene
from depthsr_ros.simulation.sensor import Sensor
from depthsr_ros.simulation.sequence import Rig, room_sequence

RIG = Rig(Sensor(noise=0.004, dropout_share=0.01), 128, 96, truth_scale=1)


@pytest.fixture(scope="module")
def shots():
    return {"moving": list(room_sequence(RIG, 25)), "still": list(room_sequence(RIG, 25, moving=False))}


def folder_of(path, frames):
    path.mkdir()
    for index, frame in enumerate(frames):
        cv2.imwrite(str(path / f"{index}.png"), from_metres(frame, np.uint16))
    return path


def evaluate(tmp_path, *options):
    assert main(["evaluate", *map(str, options), "--json", str(tmp_path / "out.json"), "--overwrite"]) == 0
    return json.loads((tmp_path / "out.json").read_text())["tables"]


@pytest.mark.filterwarnings("ignore:All-NaN")
def test_the_median_leaves_out_holes():
    rng = np.random.default_rng(0)
    frames = np.where(rng.random((4, 20, 20)) < 0.4, np.nan, rng.random((4, 20, 20)))
    np.testing.assert_allclose(median(frames), np.nanmedian(frames, 0))


def test_the_still_figures_of_a_wall_that_alternates():
    frames = [np.full((4, 4), 1 + 0.002 * (-1) ** index, np.float32) for index in range(60)]
    judge = StillJudge(frames)
    assert list(judge(iter)[0].values()) == pytest.approx([2, 4, 0], abs=0.001)
    assert list(judge(lambda given: [np.nan * frame for frame in given])[0].values())[:2] == pytest.approx(
        [30, 30]
    )
    jumpy = judge(lambda given: [frame * (1 + index % 2) for index, frame in enumerate(given)])
    assert jumpy[0]["jumps_percent"] == 100


def test_registration_finds_the_simulated_motion(shots):
    first, later = shots["moving"][0], shots["moving"][3]
    expected = np.linalg.inv(first.camera_to_world) @ later.camera_to_world
    assert abs(expected[0, 3]) > 0.025
    np.testing.assert_allclose(
        register(later.truth, first.truth, np.eye(4), RIG.intrinsics()), expected, atol=0.004
    )


def test_later_frames_are_nearer_the_truth_than_the_frame_that_they_judge(shots):
    first, *later = shots["moving"][:15]
    judged = reference(first.depth, [shot.depth for shot in later], RIG.intrinsics())
    assert np.isfinite(judged).mean() > 0.8
    errors = [np.nanmedian(np.abs(frame - first.truth)) for frame in (judged, first.depth)]
    assert errors[0] < 0.5 * errors[1]


def test_the_truth_scores_better_than_raw_and_bad_fills_count(shots):
    judge = MovingJudge([shot.depth for shot in shots["moving"]], RIG.intrinsics())
    raw, truth = judge(iter)[0], judge(lambda _: [shot.truth for shot in shots["moving"]])[0]
    assert truth["error_mm"] < 0.6 * raw["error_mm"] and truth["normals_degrees"] < raw["normals_degrees"]
    assert truth["wrong_fills_percent"] < 10 and truth["filled_percent"] == pytest.approx(1, abs=0.4)
    assert judge(lambda frames: [np.nan_to_num(f, nan=20) for f in frames])[0]["wrong_fills_percent"] == 100


@pytest.mark.parametrize("kind", ["still", "moving"])
def test_a_folder_is_found_to_be_a_recording_and_scored(shots, kind, tmp_path):
    folder = folder_of(tmp_path / "in", [shot.depth for shot in shots[kind]])
    rows = evaluate(tmp_path, folder, "--pictures", tmp_path / "pictures")[f"{kind.capitalize()} recording"]
    errors = {row["method"]: row["error_mm"] for row in rows}
    assert (
        max(errors["depthsr Upscaler"], errors["depthsr Stream"], errors["Bilateral, 7 x 7"]) < errors["Raw"]
    )
    assert cv2.imread(str(tmp_path / "pictures" / f"{kind}.png")).any()


def test_a_bag_scores_as_its_frames_do_whatever_their_unit(shots, tmp_path):
    pytest.importorskip("rosbags")
    from support.bag_builders import Messages, write_rosbag2

    frames, messages = [shot.depth for shot in shots["still"]], Messages()
    fifths = [5 * from_metres(frame, np.uint16) for frame in frames]
    write_rosbag2(tmp_path / "bag", [messages.image(index, frame) for index, frame in enumerate(fifths)])
    from_bag = evaluate(tmp_path, tmp_path / "bag", "--input.unit_m", 0.0002)["Still recording"]
    from_files = evaluate(tmp_path, folder_of(tmp_path / "in", frames))["Still recording"]
    assert [row["error_mm"] for row in from_bag] == pytest.approx(
        [row["error_mm"] for row in from_files], rel=0.01
    )


def test_ground_truth_is_not_taken_for_a_recording(shots, tmp_path):
    scenes = folder_of(tmp_path / "scenes", [generate_scene(seed, 96, 128) for seed in range(3)])
    rendered = folder_of(tmp_path / "rendered", [shot.truth for shot in shots["moving"]])
    assert not is_from_a_camera(open_recording(scenes)) and not is_from_a_camera(open_recording(rendered))


def test_repeated_and_damaged_frames_are_left_out(shots, tmp_path):
    folder = folder_of(tmp_path / "in", [shot.depth for shot in shots["still"] for _ in "ab"])
    (folder / "7.png").write_bytes((folder / "7.png").read_bytes()[:200])
    said = []
    assert len(read_clip(open_recording(folder), 0, said.append).frames) == 25
    assert "7.png" in said[0]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("in --first 10", "takes 20 different frames, but in has 15 from frame 10 on"),
        ("in --protocol still", "does the camera move"),
        ("in --protocol moving --scale 2", "scale 1 only"),
        ("in --input.unit_m 1", "set --input.unit_m"),
        ("in --intrinsics 0 0 1 1", "not calibrated"),
        ("in --intrinsics 9 9 1 1 --input.calibration a.yaml", "not both"),
        ("in --protocol costmap", "no use for in"),
        ("in --protocol middlebury", "art_big.png does not exist"),
        ("--protocol still", "needs frames"),
        ("--camera tof", "no use for --camera"),
        ("absent", "does not exist"),
    ],
)
def test_bad_input_names_its_cause(shots, tmp_path, monkeypatch, capsys, options, cause):
    monkeypatch.chdir(tmp_path)
    folder_of(
        tmp_path / "in", [shot.depth * (1 + 0.01 * index) for index, shot in enumerate(shots["moving"])]
    )
    assert main(["evaluate", *options.split()]) == 1
    output = capsys.readouterr()
    assert cause in output.err.splitlines()[-1] and not output.out


def test_the_kinect_recording_scores_as_independently_measured(shared_data):
    recording = open_recording(shared_data / "cameras" / "kinect1_640x480", unit_m=0.0002)
    frames = read_clip(recording, 0, print).frames
    assert is_from_a_camera(recording) and not is_still(frames)
    raw = MovingJudge(frames, (517.3, 516.5, 318.6, 255.3))(iter)[0]
    assert (raw["error_mm"], raw["normals_degrees"]) == pytest.approx((4.38, 19.6), rel=0.005)


def test_the_middlebury_protocol_scores_grey_levels_as_they_are(tmp_path):
    for scene in ("art", "books", "moebius"):
        (tmp_path / "_input" / f"{scene}_big").mkdir(parents=True)
        (tmp_path / "_gth").mkdir(exist_ok=True)
        cv2.imwrite(str(tmp_path / "_gth" / f"{scene}_big.png"), np.full((64, 64), 100, np.uint8))
        inputs = tmp_path / "_input" / f"{scene}_big"
        cv2.imwrite(str(inputs / "depth_1_n.png"), np.full((32, 32), 103, np.uint8))
        cv2.imwrite(str(inputs / f"{scene}_big_color.png"), np.zeros((64, 64, 3), np.uint8))
    _, *rows = evaluate(tmp_path, tmp_path, "--protocol", "middlebury", "--scale", 2)[
        "Noisy Middlebury: RMSE"
    ]
    assert [row["books ×2"] for row in rows] == pytest.approx([3] * len(rows), abs=0.01)
