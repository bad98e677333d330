import numpy as np
import pytest
from support.plane_rig import WORKERS, as_plane, cluttered, flag_image

from depthsr_ros.filters import surfaces as s
from depthsr_ros.filters.mixing import mixes_edges
from depthsr_ros.filters.noise import Noise
from depthsr_ros.simulation.scenes import FIRST_TEST_SEED, generate_scene
from depthsr_ros.simulation.sensor import Sensor

SIGMA = 0.005


def classified(window, mixing):
    """Edge, mixed, slope x and slope y of the middle pixel of 5 × 5 without holes."""
    z = window[2, 2]
    lines = [np.diff(line) for line in (window[2], window[:, 2], window.diagonal(), window[::-1].diagonal())]
    bends = [abs(d[2] - d[1]) for d in lines[:2]] + [0.7 * abs(d[2] - d[1]) for d in lines[2:]]
    bends += [min(abs(d[0] + d[3] - d[1] - d[2]), abs(d[1] + d[2])) for d in lines[:2]]
    if max(bends) <= s.BEND_SHARE * z + SIGMA:
        return False, False, *((d[1] + d[2]) / 2 for d in lines[:2])
    apart, jump = s.STEP_SHARE * z + SIGMA, s.JUMP_SHARE * z + SIGMA
    mixed, support = False, 0
    for (far_behind, behind, ahead, far_ahead), length in zip(lines, (1, 1, 1.5, 1.5), strict=True):
        sides = (behind, far_behind), (ahead, far_ahead)
        steady = [abs(near - far) < s.SLOPE_CHANGE * abs(near) for near, far in sides]
        slope = min(abs(behind), abs(ahead))
        ends = any(abs(far) < s.RAMP_END * abs(near) for near, far in sides)
        on_surface = any(steady) and not (mixing and ends and slope > s.RAMP_SHARE * z)
        mixed |= behind * ahead > 0 and slope > apart * length and not on_surface
        support += sum([steady[0] or abs(behind) <= apart, steady[1] or abs(ahead) <= apart])
    if mixing and max(abs(d[1:3]).max() for d in lines) > jump:
        in_gap = any(d[1] > jump and d[2] < -jump for d in lines)
        mixed |= support < (s.GAP_SUPPORT if in_gap else s.SUPPORT)
    return (
        True,
        mixed,
        *np.clip([np.median([0, *d[1:3]]) for d in lines[:2]], -s.MOST_SLOPE * z, s.MOST_SLOPE * z),
    )


@pytest.mark.parametrize("sampling", ["point", "mixed"])
def test_classes_and_slopes_match_the_reference(sampling):
    truth = cluttered(3, (120, 130), noise=0)
    truth[np.random.default_rng(0).random(truth.shape) < 0.002] = 1.5
    frame = Sensor(sampling, 0.002).observe(truth, 3, np.random.default_rng(0))
    depth, planes = as_plane(frame)
    found = s.find_surfaces(depth, Noise(SIGMA), planes, WORKERS)
    windows = np.lib.stride_tricks.sliding_window_view(frame, (5, 5))
    mixing = mixes_edges(depth, planes)
    expected = np.array([[classified(window, mixing) for window in row] for row in windows], float)
    flags = [flag_image(planes, bits) for bits in (found.edge_flags, found.mixed_flags)]
    actual = np.stack([*flags, planes.interior(found.slope_x), planes.interior(found.slope_y)], 2)
    np.testing.assert_allclose(actual[2:-2, 2:-2], expected, atol=1e-6)
    np.testing.assert_array_equal(np.isnan(planes.interior(found.trusted)), flags[1])
    assert flags[0].sum() > 50


def test_a_slope_carries_on_beside_a_hole():
    frame = np.tile(2 + 0.05 * np.arange(20, dtype=np.float32), (9, 1))
    frame[3:6, 8:12] = np.nan
    depth, planes = as_plane(frame)
    found = s.find_surfaces(depth, Noise(), planes, WORKERS)
    np.testing.assert_allclose(planes.interior(found.slope_x), 0.05 * np.isfinite(frame), atol=1e-6)
    assert not flag_image(planes, found.edge_flags).any()


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("sampling", ["point", "mixed", "jagged"])
def test_only_time_of_flight_counts_as_mixing(seed, sampling):
    truth = generate_scene(FIRST_TEST_SEED + seed, 360, 480)
    frame = Sensor(sampling).observe(truth, 3, np.random.default_rng(0))
    assert mixes_edges(*as_plane(frame)) == (sampling == "mixed")
