"""Decoding, speckles and hole filling, each against a slow reference."""

import itertools

import numpy as np
import pytest
from scipy import ndimage
from support.plane_rig import WORKERS, cluttered, flag_image, shifted

from depthsr_ros.base.mask import FILLED, MEASURED
from depthsr_ros.compute.planes import Planes
from depthsr_ros.filters import holes, speckle
from depthsr_ros.filters.decode import decode
from depthsr_ros.filters.hole_size import small_hole_pixels

LINES = ((0, 1), (1, 0), (1, -1), (1, 1))
AROUND = [step for step in itertools.product((-1, 0, 1), repeat=2) if any(step)]


def measured_plane(frame, remove_speckles=False):
    planes = Planes(*frame.shape)
    raw = decode(frame, planes, WORKERS)
    return raw, *speckle.keep_measured(raw, remove_speckles, planes, WORKERS), planes


@pytest.mark.parametrize(
    ("frame", "expected"),
    [
        (np.array([[0, 1, 65534, 65535]], ">u2"), [np.nan, 1, 65534, np.nan]),
        (np.array([[0, -1, 2.5, 1e30, np.nan]]), [np.nan, np.nan, 2.5, np.nan, np.nan]),
        (np.array([[np.inf, 0.5, -np.inf]], np.float16), [np.inf, 0.5, -np.inf]),
    ],
)
def test_decoding_keeps_depth_and_infinities(frame, expected):
    raw, *_, planes = measured_plane(frame)
    np.testing.assert_array_equal(planes.interior(raw)[0], expected)


@pytest.mark.parametrize("seed", range(4))
def test_speckles_match_the_reference(seed):
    rng = np.random.default_rng(seed)
    frame = cluttered(seed, holes=0.25)
    frame *= rng.choice([1, 0.5, 1.1], frame.shape, p=[0.9, 0.05, 0.05]).astype(np.float32)
    around = np.stack([shifted(frame, *step) for step in AROUND])
    nearest, farthest = np.fmin.reduce(around), np.fmax.reduce(around)
    witnesses = np.isfinite(around).sum(0)
    alone = (frame * speckle.SPECKLE_RATIO < nearest) | (np.isfinite(frame) & (witnesses == 0))
    alone |= (frame > farthest * speckle.SPECKLE_RATIO) & (witnesses >= speckle.FAR_WITNESSES)
    assert alone.any()

    _, depth, flags, mask, planes = measured_plane(frame, remove_speckles=True)
    np.testing.assert_array_equal(planes.interior(depth), np.where(alone, np.nan, frame))
    np.testing.assert_array_equal(mask == MEASURED, np.isfinite(frame) & ~alone)
    np.testing.assert_array_equal(flag_image(planes, flags), mask == MEASURED)


def look(frame, row, column, dy, dx, most):
    """The first depth along a ray, its distance, and the next depth less that."""

    def at(distance):
        y, x = row + distance * dy, column + distance * dx
        return float(frame[y, x]) if 0 <= y < frame.shape[0] and 0 <= x < frame.shape[1] else np.nan

    distance = next((step for step in range(1, most) if not np.isnan(at(step))), most)
    return at(distance), distance, at(distance + 1) - at(distance)


def with_blobs(seed):
    frame, rng = cluttered(seed, (40, 53), holes=0.05), np.random.default_rng(seed)
    blobs = ndimage.gaussian_filter(rng.standard_normal(frame.shape), 1.5 + seed)
    return np.where(blobs > np.quantile(blobs, 0.7), np.float32(np.nan), frame)


@pytest.mark.parametrize(("seed", "width"), [(0, 0), (0, 1), (1, 3), (2, 8), (3, 16)])
def test_small_holes_match_the_reference(seed, width):
    frame = with_blobs(seed)
    empty = wide = np.isnan(frame)
    wide = wide.copy()
    for row, column in np.argwhere(empty):
        for dy, dx in LINES:
            ends = [look(frame, row, column, sign * dy, sign * dx, 100)[1] for sign in (1, -1)]
            wide[row, column] &= sum(ends) - 1 > width
    for _ in range(width):
        wide = ndimage.binary_dilation(wide, np.ones((3, 3))) & empty

    _, _, flags, _, planes = measured_plane(frame)
    found = planes.coordinates(small_hole_pixels(flags, planes, width))
    np.testing.assert_array_equal(found, np.nonzero(empty & ~wide))


def range_weights(values, reference):
    return np.fmax(1 - ((np.asarray(values) - reference) / (holes.SURFACE_SHARE * reference)) ** 2, 0)


def is_mixed(z, distance, beyond, opposite):
    return beyond * np.sign(z - opposite) > max(holes.SURFACE_SHARE * z, 0.1 * abs(z - opposite))


def seeded(frame, row, column):
    votes, bridges = [], []
    for dy, dx in LINES:
        ahead, behind = (look(frame, row, column, sign * dy, sign * dx, 15) for sign in (1, -1))
        span = ahead[1] + behind[1]
        slope = (ahead[0] - behind[0]) / span
        steady = abs(ahead[2] - slope) + abs(behind[2] + slope) < abs(slope)
        if steady or abs(ahead[0] - behind[0]) < holes.SURFACE_SHARE * ahead[0]:
            votes += 2 * [(ahead[0] - slope * ahead[1], 1 / span, 8 / span**2)]
            bridges += [votes[-1][0]] * (span == 2)
        else:
            if is_mixed(*ahead, behind[0]):
                ahead = (behind[0], *ahead[1:])
            elif is_mixed(*behind, ahead[0]):
                behind = (ahead[0], *behind[1:])
            votes += [(z, 1 / span, 0.25 / distance**2) for z, distance, _ in (ahead, behind) if z > 0]
    if not votes:
        return np.nan
    values, say, weights = np.array(sorted(votes)).T
    winner = min([values[np.argmax(say.cumsum() > holes.NEAR_MAJORITY * say.sum())], *bridges])
    return np.average(values, weights=weights * range_weights(values, winner))


@pytest.mark.parametrize("seed", range(3))
def test_filling_matches_the_reference(seed):
    frame = with_blobs(seed)
    raw, depth, flags, mask, planes = measured_plane(frame)
    pixels = small_hole_pixels(flags, planes, 8)
    places = planes.coordinates(pixels)
    expected = frame.copy()
    expected[places] = [seeded(frame, *place) for place in zip(*places, strict=True)]
    for _ in range(holes.ITERATIONS):
        around = np.stack([shifted(expected, *step) for step in [(0, 0), *AROUND]])
        weights = range_weights(around, expected)
        expected[places] = (weights * np.nan_to_num(around)).sum(0)[places] / weights.sum(0)[places]

    holes.fill_holes(depth, raw, pixels, mask, WORKERS)
    np.testing.assert_allclose(planes.interior(depth), expected, rtol=1e-5)
    np.testing.assert_array_equal(mask == FILLED, np.isnan(frame) & np.isfinite(expected))
    assert (mask == FILLED).sum() > 100
