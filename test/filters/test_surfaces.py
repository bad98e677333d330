import numpy as np
import pytest
from support.plane_rig import WORKERS, as_plane, cluttered, flag_image

from depthsr_ros.base.mask import FILLED, MEASURED, MIXED
from depthsr_ros.filters import surfaces as s
from depthsr_ros.filters.mixing import BLURRING, MIXING, PLANAR_CHANGE, SHARP, measure_mixing
from depthsr_ros.filters.noise import Noise, uniform_regions
from depthsr_ros.simulation.scenes import FIRST_TEST_SEED, generate_scene
from depthsr_ros.simulation.sensor import Sensor

SIGMA, R = 0.001, s.SMEAR_PX


def surfaces_of(inverse):
    plane, planes = as_plane(inverse)
    noise = Noise((SIGMA, 0.0, 0.0, 0.0), uniform_regions(planes), 0.0)
    mask = np.where(plane > 0, MEASURED, 0).astype(np.uint8)
    return s.find_surfaces(plane, mask, noise, measure_mixing(plane, planes), planes, WORKERS), planes


def agree(first, middle, last):
    return max(abs(first - middle), abs(middle - last)) < PLANAR_CHANGE * abs(middle)


def slope_at_edge(d, w):
    """`d` holds the slopes along a line; d[R - 1] and d[R] are those at the pixel."""
    for first, way in (R, -1), (R - 1, 1), (R - 1, -1), (R, 1):
        if agree(d[first], d[first + way], d[first + 2 * way]):
            return np.median([0, d[first], d[first + way]])
    return np.clip(np.median([0, d[R - 1], d[R]]), -s.MOST_BENT_SLOPE * w, s.MOST_BENT_SLOPE * w)


def is_mixed(lines, w, mixing, slopes):
    slack = SIGMA + s.PLANE_SLACK * max(max(map(abs, slopes)) - s.MOST_BENT_SLOPE * w, 0)
    apart, jump = s.STEP_SHARE * w + slack, s.JUMP_SHARE * w + slack
    mixed, support, lines = False, 0, [d[R - 2 : R + 2] for d in lines]
    for (far_behind, behind, ahead, far_ahead), length in zip(lines, (1, 1, 1.5, 1.5), strict=True):
        steady = [
            abs(near - far) < s.SLOPE_CHANGE * abs(near)
            for near, far in ((behind, far_behind), (ahead, far_ahead))
        ]
        mixed |= abs(np.median([0, behind, ahead])) > apart * length and not any(steady)
        support += sum([steady[0] or abs(behind) <= apart, steady[1] or abs(ahead) <= apart])
    if mixing and max(abs(d[1:3]).max() for d in lines) > jump:
        in_gap = any(d[1] < -jump and d[2] > jump for d in lines)
        mixed |= support < s.GAP_SUPPORT if in_gap else 0 < support < s.SUPPORT
    return mixed


def is_unresolved(slopes, w):
    inverse = np.cumsum([0, *slopes])
    behind = 1 / (inverse - inverse[R] + w) - 1 / w
    prominence = min(behind[R - 3 : R - 1].max(), behind[R + 2 : R + 4].max())
    return (
        prominence > 2 * s.JUMP_SHARE / w and behind[R - 1] + behind[R + 1] > s.UNRESOLVED_SHARE * prominence
    )


