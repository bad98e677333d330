import numpy as np
import pytest
from support.plane_rig import WORKERS, as_plane, cluttered, shifted

from depthsr_ros import Upscaler
from depthsr_ros.compute.planes import Planes
from depthsr_ros.filters.denoise_figures import FITTED
from depthsr_ros.filters.noise import estimate_noise, uniform_regions
from depthsr_ros.filters.pyramid import add_correction, halve
from depthsr_ros.filters.scatter import measure_scatter
from depthsr_ros.filters.smoothing import smoothing_passes
from depthsr_ros.filters.steps import estimate_step
from depthsr_ros.simulation.sensor import Sensor


def depth_noise(frame, z):
    return np.polyval(estimate_noise(*as_plane(1 / frame)).law[::-1], 1 / z) * z * z


def smoothed(frame, sigma, figures):
    diagonal, spacing, *terms = figures
    level, between, onward = [], [], []
    for dy, dx in int(spacing) * np.array([(1, -1), (1, 1)] if diagonal else [(0, 1), (1, 0)]):
        far_behind, behind, ahead, far_ahead = (shifted(frame, k * dy, k * dx) for k in (-2, -1, 1, 2))
        level += [behind, ahead]
        between += [(behind + ahead) / 2]
        onward += [2 * behind - far_behind, 2 * ahead - far_ahead]
    summed, summed_weight = frame.astype(float), 1
    for predictions, reach, weight in zip((level, between, onward), terms[::2], terms[1::2], strict=True):
        distance = (np.array(predictions) - frame) / (reach * sigma)
        weights = weight * np.fmax(1 - distance**2, 0) ** 2
        summed, summed_weight = summed + np.nansum(weights * predictions, 0), summed_weight + weights.sum(0)
    return summed / summed_weight


@pytest.mark.parametrize("seed", range(3))
def test_smoothing_matches_the_reference(seed):
    expected = 1 / cluttered(seed, (45, 37), holes=0.05)
    inverse, planes = as_plane(expected)
    law, regions, table = (
        (0.0004, 0.002, 0.001, 0.0005),
        uniform_regions(planes),
        np.vstack([*FITTED.full, *FITTED.quick]),
    )
    regions[1, 1] = 3
    factors = np.kron(regions, np.ones((16, 16)))[:45, :37]
    for figures in table:
        expected = smoothed(expected, factors * np.polyval(law[::-1], expected), figures)
    passes, smooth = smoothing_passes(inverse, (planes.new(), planes.new()), law, regions, table)
    WORKERS.run_passes(passes, planes.height)
    np.testing.assert_allclose(planes.interior(smooth), expected, rtol=2e-5)


@pytest.mark.parametrize("shape", [(21, 37), (20, 32)])
def test_a_coarse_correction_matches_the_reference(shape):
    frame = cluttered(0, shape, holes=0.3)
    (fine, planes), small = as_plane(frame), Planes(*frame[::2, ::2].shape)
    before = small.new()
    halve(0, small.height, fine, before)
    np.testing.assert_array_equal(small.interior(before), frame[::2, ::2])

    after = before * np.random.default_rng(0).normal(1, 0.01, before.shape).astype(np.float32)
    ratio = np.pad(small.interior(after / before), (0, 1), constant_values=np.nan)
    for size in shape:
        ratio = np.ma.masked_invalid([ratio[np.arange(size) // 2], ratio[(np.arange(size) + 1) // 2]]).mean(0)
        ratio = ratio.filled(np.nan).T
    add_correction(0, planes.height, fine, before, after)
    np.testing.assert_allclose(planes.interior(fine), frame * np.nan_to_num(ratio, nan=1), rtol=1e-6)


def test_every_estimate_of_scatter_agrees_on_white_noise():
    frame = floor_and_box() * np.random.default_rng(0).normal(1, 0.004, (240, 320))
    for part in measure_scatter(*as_plane(1 / frame), 1):
        assert [part.clipped, part.low, 0.004 * part.tail] == pytest.approx([0.004] * 3, rel=0.1)


@pytest.mark.parametrize("correlation_px", [1, 2, 4])
def test_noise_that_neighbours_share_is_smoothed_too(correlation_px):
    sensor = Sensor(noise=0.002, correlation_px=correlation_px, correlated_share=0.9)
    frame = sensor.observe(floor_and_box(), 1, np.random.default_rng(0))
    assert (
        np.abs(Upscaler(scale=1)(frame).depth - floor_and_box()).mean()
        < 0.6 * np.abs(frame - floor_and_box()).mean()
    )


def test_detail_that_stands_above_shared_noise_is_kept():
    truth = np.full((240, 320), 2.0)
    truth[100:112, 150:162] = 1.95
    frame = Sensor(noise=0.002, correlation_px=2, correlated_share=0.9).observe(
        truth, 1, np.random.default_rng(0)
    )
    assert np.abs(Upscaler(scale=1)(frame).depth - truth)[96:116, 146:166].max() < 0.012


def floor_and_box():
    depth = np.repeat(1 / np.linspace(0.25, 1, 240)[:, None], 320, 1)
    depth[60:150, 100:200] = 1.2
    return depth


@pytest.mark.parametrize(
    "sensor", [Sensor(noise=0.001), Sensor(noise=0.02), Sensor(noise=0.002, noise_growth=1)], ids=str
)
def test_noise_is_estimated_near_and_far(sensor):
    frame = sensor.observe(floor_and_box(), 1, np.random.default_rng(0))
    for z in 1.2, 3:
        assert depth_noise(frame, z) == pytest.approx(sensor.noise * z ** (1 + sensor.noise_growth), rel=0.2)


@pytest.mark.parametrize("noise", [0, 0.001])
def test_depth_steps_are_measured_and_smoothed_away(noise):
    truth = 2 + 0.001 * np.indices((120, 160)).sum(0)
    frame = Sensor(noise=noise, step=0.00285).observe(truth, 1, np.random.default_rng(0)).round(3)
    assert estimate_step(*as_plane(1 / frame)) == pytest.approx(0.00285, rel=0.05)
    assert np.abs(Upscaler(scale=1)(frame).depth - truth).mean() < 0.25 * np.abs(frame - truth).mean()


@pytest.mark.parametrize("levels", [2, 30])
def test_shallow_panels_that_face_the_camera_are_not_depth_steps(levels):
    panels = np.random.default_rng(0).choice(np.linspace(2, 2.04, levels), (10, 10))
    frame = np.kron(panels, np.ones((16, 16), np.float32))
    assert estimate_step(*as_plane(1 / frame)) == 0


@pytest.mark.parametrize("frame", [floor_and_box(), np.full((50, 50), np.nan), np.ones((1, 1))])
def test_slopes_edges_and_emptiness_are_not_noise(frame):
    assert depth_noise(frame, 2) < 1e-4
