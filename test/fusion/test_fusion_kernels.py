"""The kernels of fusion, against slow references."""

import numpy as np
import pytest
from scipy import ndimage
from scipy.spatial.transform import Rotation

from depthsr_ros.compute.planes import Planes
from depthsr_ros.compute.workers import Workers
from depthsr_ros.fusion import blend, history
from depthsr_ros.fusion.median import median_size
from depthsr_ros.fusion.motion import Motion, find_motion
from depthsr_ros.fusion.optics import NO_MOTION, Optics
from depthsr_ros.fusion.residue import Residue
from depthsr_ros.geometry.lens import Lens
from depthsr_ros.simulation.sensor import Sensor
from depthsr_ros.simulation.sequence import Rig, room_sequence

RIG = Rig(Sensor("point"), 160, 120, truth_scale=1)


def plane_of(values):
    planes = Planes(*values.shape)
    plane = planes.new()
    planes.interior(plane)[:] = values
    return plane


def motion_between(before, now, last_pose=NO_MOTION):
    optics = Optics(*RIG.intrinsics())
    return find_motion(
        plane_of(1 / now), plane_of(1 / before), now.shape, optics, Motion(last_pose), 1.0, 0.0
    )


def blended(monkeypatch, frames, optics, pose, noise):
    """The result of the second frame, with the motion given."""
    monkeypatch.setattr(history, "find_motion", lambda *_: Motion(pose, True, noise, mean_w=1.0))
    planes = Planes(*frames[0].shape)
    kept = history.History(planes, optics, 8, Workers(1))
    return [planes.interior(kept.add(plane_of(w), 1.0).w) for w in frames][-1]


def test_the_median_is_numpy_s():
    values = np.random.default_rng(0).normal(0, 3, 1024).astype(np.float32)
    values[::5] = np.nan
    median, count = median_size(values, len(values), 0.01)
    assert median == pytest.approx(np.nanmedian(np.abs(values)), rel=0.04)
    assert count == np.isfinite(values).sum()


@pytest.mark.parametrize("rate_hz", [30, 5])
def test_the_motion_is_the_camera_s(rate_hz):
    before, now = list(room_sequence(RIG, 3, rate_hz=rate_hz))[1:]
    true = np.linalg.inv(before.camera_to_world) @ now.camera_to_world
    wrong_guess = np.eye(3, 4, dtype=np.float32) + np.float32([0, 0, 0, 0.3])
    motion = motion_between(before.depth, now.depth, wrong_guess)
    assert motion.known
    assert np.degrees(Rotation.from_matrix(motion.pose[:, :3].T @ true[:3, :3]).magnitude()) < 0.15
    assert np.linalg.norm(motion.pose[:, 3] - true[:3, 3]) < 0.006
    assert motion.noise == pytest.approx(0.004 * np.sqrt(2 / np.median(now.truth)), rel=0.25)


def test_a_still_camera_is_found_still_while_a_box_moves():
    before, now = (shot.depth for shot in room_sequence(RIG, 2, moving=False))
    before[40:90, 20:60], now[40:90, 24:64] = 1.0, 0.96
    motion = motion_between(before, now)
    assert motion.known
    assert motion.shift_px < 0.2


def test_the_history_is_looked_up_where_the_pose_says(monkeypatch):
    """With noise declared huge, the result is the mean of the frame and of the old surface along its rays."""
    optics, (rows, columns) = Optics(60.0, 55.0, 24.0, 19.0), np.indices((41, 50))
    rays = np.dstack([(columns - optics.cx) / optics.fx, (rows - optics.cy) / optics.fy, np.ones(rows.shape)])
    turn, move, normal = (
        Rotation.from_rotvec([0.03, -0.05, 0.08]).as_matrix(),
        [0.1, -0.02, 0.05],
        [0.2, 0.1, 0.6],
    )
    old_surface = rays @ (turn.T @ normal) / (1 - np.dot(normal, move))
    pose, now = np.c_[turn, move].astype(np.float32), 1.002 * old_surface
    fused = blended(monkeypatch, [rays @ normal, now], optics, pose, 0.05)

    points = rays / now[..., None] @ turn.T + move
    landed = points[..., :2] / points[..., 2:] * optics[:2] + optics[2:4]
    margin = np.minimum(landed, [49, 40] - landed).min(2)
    np.testing.assert_allclose(fused[margin > 0.6], 1.001 * old_surface[margin > 0.6], rtol=1e-4)
    np.testing.assert_array_equal(fused[margin < -0.6], now[margin < -0.6].astype(np.float32))
    assert (margin < -0.6).sum() > 100


