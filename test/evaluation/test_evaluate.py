import json

import cv2
import numpy as np
import pytest

from depthsr_ros.cli.main import main
from depthsr_ros.evaluation import baselines, trials
from depthsr_ros.evaluation.tables import Table, format_json, format_table
from depthsr_ros.evaluation.truth import read_scenes
from depthsr_ros.recordings.opening import open_recording
from depthsr_ros.simulation.sensor import Sensor


def box_before_wall():
    truth = np.tile(np.linspace(2.9, 3.1, 66, dtype=np.float32), (50, 1))
    truth[11:37, 21:43] = 1.0
    return truth


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "truth").mkdir()
    counts = np.rint(5000 * box_before_wall()).astype(np.uint16)
    counts[:3, :3] = 0
    cv2.imwrite(str(tmp_path / "truth" / "box.png"), counts)
    return tmp_path / "truth"


def evaluate(tmp_path, options, *paths):
    output = tmp_path / "scores.json"
    assert main(["evaluate", *options.split(), *map(str, paths), "--json", str(output), "--overwrite"]) == 0
    return json.loads(output.read_text())["tables"]


@pytest.mark.parametrize(
    ("scale", "sampling", "expected"),
    [
        (2, "point", (56.0, 14.3, 3.16, 0)),
        (4, "mixed", (60.1, 20.8, 8.99, 3)),
        (4, "jagged", (93.5, 25.2, 8.65, 0.02)),
    ],
)
def test_nearest_scores_as_independently_measured_on_middlebury(shared_data, scale, sampling, expected):
    truths = [scene.depth for scene in read_scenes(open_recording(shared_data / "truth", unit_m=1 / 5000))]
    nearest = {"nearest": baselines.interpolators(scale)["Nearest"]}
    figures = trials.score_trials(nearest, trials.observed(truths, Sensor(sampling), scale))["nearest"]
    assert list(figures.values())[:4] == pytest.approx(expected, rel=0.03, abs=0.01)


def test_paper_protocol_reads_8_bit_disparity(shared_data, tmp_path):
    options = "--protocol paper --scale 4 --sampling paper --method anchored"
    errors, _ = evaluate(tmp_path, options, shared_data / "paper" / "tsukuba.png").values()
    assert [row["tsukuba.png"] for row in errors[:2]] == pytest.approx([12.66, 10.05], abs=0.01)


def test_camera_protocol_prints_saves_and_draws(tmp_path, folder, capsys):
    options = "--scale 2 --sampling mixed --input.unit_m 0.0002"
    rows = evaluate(tmp_path, options, folder, "--pictures", tmp_path / "pictures")["Camera protocol"]
    *peers, best, sharp, soft = rows
    assert (len(peers), sharp["method"], soft["method"]) == (5, "depthsr, sharp", "depthsr, soft")
    for key in ("rmse_mm", "mae_mm", "bad_percent", "flying_percent"):
        assert best[key] == min(peer[key] for peer in peers) > 0
    assert "| Best baseline" in capsys.readouterr().out
    assert cv2.imread(str(tmp_path / "pictures" / "camera_x2_mixed.png")).any()
    in_millimetres = evaluate(tmp_path, "--scale 2 --sampling mixed --edges soft", folder)["Camera protocol"]
    assert in_millimetres[0]["mae_mm"] == pytest.approx(5 * rows[0]["mae_mm"], rel=1e-3)
    assert len(in_millimetres) == len(rows) - 1


def test_paper_protocol_on_a_generated_scene(tmp_path):
    options = "--protocol paper --scenes 1 --scale 4 --sampling bicubic --method anchored"
    errors, likeness = evaluate(tmp_path, options).values()
    assert errors[0]["mean_share_of_nearest"] == 1 > errors[2]["mean_share_of_nearest"]
    assert all(0.8 < row["scene 1000000"] < 1 for row in likeness)


def test_the_tuned_bilateral_filter_spares_clean_input_and_beats_the_fixed_one(tmp_path, folder):
    rows = evaluate(tmp_path, "--protocol noise --scale 1 --input.unit_m 0.0002", folder)
    tuned = {row["noise_percent"]: row for row in rows["Noise protocol"] if row["method"].endswith("MAE")}
    fixed = {"fixed": baselines.Bilateral(1, "nearest")}
    fixed_mae = trials.score_trials(fixed, trials.observed([box_before_wall()], Sensor("point", 0.02), 1))[
        "fixed"
    ]["mae_mm"]
    assert tuned[0]["mae_mm"] < 0.1
    assert tuned[2]["mae_mm"] < fixed_mae / 2


def test_shadows_fall_on_the_background_left_of_a_near_surface():
    (trial,) = trials.punched([box_before_wall()], "shadows")
    expected = np.zeros(trial.truth.shape, bool)
    expected[11:37, 15:21] = True
    assert np.array_equal(trial.scored, expected)
    assert np.array_equal(np.isnan(trial.frame), expected)


def test_inpainting_restores_a_wall():
    (trial,) = trials.punched([box_before_wall()[:10].repeat(5, 0)], "scattered")
    assert 0.02 < trial.scored.mean() < 0.08
    # OpenCV 4.5 mishandles holes near the border.
    inside = np.pad(np.ones(np.subtract(trial.frame.shape, 10), bool), 5)
    trial = trials.Trial(np.where(inside, trial.frame, trial.truth), trial.truth, trial.scored & inside)
    for figures in trials.score_trials(baselines.INPAINTERS, [trial]).values():
        assert 0 < figures["mae_mm"] < 10


def test_leaving_holes_open_does_not_look_like_winning(tmp_path, folder):
    rows = evaluate(tmp_path, "--protocol holes --holes.max_width_px 0", folder)["Hole protocol"]
    ours = [row for row in rows if (row["method"], row["pixels"]) == ("depthsr", "punched")]
    assert [(row["missing_percent"], row["bad_percent"], row["mae_mm"]) for row in ours] == [
        (100, 100, None)
    ] * 2


@pytest.mark.parametrize(
    ("image", "options", "cause"),
    [
        (np.full((40, 40), 9, np.uint8), [], "only the paper protocol"),
        (np.zeros((40, 40), np.uint16), [], "holds no depth"),
        (np.ones((8, 8), np.uint16), [], "too small"),
        (np.ones((40, 40), np.uint16), ["--dictionary", "mine.npz"], "give --scale"),
        (np.ones((40, 40), np.uint16), ["--protocol", "holes", "--scale", "2"], "scale 1 only"),
        (np.ones((40, 40), np.uint16), ["--json", "truth.png"], "truth.png"),
    ],
)
def test_bad_input_gets_one_line(tmp_path, monkeypatch, capsys, image, options, cause):
    monkeypatch.chdir(tmp_path)
    cv2.imwrite("truth.png", image)
    assert main(["evaluate", "truth.png", *options]) == 1
    output = capsys.readouterr()
    assert cause in output.err and output.err.count("\n") == 1 and not output.out


def test_tables():
    rows = [
        {"method": "a|b", "mae_mm": 12.345, "bad_percent": 0.004},
        {"method": "c", "mae_mm": float("nan")},
    ]
    assert format_table(rows).splitlines() == [
        "| Method | MAE mm | Bad % |",
        "| ------ | ------ | ----- |",
        "| a\\|b   | 12.3   | 0.00  |",
        "| c      | n/a    |       |",
    ]
    assert json.loads(format_json([Table("t", rows)]))["tables"]["t"][1]["mae_mm"] is None
