"""What real cameras give: floors, thin things, railings, smears and uneven noise. Depths are in mm."""

import functools

import numpy as np
import pytest
from scipy import ndimage

from depthsr_ros import Stream, Upscaler
from depthsr_ros.files.depth_files import read_depth


@functools.cache
def upscaler(scale):
    return Upscaler(scale=scale)


@pytest.fixture(params=[1, 2, 3, 4])
def scale(request):
    return request.param


def upscaled(frame, scale):
    return upscaler(scale)(np.rint(frame).astype(np.uint16))


def blocks(image, scale):
    """(rows, columns, scale²): the output pixels of each input pixel."""
    return (
        image.reshape(len(image) // scale, scale, -1, scale)
        .swapaxes(1, 2)
        .reshape(len(image) // scale, -1, scale**2)
    )


def test_a_floor_and_a_wall_on_eight_zones_come_back(scale):
    frame = np.tile(np.array([2000, 2000, 2000, 2000, 1460, 625, 380, 274])[:, None], 8)
    result = upscaled(frame, scale)
    # The zone in which the floor meets the wall is part of each.
    np.testing.assert_allclose(1 / (1 / blocks(result.depth, scale)).mean(2), frame, rtol=0.1)
    np.testing.assert_allclose(1 / (1 / blocks(result.depth, scale)).mean(2)[5:], frame[5:], rtol=0.01)
    assert (result.mask == 255).all()


@pytest.mark.parametrize("size", [(8, 8), (32, 24), (64, 48), (224, 172), (848, 480)], ids=str)
@pytest.mark.parametrize(("pitch", "roll", "wall_m"), [(0, 0, np.inf), (0.1, 0, 4), (0.05, 0.2, 6)])
def test_an_empty_floor_stays_a_floor(scale, size, pitch, roll, wall_m):
    (width, height), focal = size, 0.9 * size[0]
    down = np.array([np.sin(roll) * np.cos(pitch), np.cos(roll) * np.cos(pitch), np.sin(pitch)])
    rows, columns = np.indices((height, width))
    descent = ((columns - (width - 1) / 2) * down[0] + (rows - (height - 1) / 2) * down[1]) / focal + down[2]
    metres = np.minimum(0.1 / np.maximum(descent, 1e-9), wall_m)
    stream = Stream(scale=scale, intrinsics=(focal, focal, (width - 1) / 2, (height - 1) / 2))
    points = stream(np.rint(1000 * np.where(metres < 20, metres, 0)).astype(np.uint16), stamp_s=0).cloud()
    near = points[points[..., 2] < 2.5]
    assert len(near) > 0.3 * width * height * scale**2
    assert np.abs(near @ down - 0.1).max() < 0.015


@pytest.mark.parametrize(
    ("size", "height_m", "roll", "wall_m"),
    [((8, 8), 0.2, 0, 4), ((8, 8), 0.1, 0.3, 2), ((32, 24), 0.3, 0.1, 2)],
    ids=["three rows", "a corner", "the foot of a wall"],
)
def test_a_noisy_floor_stays_a_floor_on_few_zones(scale, size, height_m, roll, wall_m):
    def descent(scale):
        width, height = np.multiply(size, scale)
        rows, columns = np.indices((height, width))
        return ((columns - (width - 1) / 2) * np.sin(roll) + (rows - (height - 1) / 2) * np.cos(roll)) / width

    pitch, rng = -0.1 if roll == 0 else 0, np.random.default_rng(0)
    metres = np.minimum(height_m / np.maximum(descent(1) + pitch, 1e-9), wall_m)
    for _ in range(10):
        depth = upscaler(scale)(rng.normal(metres, 0.004 * metres)).depth
        near = depth < min(2.5, 0.9 * wall_m)
        assert near.mean() > 0.2
        assert np.abs(depth * (descent(scale) + pitch) - height_m)[near].max() < 0.015


@pytest.mark.parametrize("side", [8, 16, 48])
def test_a_floor_that_ends_in_open_space_stays_a_floor(scale, side):
    rng = np.random.default_rng(side)
    for _ in range(20):
        focal, pitch, roll = side * rng.uniform(0.7, 1.2), rng.uniform(-0.1, 0.2), rng.uniform(-0.1, 0.1)

        def descent(scale, focal=focal, pitch=pitch, roll=roll):
            rows, columns = (np.indices((side * scale,) * 2) + 0.5) / scale - side / 2
            return (columns * np.sin(roll) + rows * np.cos(roll)) * np.cos(pitch) / focal + np.sin(pitch)

        metres = np.where(descent(1) > 0.01, 0.1 / descent(1), np.nan) * rng.normal(1, 0.004, (side, side))
        result = upscaler(scale)(metres)
        np.testing.assert_array_equal(result.mask > 0, np.isfinite(result.depth))
        assert np.abs(result.depth * descent(scale) - 0.1)[result.depth < 2.5].max() < 0.015


@pytest.mark.parametrize("side", [8, 16, 32])
def test_one_zone_is_a_whole_obstacle(scale, side):
    frame = np.full((side, side), 2000)
    frame[side // 2, 3] = 600
    result = upscaled(frame, scale)
    np.testing.assert_allclose(result.depth, np.kron(frame, np.ones((scale, scale))), atol=5)
    assert (result.mask == 255).all()


@pytest.mark.parametrize("behind", [0, 3000])
@pytest.mark.parametrize("rows", ["every other", "30%"])
def test_the_returns_of_a_patchy_pole_stay(scale, rows, behind):
    seen = np.arange(120) % 2 == 0 if rows == "every other" else np.random.default_rng(0).random(120) < 0.3
    frame = np.full((120, 64), behind)
    frame[seen, 30] = 1000
    result = upscaled(frame, scale)
    on_pole = (np.abs(result.depth - 1000.0) < 10) & (result.mask == 255)
    assert blocks(on_pole, scale).any(2)[seen, 30].all()


def test_scattered_specks_do_not_pass_for_a_pole(scale):
    frame = np.full((240, 320), 3000)
    frame[5::23, 7::19] = 800
    assert upscaled(frame, scale).depth.min() > 2990


@pytest.mark.parametrize("pattern", ["grid", "scattered"])
def test_the_returns_of_a_projected_lidar_stay(scale, pattern):
    rng, frame = np.random.default_rng(0), np.zeros((96, 128))
    frame[2::4, 2::4] = rng.uniform(2000, 9000, (24, 32)).round() if pattern == "scattered" else 4000
    frame *= rng.random(frame.shape) < (0.3 if pattern == "scattered" else 1)
    result = upscaled(frame, scale)
    np.testing.assert_allclose(blocks(result.depth, scale).max(2)[frame > 0], frame[frame > 0], rtol=0.01)
    np.testing.assert_array_equal(blocks(result.mask, scale).max(2) == 255, frame > 0)


@pytest.mark.parametrize("turn", ["upright", "level", "slanted", "with rails"])
def test_the_spaces_in_a_railing_stay_open(scale, turn):
    rows, columns = np.indices((64, 66))
    bars = {"level": rows, "slanted": columns + rows // 2}.get(turn, columns) % 8 < 2
    bars |= (turn == "with rails") & ((rows < 10) | (rows > 55))
    filled = blocks(upscaled(1500 * bars, scale).depth > 0, scale)
    assert filled.any(2)[bars].all()
    assert not filled.all(2)[~bars].any()
    assert filled.mean() < 1.02 * bars.mean()


@pytest.mark.parametrize("scale", [2, 3, 4])
def test_a_disc_before_open_space_is_as_round_as_before_a_wall(scale):
    def disc(radius, scale):
        return (
            np.hypot(*((np.indices((64 * scale,) * 2) + 0.5) / scale - np.array([[[31.3]], [[32.1]]])))
            < radius
        )

    wrong = np.zeros(3)
    for radius in 7.3, 12.6, 20.2, 27.5:
        seen = disc(radius, 1)
        before_space, before_wall = (upscaled(np.where(seen, 1000, far), scale) for far in (0, 3000))
        found = before_space.depth > 0, before_wall.depth < 2000, np.kron(seen, np.ones((scale, scale)))
        wrong += [(outline != disc(radius, scale)).sum() for outline in found]
        np.testing.assert_array_equal(before_space.mask == 255, found[0] & (found[2] > 0))
        np.testing.assert_array_equal(before_space.mask > 0, found[0])
    assert wrong[0] < 1.1 * wrong[1] and wrong[0] < 0.65 * wrong[2]


@pytest.mark.parametrize("width", [3, 4, 5])
@pytest.mark.parametrize("angle", [0, 0.3, np.pi / 4, np.pi / 2])
@pytest.mark.parametrize("profile", ["linear", "smooth", "linear in 1/z"])
def test_no_pixel_of_a_smeared_step_in_mid_air_is_called_measured(scale, width, angle, profile):
    rows, columns = np.indices((64, 64)) - 32
    part = np.clip((columns * np.cos(angle) + rows * np.sin(angle)) / (width + 1), 0, 1)
    part = part * part * (3 - 2 * part) if profile == "smooth" else part
    frame = 3000 / (3 - 2 * part) if profile == "linear in 1/z" else 1000 + 2000 * part
    result, inner = upscaled(frame, scale), np.s_[8 * scale : -8 * scale, 8 * scale : -8 * scale]
    measured = result.depth[inner][result.mask[inner] == 255]
    assert not ((measured > 1030) & (measured < 2910)).any()
    assert len(measured) > 0.75 * result.mask[inner].size


def test_a_dark_patch_loses_most_of_its_noise(scale):
    sigma = np.full((240, 320), 4.0)
    sigma[90:150, 100:170] *= 7
    result = upscaled(np.random.default_rng(0).normal(2000, sigma), scale)
    assert blocks(result.depth, scale)[90:150, 100:170].std() < 28 / 3


def test_nothing_leaves_the_range_of_what_a_realsense_saw_around_it(shared_data):
    frame = read_depth(shared_data / "cameras" / "realsense_848x480.png")
    result, known = upscaler(2)(frame), (frame > 0) & (frame < 65535)
    nearest = ndimage.minimum_filter(np.where(known, frame, 65535), 7).repeat(2, 0).repeat(2, 1)
    assert result.depth[49, 459] == 0 or result.depth[49, 459] > 0.97 * 7882
    assert (result.depth / nearest)[result.mask == 255].min() > 0.95


def test_the_mask_is_0_wherever_a_ramp_leaves_16_bits(scale):
    result = upscaled(np.tile(np.linspace(60000, 65534, 40), (40, 1)), scale)
    np.testing.assert_array_equal(result.mask == 0, result.depth == 0)
    assert (result.depth == 0).any() == (scale > 1)
