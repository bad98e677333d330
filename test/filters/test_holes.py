"""Decoding, speckles and hole filling, each against a slow reference."""

import itertools

import numpy as np
import pytest
from scipy import ndimage
from support.plane_rig import WORKERS, cluttered, flag_image, shifted

from depthsr_ros.base.mask import FILLED, MEASURED
from depthsr_ros.compute.planes import Planes
from depthsr_ros.filters import holes, speckle
from depthsr_ros.filters.bars import BAR_SHARE
from depthsr_ros.filters.decode import decode
from depthsr_ros.filters.hole_size import small_hole_pixels

LINES = ((0, 1), (1, 0), (1, -1), (1, 1))
AROUND = [step for step in itertools.product((-1, 0, 1), repeat=2) if any(step)]


def measured_plane(frame, remove_speckles=False):
    planes = Planes(*frame.shape)
    inverse = decode(frame, 1.0, planes, WORKERS).inverse
    return inverse, speckle.keep_measured(inverse, remove_speckles, [], planes, WORKERS), planes


@pytest.mark.parametrize(
    ("frame", "expected"),
    [
        (np.array([[0, 1, 65534, 65535]], ">u2"), [np.nan, 1, 65534, np.nan]),
        (np.array([[0, -1, 2.5, 1e30, np.nan]]), [np.nan, np.nan, 2.5, np.inf, np.nan]),
        (np.array([[np.inf, 0.5, -np.inf]], np.float16), [np.inf, 0.5, -np.inf]),
    ],
)
def test_decoding_inverts_depth_and_flags_infinities(frame, expected):
    planes = Planes(*frame.shape)
    inverse, too_near, too_far = decode(frame, 0.5, planes, WORKERS)
    flags = [flag_image(planes, too_near), flag_image(planes, too_far)]
    depth = np.select(flags, [-np.inf, np.inf], 2 / planes.interior(inverse))
    np.testing.assert_allclose(depth[0], expected, rtol=1e-6)


def chain_length(inverse, row, column, step, across):
    """Thin returns like the one at (row, column) that follow one another along `step`."""
    padded, here, length = np.pad(inverse, 20, constant_values=np.nan), np.array([row, column]) + 20, 0
    while True:
        level, across = padded[tuple(here)], np.array(across)
        places = [
            here + distance * np.array(step) + aside * across
            for distance in range(1, speckle.LONGEST_GAP_PX + 1)
            for aside in ((-1, 0, 1) if 1 < distance <= speckle.DRIFTING_GAP_PX else (0,))
        ]
        returns = [
            place
            for place in places
            if abs(padded[tuple(place)] / level - 1) < speckle.ALIKE_SHARE
            and not any(padded[tuple(place + k * across)] / level > 1 - speckle.ALIKE_SHARE for k in (-2, 2))
        ]
        if not returns:
            return length
        here, length = returns[0], length + 1


@pytest.mark.parametrize("seed", range(4))
def test_speckles_match_the_reference(seed):
    rng = np.random.default_rng(seed)
    frame = cluttered(seed, (35, 37), holes=0.25)
    frame *= rng.choice([1, 0.5, 1.1], frame.shape, p=[0.87, 0.08, 0.05]).astype(np.float32)
    around = np.stack([shifted(frame, *step) for step in AROUND])
    nearest, farthest = np.fmin.reduce(around), np.fmax.reduce(around)
    witnesses = np.isfinite(around).sum(0)
    lone = (frame * speckle.SPECKLE_RATIO < nearest) | (np.isfinite(frame) & (witnesses == 0))
    lone |= (frame > farthest * speckle.SPECKLE_RATIO) & (witnesses >= speckle.FAR_WITNESSES)
    stray = lone.copy()
    for row, column in np.argwhere(lone):
        for dy, dx in LINES:
            across = (0, 1) if dy else (1, 0)
            chain = sum(chain_length(1 / frame, row, column, (k * dy, k * dx), across) for k in (1, -1))
            stray[row, column] &= chain < speckle.CHAIN
    assert 0 < stray.sum() < lone.sum()

    inverse, (mask, flags), planes = measured_plane(frame, remove_speckles=True)
    np.testing.assert_array_equal(planes.interior(inverse), np.where(stray, np.nan, 1 / frame))
    np.testing.assert_array_equal(planes.interior(mask) == MEASURED, np.isfinite(frame) & ~stray)
    np.testing.assert_array_equal(flag_image(planes, flags), planes.interior(mask) == MEASURED)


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

    _, measured, planes = measured_plane(frame)
    found = planes.coordinates(small_hole_pixels(measured.flags, planes.inside, planes, width))
    np.testing.assert_array_equal(found, np.nonzero(empty & ~wide))


