import numpy as np
import pytest
from support.plane_rig import WORKERS, as_plane, cluttered, shifted

from depthsr_ros import Upscaler
from depthsr_ros.filters.denoise import PASSES, denoise
from depthsr_ros.filters.noise import Noise, estimate_noise
from depthsr_ros.filters.steps import estimate_step
from depthsr_ros.simulation.sensor import Sensor


def deviation(noise, z):
    return np.polyval(noise[::-1], z)


def smoothed(frame, noise, figures):
    diagonal, spacing, *terms = figures
    level, between, onward = [], [], []
    for dy, dx in int(spacing) * np.array([(1, -1), (1, 1)] if diagonal else [(0, 1), (1, 0)]):
        far_behind, behind, ahead, far_ahead = (shifted(frame, k * dy, k * dx) for k in (-2, -1, 1, 2))
        level += [behind, ahead]
        between += [(behind + ahead) / 2]
        onward += [2 * behind - far_behind, 2 * ahead - far_ahead]
    summed, summed_weight = frame.astype(float), 1
    for predictions, reach, weight in zip((level, between, onward), terms[::2], terms[1::2], strict=True):
        distance = (np.array(predictions) - frame) / (reach * deviation(noise, frame))
        weights = weight * np.fmax(1 - distance**2, 0) ** 2
        summed, summed_weight = summed + np.nansum(weights * predictions, 0), summed_weight + weights.sum(0)
    return summed / summed_weight


@pytest.mark.parametrize("seed", range(3))
def test_denoising_matches_the_reference(seed):
    expected = frame = cluttered(seed, (45, 37), holes=0.05)
    noise = Noise(0.001, 0.002, 0.0004)
    for figures in PASSES:
        expected = smoothed(expected, noise, figures)
    depth, planes = as_plane(frame)
    denoise(depth, noise, 1, planes, WORKERS)
    np.testing.assert_allclose(planes.interior(depth), expected, rtol=2e-5)


def floor_and_box():
    depth = np.repeat(1 / np.linspace(0.25, 1, 240)[:, None], 320, 1)
    depth[60:150, 100:200] = 1.2
    return depth


@pytest.mark.parametrize(
    "sensor", [Sensor(noise=0.001), Sensor(noise=0.02), Sensor(noise=0.002, noise_growth=1)], ids=str
)
def test_noise_is_estimated_near_and_far(sensor):
    noise = estimate_noise(*as_plane(sensor.observe(floor_and_box(), 1, np.random.default_rng(0))))
    for z in 1.2, 3:
        assert deviation(noise, z) == pytest.approx(sensor.noise * z ** (1 + sensor.noise_growth), rel=0.2)


@pytest.mark.parametrize("noise", [0, 0.001])
def test_depth_steps_are_measured_and_smoothed_away(noise):
    truth = 2 + 0.001 * np.indices((120, 160)).sum(0)
    frame = Sensor(noise=noise, step=0.00285).observe(truth, 1, np.random.default_rng(0)).round(3)
    assert estimate_step(*as_plane(frame)) == pytest.approx(0.00285, rel=0.05)
    assert np.abs(Upscaler(scale=1)(frame).depth - truth).mean() < 0.25 * np.abs(frame - truth).mean()


@pytest.mark.parametrize("levels", [2, 30])
def test_shallow_panels_that_face_the_camera_are_not_depth_steps(levels):
    panels = np.random.default_rng(0).choice(np.linspace(2, 2.04, levels), (10, 10))
    frame = np.kron(panels, np.ones((16, 16), np.float32))
    assert estimate_step(*as_plane(frame)) == 0


@pytest.mark.parametrize("frame", [floor_and_box(), np.full((50, 50), np.nan), np.ones((1, 1))])
def test_slopes_edges_and_emptiness_are_not_noise(frame):
    assert deviation(estimate_noise(*as_plane(frame)), 2) < 1e-4