def classified(window, mixing):
    """Edge, mask, slope x and slope y of the middle pixel of a window without holes."""
    w = window[R, R]
    lines = [np.diff(line) for line in (window[R], window[:, R], window.diagonal(), window[::-1].diagonal())]
    means, apart = [(d[R - 1] + d[R]) / 2 for d in lines[:2]], s.STEP_SHARE * w + SIGMA
    bends = [weight * abs(d[R] - d[R - 1]) for d, weight in zip(lines, (1, 1, 0.7, 0.7), strict=True)]
    bends += [
        min(abs(d[R - 2] + d[R + 1] - 2 * mean), abs(2 * mean)) for d, mean in zip(lines, means, strict=False)
    ]
    edge, smeared, bent = max(bends) > s.BEND_SHARE * w + SIGMA, False, False
    slopes = [slope_at_edge(d, w) for d in lines[:2]] if edge else means
    for d, mean, slope in zip(lines, means, slopes, strict=False):
        gentler = abs(np.median([0, d[R - 1], d[R]]))
        inside = gentler > apart and abs(mean) > s.JUMP_SHARE * w
        ends = max((d[: R - 1] / mean).min(), (d[R + 1 :] / mean).min()) < s.SMEAR_END
        change = max(min(abs(d[R - 2] - d[R]), abs(d[R + 1] - d[R - 1])), abs(d[R] - d[R - 1]))
        smeared |= ends and (inside or abs(slope) > 1.0001 * s.MOST_BENT_SLOPE * w)
        bent |= ends and inside and change >= PLANAR_CHANGE * gentler
    steep = mixing == BLURRING or (mixing == MIXING and max(map(abs, means)) > s.RAMP_SHARE * w)
    mixed = (edge and is_mixed(lines, w, mixing, slopes)) or (bent and steep)
    overshadowed = mixing == BLURRING and edge and max(max(d[R], -d[R - 1]) for d in lines) > apart
    unresolved = mixing == BLURRING and any(is_unresolved(d, w) for d in lines[:2])
    mark = MIXED if mixed else FILLED if smeared or overshadowed or unresolved else MEASURED
    return edge or mixed, mark, *slopes


@pytest.mark.parametrize(
    ("sensor", "mixing"),
    [(Sensor(), SHARP), (Sensor("mixed"), MIXING), (Sensor("mixed", blur_px=0.8), BLURRING)],
)
def test_classes_and_slopes_match_the_reference(sensor, mixing):
    truth = np.kron(cluttered(3, (40, 44), noise=0), np.ones((3, 3)))[1:, 1:]
    truth[np.random.default_rng(0).random(truth.shape) < 0.002] = 1.5
    inverse = 1 / sensor.observe(truth, 3, np.random.default_rng(0))
    found, planes = surfaces_of(inverse)
    assert measure_mixing(found.inverse, planes) == mixing
    windows = np.lib.stride_tricks.sliding_window_view(inverse, (2 * R + 1, 2 * R + 1))
    expected = np.array([[classified(window, mixing) for window in row] for row in windows], float)
    edges = flag_image(planes, found.edge_flags)
    actual = np.stack([edges, *map(planes.interior, (found.mask, found.slope_x, found.slope_y))], 2)
    np.testing.assert_allclose(actual[R:-R, R:-R], expected, atol=1e-6)
    np.testing.assert_array_equal(planes.interior(found.mask) == MIXED, flag_image(planes, found.mixed_flags))
    assert edges.sum() > 50


def test_a_smear_that_the_border_cuts_short_is_no_plane():
    row = [2.509, 1.594, 1.176, *[1.13] * 12, 1.2, 1.7, 2.9, 3.8, *[4.0] * 21]
    found, planes = surfaces_of(1 / np.tile(np.float32(row), (40, 1)))
    mask = planes.interior(found.mask)
    assert (mask[:, :2] != MEASURED).all() and (mask[:, 5:12] == MEASURED).all()


def test_a_slope_carries_on_beside_a_hole():
    inverse = np.tile(2 + 0.05 * np.arange(20, dtype=np.float32), (9, 1))
    inverse[3:6, 8:12] = np.nan
    found, planes = surfaces_of(inverse)
    known = np.isfinite(inverse)
    np.testing.assert_allclose(planes.interior(found.slope_x)[known], 0.05, atol=1e-6)
    assert not flag_image(planes, found.edge_flags).any()


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("sampling", ["point", "mixed", "jagged"])
def test_only_time_of_flight_counts_as_mixing(seed, sampling):
    truth = generate_scene(FIRST_TEST_SEED + seed, 360, 480)
    frame = Sensor(sampling).observe(truth, 3, np.random.default_rng(0))
    assert measure_mixing(*as_plane(1 / frame)) == (MIXING if sampling == "mixed" else SHARP)