def test_the_blend_follows_its_formula(monkeypatch):
    rng, noise = np.random.default_rng(1), 0.004
    before, now = rng.normal(1, noise, (2, 30, 37))
    now[5:20, 8:25] += np.linspace(0, 0.01, 17)
    now[22:26, 3:9], now[3, 20:30], before[10:13, 30:34] = 2, 1.025, np.nan
    fused = blended(monkeypatch, [before, now], Optics.guessed(30, 37), NO_MOTION, noise)

    def trust(squared_share):
        return np.nan_to_num(np.clip((1 - squared_share) * 4 / 3, 0, 1))

    def pooled(values):
        bands = np.pad(values, ((0, 2), (0, 0))).reshape(-1, blend.BAND_ROWS, 37).sum(1)
        return ndimage.convolve(bands, np.ones((3, 9)), mode="constant").repeat(blend.BAND_ROWS, 0)[:30]

    miss = np.where(
        np.abs(now - before) < 0.15 * now, (now - before) / (1.41 * noise * np.sqrt(before)), np.nan
    )
    count = pooled(np.isfinite(miss) * 1.0)
    drift = pooled(np.nan_to_num(miss.clip(-blend.CLIP_SIGMAS, blend.CLIP_SIGMAS))) / count
    weight = trust((miss / blend.PIXEL_SIGMAS) ** 2) * trust(drift**2 * count / blend.WINDOW_SIGMAS**2)
    assert 0.1 < np.mean((weight > 0) & (weight < 1)) < 0.9
    np.testing.assert_allclose(fused, (now + weight * np.nan_to_num(before)) / (1 + weight), atol=2e-5)


@pytest.mark.parametrize(
    ("terms", "is_fisheye"),
    [((0.548, -0.021, 0, 0, -0.003, 0.89, 0.086, -0.014), False), ((0.02, -0.01, 0, 0, 0, 0, 0, 0), True)],
)
def test_three_terms_follow_a_wide_lens(terms, is_fisheye):
    lens, pixels = Lens(504.6, 504.7, 332.8, 348.8, 0.0, terms, is_fisheye), np.linspace(40, 600, 16)
    rays = lens.rays(pixels, pixels, Workers(1))
    optics = Optics(lens.fx, lens.fy, lens.cx, lens.cy).bent_to(pixels, pixels, rays)
    seen = np.hypot((pixels - lens.cx) / lens.fx, (pixels[:, None] - lens.cy) / lens.fy)
    true = np.hypot(rays[:, 0], rays[:, 1])
    for radius, fitted in (seen, optics.by_pixel), (true, optics.by_ray):
        np.testing.assert_allclose(seen * np.polyval([*fitted[::-1], 1], radius**2), true, atol=1 / lens.fx)


def test_the_roughness_left_is_measured_by_region():
    rng, planes = np.random.default_rng(2), Planes(48, 64)
    noise = rng.normal(0, 0.004, (48, 64))
    scene = np.where(np.arange(64) < 40, 1.0, 0.5)
    left = np.where(np.arange(48)[:, None] < 32, 0.3, 1.0)
    planes_given = map(plane_of, (scene + noise, scene + left * noise, np.full(noise.shape, 0.004)))
    whole, regions, *_ = Residue(planes, 8).measure(*planes_given, Motion(), 0.0)
    np.testing.assert_allclose(whole * regions, np.repeat([[0.3], [0.3], [1]], 4, 1), atol=0.06)
    assert whole == pytest.approx(0.53, abs=0.05)
