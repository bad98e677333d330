import numpy as np
import pytest

from depthsr_ros.simulation import raycast
from depthsr_ros.simulation.furniture import pose
from depthsr_ros.simulation.scenes import generate_scene
from depthsr_ros.simulation.sensor import Sensor

INSIDE = {
    raycast.BOX: lambda x, y, z: np.abs([x, y, z]).max(0) < 1,
    raycast.CYLINDER: lambda x, y, z: (np.hypot(x, y) < 1) & (abs(z) < 1),
    raycast.ELLIPSOID: lambda x, y, z: x * x + y * y + z * z < 1,
    raycast.RING: lambda x, y, z: (np.hypot(x, y) > raycast.RING_BORE) & (np.hypot(x, y) < 1) & (abs(z) < 1),
}


@pytest.mark.parametrize("kind", INSIDE)
def test_ray_casting_matches_marching_in_small_steps(kind):
    placement = pose((0.1, -0.1, 2), (0.5, 0.3, 0.2)) * (0.6, 0.4, 0.3, 1)
    solids = raycast.Solids(np.array([kind]), placement[None])
    found = raycast.render(solids, np.eye(4), 20, 24, (25, 25, 11.5, 9.5))
    steps = np.linspace(1, 3, 2001)
    v, u = (np.indices((20, 24))[..., None] - np.reshape((9.5, 11.5), (2, 1, 1, 1))) / 25
    points = np.stack(np.broadcast_arrays(u * steps, v * steps, steps, 1.0))
    inside = INSIDE[kind](*np.tensordot(np.linalg.inv(placement), points, 1)[:3])
    assert inside.any(2).sum() > 30
    np.testing.assert_allclose(found, np.where(inside.any(2), steps[inside.argmax(2)], np.inf), atol=0.0011)


def test_scenes_are_dense_and_follow_their_seed():
    scenes = [generate_scene(seed, 90, 120) for seed in (0, 0, 1)]
    assert all(((scene > 0.25) & (scene < 30)).all() for scene in scenes)
    np.testing.assert_array_equal(scenes[0], scenes[1])
    assert np.abs(scenes[0] - scenes[2]).mean() > 0.1


@pytest.mark.parametrize("scale", [2, 3, 4])
@pytest.mark.parametrize("sampling", ["point", "mixed", "jagged", "paper", "bicubic"])
def test_sensors_sample_where_they_say(sampling, scale):
    columns = np.tile(np.arange(1.0, 1 + 100 * scale), (100 * scale, 1))
    frame = Sensor(sampling, 0).observe(columns, scale, np.random.default_rng(0))
    offsets = (frame - 1 - scale * np.arange(100))[:, 3:-3]
    centre = scale // 2 if sampling == "paper" else (scale - 1) / 2
    spread = {"point": 0.5 * (scale % 2 == 0), "jagged": np.hypot(0.4 * scale, 12**-0.5)}.get(sampling, 0)
    assert (offsets.mean(), offsets.std()) == pytest.approx((centre, spread), abs=0.05)


def test_noise_and_steps_grow_with_range():
    far, rng = np.full((100, 100), 3.0), np.random.default_rng(0)
    assert Sensor(noise=0.002, noise_growth=1).observe(far, 1, rng).std() == pytest.approx(0.018, rel=0.05)
    levels = np.unique(Sensor(noise=0.004, step=0.002).observe(far, 1, rng))
    np.testing.assert_allclose(np.diff(levels), 0.018, rtol=0.05)
