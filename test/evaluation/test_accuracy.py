"""The shipped dictionaries under default settings, beside what people use today."""

from functools import partial

import numpy as np
import pytest

from depthsr_ros import Upscaler
from depthsr_ros.evaluation import baselines
from depthsr_ros.evaluation.metrics import rmse
from depthsr_ros.evaluation.trials import as_method, observed, punched, score_trials
from depthsr_ros.evaluation.truth import generated_scenes, read_scenes
from depthsr_ros.recordings.opening import open_recording
from depthsr_ros.simulation.sensor import Sensor


@pytest.fixture(scope="module")
def truths():
    return [scene.depth for scene in generated_scenes(2)]


def figures(method, trials):
    return score_trials({"": method}, trials)[""]


@pytest.mark.parametrize("scale", [2, 3, 4])
@pytest.mark.parametrize("sampling", ["point", "mixed", "jagged"])
def test_surfaces_beat_every_baseline_and_few_points_fly(truths, scale, sampling):
    trials = observed(truths, Sensor(sampling), scale)
    peers = score_trials(baselines.upscaling_baselines(scale), trials)
    sharp, soft = (figures(as_method(Upscaler(scale=scale, edges=e)), trials) for e in ("sharp", "soft"))
    assert sharp["mae_mm"] < 0.85 * min(peer["mae_mm"] for peer in peers.values())
    assert soft["rmse_mm"] < 0.97 * min(peer["rmse_mm"] for peer in peers.values())
    assert sharp["flying_percent"] < peers["Bilinear"]["flying_percent"] / (8 if sampling == "mixed" else 40)
    assert sharp["missing_percent"] == 0


@pytest.mark.parametrize("scale", [2, 4])
def test_the_shock_filter_lowers_the_error_at_jagged_edges(truths, scale):
    trials = observed(truths, Sensor("jagged"), scale)
    on, off = (Upscaler(scale=scale, shock={"enabled": enabled}) for enabled in (True, False))
    assert figures(as_method(on), trials)["rmse_mm"] < figures(as_method(off), trials)["rmse_mm"]


def test_noise_free_input_is_not_blurred(truths):
    upscale = Upscaler(scale=1)
    for truth in truths:
        assert np.percentile(np.abs(upscale(truth).depth / truth - 1), 99) < 0.001


def test_heavy_noise_is_removed_better_than_by_a_tuned_bilateral_filter(truths):
    trials = observed([truth[::2, ::2] for truth in truths], Sensor(noise=0.015), 1)
    scored = partial(figures, trials=trials)
    tuned = baselines.tune_bilateral(1, 0.015, lambda method: scored(method)["mae_mm"])
    assert scored(as_method(Upscaler(scale=1)))["mae_mm"] < 0.9 * scored(tuned)["mae_mm"]


@pytest.mark.parametrize("pattern", ["scattered", "shadows"])
def test_holes_are_filled_better_than_by_inpainting(truths, pattern):
    trials = punched(truths, pattern)
    ours = figures(as_method(Upscaler(scale=1)), trials)
    assert ours["missing_percent"] < 5
    for peer in score_trials(baselines.INPAINTERS, trials).values():
        assert ours["mae_mm"] < 0.7 * peer["mae_mm"]
        assert ours["flying_percent"] < 0.3 * peer["flying_percent"]


def share_of(baseline, scale, path):
    (trial,) = observed([read_scenes(open_recording(path))[0].depth], Sensor("paper", 0), scale)
    ours = Upscaler(scale=scale, method="sparse", edges="soft")(trial.frame).depth
    return rmse(ours, trial.truth) / rmse(baselines.interpolate(trial.frame, scale, baseline), trial.truth)


def test_sparse_reaches_the_papers_result_on_real_data(shared_data):
    assert share_of("nearest", 4, shared_data / "paper" / "scan042.npy") <= 0.87
    assert np.mean([share_of("bilinear", 3, path) for path in (shared_data / "paper").glob("*.png")]) <= 0.95