def range_weights(values, reference):
    return np.fmax(1 - ((np.asarray(values) - reference) / (holes.SURFACE_SHARE * reference)) ** 2, 0)


def is_mixed(z, distance, beyond, opposite):
    return beyond * np.sign(z - opposite) > max(holes.SURFACE_SHARE * z, 0.1 * abs(z - opposite))


def bar_sides(frame, row, column, dy, dx):
    """How many sides of a gap are bars; None without depth on both sides."""
    (ahead, to_ahead, _), (behind, to_behind, _) = (
        look(frame, row, column, k * dy, k * dx, 15) for k in (1, -1)
    )
    gap, padded = to_ahead + to_behind - 1, np.pad(frame, 50, constant_values=np.nan)
    beyond = np.array([to_ahead + np.arange(gap + 1), -to_behind - np.arange(gap + 1)])
    narrow = np.isnan(padded[50 + row + dy * beyond, 50 + column + dx * beyond]).any(1).sum()
    return None if np.isnan(ahead + behind) else narrow * (gap > 1 and abs(behind / ahead - 1) < BAR_SHARE)


def seeded(frame, row, column, majority):
    sides = [bar_sides(frame, row, column, *line) for line in LINES]
    if sum(filter(None, sides)) >= (1 if None in sides[:2] else 6) and 0 not in sides[:2]:
        return np.nan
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
    values, say, weights = np.array(sorted(votes, reverse=True)).T
    winner = max([values[np.argmax(say.cumsum() > holes.NEAR_MAJORITY * say.sum())], *bridges])
    if not bridges and say.sum() < 4 and say[range_weights(values, winner) > 0].sum() < majority * say.sum():
        return np.nan
    return np.average(values, weights=weights * range_weights(values, winner))


@pytest.mark.parametrize(("seed", "only_sure"), [(0, False), (1, False), (2, False), (0, True)])
def test_filling_matches_the_reference(seed, only_sure):
    inverse, measured, planes = measured_plane(with_blobs(seed))
    frame, pixels = (
        planes.interior(inverse).copy(),
        small_hole_pixels(measured.flags, planes.inside, planes, 8),
    )
    places = planes.coordinates(pixels)
    expected = frame.copy()
    expected[places] = [
        seeded(frame, *at, only_sure * holes.SURE_MAJORITY) for at in zip(*places, strict=True)
    ]
    places = np.nonzero(np.isnan(frame) & np.isfinite(expected))
    for _ in range(holes.ITERATIONS):
        around = np.stack([shifted(expected, *step) for step in [(0, 0), *AROUND]])
        weights = range_weights(around, expected)
        expected[places] = (weights * np.nan_to_num(around)).sum(0)[places] / weights.sum(0)[places]

    holes.fill_holes(inverse, pixels, measured, only_sure, WORKERS)
    np.testing.assert_allclose(planes.interior(inverse), expected, rtol=1e-5)
    np.testing.assert_array_equal(np.nonzero(planes.interior(measured.mask) == FILLED), places)
    np.testing.assert_array_equal(flag_image(planes, measured.flags), np.isfinite(expected))
    assert 50 < len(places[0]) < len(pixels)
