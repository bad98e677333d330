import numpy as np
import pytest

from depthsr_ros.simulation import faults, sensors
from depthsr_ros.simulation.furniture import pose
from depthsr_ros.simulation.raycast import BOX, Solids
from depthsr_ros.simulation.scenes import generate_scene
from depthsr_ros.simulation.sensor import Sensor
from depthsr_ros.simulation.sequence import Rig, room_sequence


def seen(truth, scale=1, seed=0, **terms):
    return Sensor(**terms).observe(np.asarray(truth, np.float32), scale, np.random.default_rng(seed))


def box_before_wall(far=3.0):
    truth = np.full((60, 120), far)
    truth[:, 50:80] = 1.0
    return truth


def test_a_seed_keeps_giving_the_frames_that_define_the_camera_protocol():
    rng = np.random.default_rng(0)
    expected = 2 * (1 + 0.004 * rng.standard_normal((4, 5)))
    np.testing.assert_array_equal(seen(np.full((8, 10), 2), 2, sampling="mixed"), expected.astype(np.float32))


@pytest.mark.parametrize("lag", [1, 2, 4, 8])
def test_shared_noise_has_the_stated_size_and_correlation(lag):
    noise = seen(np.ones((400, 400)), noise=0.01, correlation_px=2, correlated_share=0.8) - 1
    assert noise.std() == pytest.approx(0.01, rel=0.05)
    correlation = np.mean(noise[:, lag:] * noise[:, :-lag]) / noise.var()
    assert correlation == pytest.approx(0.8 * np.exp(-(lag**2) / 16), abs=0.04)


def test_a_shadow_lies_left_of_the_nearer_thing_and_is_as_wide_as_the_disparities_differ():
    holes = np.isnan(seen(box_before_wall(), shadow_px_m=18)).any(0)
    np.testing.assert_array_equal(np.flatnonzero(holes), np.arange(50 - 12, 50))


def test_steps_are_blanked_but_a_steep_floor_is_not():
    holes = np.isnan(seen(box_before_wall(), blanked_px=2))
    assert holes.sum() / (2 * 60) == pytest.approx(4, abs=0.3)
    assert not holes[:, 55:75].any()
    floor = np.tile(8 / np.arange(1, 41)[:, None], 20)
    assert np.isfinite(seen(floor, blanked_px=2)).all()


def test_open_space_returns_nothing_and_never_mixes_into_a_depth():
    for truth, limit in ((box_before_wall(np.inf), 0), (box_before_wall(9), 5)):
        frame = seen(truth, 3, sampling="mixed", noise=0, blur_px=0.7, max_range_m=limit)
        assert np.isnan(frame[:, :14]).all()
        assert np.isfinite(frame[:, 17:26]).all()
        np.testing.assert_allclose(frame[np.isfinite(frame)], 1, rtol=1e-5)


def test_dark_patches_cover_their_share_are_noisier_and_have_holes():
    points = np.random.default_rng(0).uniform(-5, 5, (200, 200, 3))
    dark = faults.darkness(np.ones((200, 200)), points, 0.2)
    assert (dark > 0).mean() == pytest.approx(0.2, abs=0.02)
    frame = Sensor(dark_share=0.2).observe(np.ones((200, 200)), 1, np.random.default_rng(0), points)
    assert np.nanstd(frame[dark == 1]) / frame[dark == 0].std() == pytest.approx(7, rel=0.1)
    assert np.isnan(frame[dark == 1]).mean() == pytest.approx(0.5, abs=0.05)


@pytest.mark.parametrize("sensor", [sensors.STEREO, sensors.STRUCTURED_LIGHT, sensors.TOF_BLANKING])
def test_most_outlines_border_on_a_hole_as_in_real_frames(sensor):
    frame = sensor.observe(generate_scene(3, 480, 640), 2, np.random.default_rng(0))
    beside_hole = np.diff(np.isnan(frame)).sum()
    between_surfaces = (np.abs(np.diff(np.log(frame))) > 0.1).sum()
    assert beside_hole / (beside_hole + between_surfaces) > 0.84
    assert 0.02 < np.isnan(frame).mean() < 0.4


def test_a_sequence_shows_one_world_from_the_poses_that_it_states():
    wall = Solids(np.array([BOX]), (pose((0, 0, 3)) * (9, 9, 1, 1))[None])
    rig = Rig(Sensor(noise=0), 32, 24, truth_scale=3)
    shots = list(rig.film(lambda _: wall, lambda t: pose((t, 0, t), (t, 0, 0)), frames=4, rate_hz=10))
    assert [shot.stamp_s for shot in shots] == pytest.approx([1, 1.1, 1.2, 1.3])
    for shot in shots:
        np.testing.assert_array_equal(shot.depth, shot.truth[1::3, 1::3])
        np.testing.assert_allclose(rig.world_points(shot.depth, shot.camera_to_world)[..., 2], 2, atol=1e-4)


def test_a_still_sequence_changes_by_noise_alone():
    first, second = room_sequence(Rig(sensors.STEREO, 64, 48), 2, moving=False)
    np.testing.assert_array_equal(first.truth, second.truth)
    assert 0 < np.nanmedian(np.abs(first.depth / second.depth - 1)) < 0.02
