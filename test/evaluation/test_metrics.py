import numpy as np
import pytest

from depthsr_ros.evaluation.metrics import flying_pixels, score, ssim


def step(near=1.0, far=3.0):
    truth = np.full((10, 10), far, np.float32)
    truth[:, :5] = near
    return truth


def test_figures_of_a_frame_small_enough_to_check_by_eye():
    truth = step()
    estimate, scored = truth.copy(), np.ones(truth.shape, bool)
    estimate[0, 4] = 2.0  # In mid-air.
    estimate[1, 4] = 3.0  # On the wrong surface, but a real one.
    estimate[2, 0] = 1.005  # Within 1%.
    estimate[3, 0] = np.nan
    estimate[9], scored[9] = 9.0, False
    assert score(estimate, truth, scored, 1) == pytest.approx(
        {
            "rmse_mm": 1000 * np.sqrt((1 + 4 + 0.005**2) / 89),
            "mae_mm": 3005 / 89,
            "bad_percent": 300 / 90,
            "flying_percent": 100 / 90,
            "missing_percent": 100 / 90,
        }
    )


@pytest.mark.parametrize("radius", [1, 2, 4])
def test_flying_pixels_match_a_plain_loop(radius):
    rng = np.random.default_rng(radius)
    truth = rng.choice([1.0, 1.5, 3.0], (5, 6)).repeat(4, 0).repeat(4, 1)
    estimate = rng.choice([1.0, 1.5, 3.0], truth.shape) * rng.uniform(0.95, 1.05, truth.shape)
    expected = np.zeros(truth.shape, bool)
    for y, x in np.ndindex(truth.shape):
        window = truth[max(y - radius, 0) : y + radius + 1, max(x - radius, 0) : x + radius + 1]
        expected[y, x] = (np.abs(estimate[y, x] - window) > 0.03 * window).all()
    assert 0 < expected.mean() < 1
    assert np.array_equal(flying_pixels(estimate, truth, radius), expected)


def test_an_empty_estimate_is_all_bad_and_has_no_error_figure():
    figures = score(np.full((10, 10), np.nan), step(), np.ones((10, 10), bool), 1)
    assert figures["bad_percent"] == figures["missing_percent"] == 100
    assert np.isnan(figures["mae_mm"])


def test_ssim_matches_its_formula_on_one_window():
    x, y = np.random.default_rng(0).uniform(0, 255, (2, 11, 11))
    y = (x + y) / 2
    weights = np.exp(-((np.indices((11, 11)) - 5) ** 2).sum(0) / (2 * 1.5**2)).ravel()
    mx, my = np.average([x.ravel(), y.ravel()], 1, weights)
    (vx, cov), (_, vy) = np.cov(x.ravel(), y.ravel(), aweights=weights, bias=True)
    c1, c2 = 2.55**2, 7.65**2
    expected = (2 * mx * my + c1) * (2 * cov + c2) / ((mx**2 + my**2 + c1) * (vx + vy + c2))
    assert ssim(x, y, 255) == pytest.approx(expected)
    assert ssim(x, x, 255) == pytest.approx(1)
