"""Frames that depth software is known to get wrong. Depths are in millimetres unless they are floats."""

import functools

import numpy as np
import pytest
from scipy import ndimage

from depthsr_ros import Upscaler

SIDE = 64


@functools.cache
def upscaler(scale, method):
    return Upscaler(scale=scale, method=method)


@pytest.fixture(
    params=[(1, "anchored"), (2, "anchored"), (3, "anchored"), (4, "anchored"), (2, "sparse"), (4, "sparse")],
    ids=str,
)
def upscale(request):
    return upscaler(*request.param)


@pytest.fixture(params=[0, 0.003], ids=["clean", "noisy"])
def seen(request):
    """A frame as a camera gives it."""
    rng = np.random.default_rng(0)
    return lambda frame: np.rint(frame * rng.normal(1, request.param, frame.shape)).astype(np.uint16)


def wall(depth=3000):
    return np.full((SIDE, SIDE), depth, float)


def halves(left, right):
    return np.hstack([wall(left)[:, : SIDE // 2], wall(right)[:, SIDE // 2 :]])


def enlarged(image, upscale):
    return image.repeat(upscale.settings.scale, 0).repeat(upscale.settings.scale, 1)


def assert_on_surfaces(depth, *levels):
    assert np.abs(depth[..., None] - np.array(levels)).min(-1).max() <= 50


@pytest.mark.parametrize("turns", range(4))
def test_nothing_lies_between_two_surfaces(upscale, seen, turns):
    frame = np.rot90(halves(1000, 3000), turns)
    assert np.abs(upscale(seen(frame)).depth - enlarged(frame, upscale)).max() <= 50


def test_an_empty_half_stays_empty_and_pulls_nothing(upscale, seen):
    frame = halves(1000, 0)
    result = upscale(seen(frame))
    assert np.abs(result.depth - enlarged(frame, upscale)).max() <= 20
    np.testing.assert_array_equal(result.mask, enlarged(255 * (frame > 0), upscale))


@pytest.mark.parametrize("slope", [0, 0.2, 0.5, 1, -1])
@pytest.mark.parametrize("transposed", [False, True])
def test_a_pole_or_wire_survives_unbroken(upscale, seen, slope, transposed):
    frame, rows = wall(), np.arange(SIDE)
    frame[rows, np.floor(31.5 + slope * (rows - 31.5)).astype(int)] = 1000
    depth = upscale(seen(frame.T if transposed else frame)).depth
    assert_on_surfaces(depth, 1000, 3000)
    wire = (depth.T if transposed else depth) < 2000
    assert ndimage.label(wire, np.ones((3, 3)))[1] == 1
    margin = upscale.settings.scale
    assert wire[margin:-margin].any(1).all()


def test_a_pole_survives_among_mixed_pixels(upscale, seen):
    frame = halves(1000, 3000)
    frame[:, 32], frame[:, 50] = 2000, 1000
    depth = upscale(seen(frame)).depth
    assert_on_surfaces(depth, 1000, 3000)
    assert (depth[:, 45 * upscale.settings.scale :] < 2000).any(1).all()


@pytest.mark.parametrize("angle", [0, 0.4, np.pi / 4, np.pi / 2])
@pytest.mark.parametrize("far_m", [3, 8, 15])
def test_a_grazing_plane_has_no_stairs(upscale, angle, far_m):
    def plane(scale):
        y, x = (np.indices((SIDE * scale,) * 2) + 0.5) / (SIDE * scale)
        along = (y * np.cos(angle) + x * np.sin(angle)) / (np.cos(angle) + np.sin(angle))
        return 1 / (1 / far_m + along * (1 / 0.8 - 1 / far_m))

    scale = upscale.settings.scale
    depth, truth = upscale(plane(1)).depth, plane(scale)
    # A stair would be wrong by up to half of the step between two input pixels.
    step = scale * np.hypot(*np.gradient(truth))
    error = (np.abs(depth - truth) / step)[2 * scale : -2 * scale, 2 * scale : -2 * scale]
    # `sparse` starts from a bilinear upscale in z, and at ×2 its atoms miss the bend of the steepest floor.
    assert error.max() < (0.15 if (scale, upscale.settings.method, far_m) == (2, "sparse", 15) else 0.12)


@pytest.mark.parametrize("place", [(30, 30), (0, 30), (0, 0)], ids=["inside", "border", "corner"])
def test_a_lone_pixel_is_removed(upscale, seen, place):
    frame = wall()
    frame[place] = 800
    assert_on_surfaces(upscale(seen(frame)).depth, 3000, 0)


@pytest.mark.parametrize("side", [3, 15])
def test_a_lone_pixel_in_a_hole_is_removed(upscale, seen, side):
    frame = wall()
    frame[20 : 20 + side, 20 : 20 + side] = 0
    frame[20 + side // 2, 20 + side // 2] = 800
    assert_on_surfaces(upscale(seen(frame)).depth, 3000, 0)


@pytest.mark.parametrize("columns", [[2000], [0, 2000], [2000, 0], [0, 0, 1400], [1667, 2333]], ids=str)
def test_columns_between_two_surfaces_go_to_one_side(upscale, seen, columns):
    frame = halves(1000, 3000)
    frame[:, 32 : 32 + len(columns)] = columns
    assert_on_surfaces(upscale(seen(frame)).depth, 1000, 3000)


@pytest.mark.parametrize("shape", [(1, 1), (2, 5), (6, 6)])
def test_small_holes_are_filled_and_marked(upscale, seen, shape):
    frame = wall()
    frame[20 : 20 + shape[0], 30 : 30 + shape[1]] = 0
    result = upscale(seen(frame))
    assert_on_surfaces(result.depth, 3000)
    np.testing.assert_array_equal(result.mask, enlarged(np.where(frame > 0, 255, 128), upscale))


@pytest.mark.parametrize("width", [1, 2, 3, 6])
def test_a_hole_between_two_surfaces_is_never_a_blend(upscale, seen, width):
    frame = halves(1000, 3000)
    frame[:, 31 : 31 + width] = 0
    assert_on_surfaces(upscale(seen(frame)).depth, 1000, 3000)


def test_a_measured_pixel_takes_no_depth_from_a_filled_one(upscale, seen):
    frame, near = wall(), np.hypot(*(np.indices((SIDE, SIDE)) - 31.3)) < 14
    frame[ndimage.binary_dilation(near, iterations=6)] = 0
    frame[near] = 1000
    result = upscale(seen(frame))
    assert (result.depth[result.mask == 128] > 2000).any()
    assert_on_surfaces(result.depth[enlarged(near, upscale)], 1000)


@pytest.mark.parametrize("kind", ["square", "everything"])
def test_large_holes_do_not_shrink(upscale, seen, kind):
    y, x = np.abs(np.indices((SIDE, SIDE)) - 31.5)
    empty = {"square": np.maximum(y, x) < 15, "everything": y > 0}[kind]
    result = upscale(seen(wall() * ~empty))
    np.testing.assert_array_equal(result.depth == 0, enlarged(empty, upscale))
    np.testing.assert_array_equal(result.mask == 0, enlarged(empty, upscale))


def test_empty_corners_do_not_shrink(upscale, seen):
    def radii(scale):
        return np.hypot(*((np.indices((SIDE * scale,) * 2) + 0.5) / scale - SIDE / 2))

    result, radius = upscale(seen(wall() * (radii(1) <= 34))), radii(upscale.settings.scale)
    np.testing.assert_array_equal(result.depth == 0, result.mask == 0)
    assert (
        np.abs(radius[(result.mask == 0) != (radius > 34)] - 34).max(initial=0) < 0.5**0.5
    )  # Within its own pixel.
    assert (result.mask == 0).mean() == pytest.approx((radii(1) > 34).mean(), rel=0.02)


def test_nan_and_the_infinities_are_kept_apart(upscale):
    frame = wall(2.0)
    frame[2:20, 2:20], frame[30:40, 30:40], frame[30:40, 40:50] = np.nan, np.inf, -np.inf
    frame[55, 10], frame[55, 20] = np.inf, -np.inf
    result = upscale(frame)
    np.testing.assert_array_equal(result.depth, enlarged(frame, upscale))
    np.testing.assert_array_equal(result.mask > 0, np.isfinite(result.depth))


@pytest.mark.parametrize(
    ("kind", "value", "none"), [(np.float32, 0, np.nan), (np.float32, -1, np.nan), (np.uint16, 65535, 0)]
)
def test_zero_negative_and_saturated_values_are_no_depth(upscale, kind, value, none):
    result = upscale(halves(1000, value).astype(kind))
    # Inverting a float32 twice may change its last bit.
    np.testing.assert_allclose(result.depth, enlarged(halves(1000, none), upscale), rtol=2**-23)


def test_too_far_for_16_bits_is_no_depth_and_the_rest_is_rounded(upscale):
    expected = enlarged(halves(1235, 0), upscale)
    result = upscale(halves(1.2346, 70), out=np.empty(expected.shape, np.uint16))
    np.testing.assert_array_equal(result.depth, expected)
    np.testing.assert_array_equal(result.mask > 0, expected > 0)
