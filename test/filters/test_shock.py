"""The quadtree against a real tree, and the Shock filter against equations 5 and 6 in complex numbers."""

import numpy as np
import pytest
from support.plane_rig import WORKERS, as_plane, cluttered, shifted

from depthsr_ros.filters import quadtree, shock


def jagged_by_tree(frame):
    jagged, padded = np.zeros(frame.shape, bool), np.pad(frame, 1, constant_values=np.nan)
    gx, gy = (
        np.nan_to_num(shifted(frame, dy, dx) - frame) - np.nan_to_num(shifted(frame, -dy, -dx) - frame)
        for dy, dx in ((0, 1), (1, 0))
    )

    def visit(top, left, side):
        ringed = padded[top : top + side + 2, left : left + side + 2]
        if not np.nanmax(ringed) > np.nanmin(ringed) * (1 + quadtree.SPLIT_SHARE):
            return
        if side > quadtree.NODE_PX:
            for down, right in np.ndindex(2, 2):
                visit(top + down * side // 2, left + right * side // 2, side // 2)
            return
        node = np.s_[top : top + side, left : left + side]
        gradients = np.stack([gx[node].ravel(), gy[node].ravel()])
        tensor = gradients @ gradients.T
        jagged[node] = np.linalg.det(tensor) <= quadtree.CORNER_RESPONSE * np.trace(tensor) ** 2

    visit(0, 0, len(frame))
    return jagged


@pytest.mark.parametrize("seed", range(4))
def test_the_jagged_region_is_the_trees_last_levels_less_corners(seed):
    frame = cluttered(seed, (32, 32), holes=0.03)
    depth, planes = as_plane(frame)
    jagged = planes.new()
    WORKERS.run_passes([quadtree.jagged_pass(depth, planes.inside.view(np.uint16), jagged)], 32)
    found = planes.interior(jagged)[::4].repeat(4, 0)
    np.testing.assert_array_equal(found, jagged_by_tree(frame))
    assert 0 < found.mean() < 1


def shock_step(image, beta):
    def at(dy, dx):
        return np.roll(image, (-dy, -dx), (0, 1))

    def minmod(a, b):
        return np.where(a * b > 0, np.sign(a) * np.minimum(abs(a), abs(b)), 0)

    gx, gy = (at(0, 1) - at(0, -1)).real, (at(1, 0) - at(-1, 0)).real
    xx, yy = at(0, 1) + at(0, -1) - 2 * image, at(1, 0) + at(-1, 0) - 2 * image
    xy = (at(1, 1) + at(-1, -1) - at(1, -1) - at(-1, 1)) / 4
    across = (gx**2 * xx + 2 * gx * gy * xy + gy**2 * yy) / (gx**2 + gy**2)
    along = xx + yy - across
    slopes = [minmod((at(dy, dx) - image).real, (image - at(-dy, -dx)).real) for dy, dx in ((0, 1), (1, 0))]
    phase = shock.GREY_LEVELS / image.real * image.imag / shock.THETA
    sharpening = -2 / np.pi * np.arctan(shock.A * phase) * np.hypot(*slopes)
    diffusion = shock.ALPHA * np.exp(1j * shock.THETA) * across + beta * along
    return image + shock.TIME_STEP * (sharpening + diffusion)


@pytest.mark.parametrize("steps", [1, 2, 5])
def test_the_filter_matches_the_complex_equations(steps):
    frame = cluttered(steps, (32, 32), noise=0.02)
    expected, beta = frame.astype(complex), shock.K * np.where(jagged_by_tree(frame), 3, 1)
    for _ in range(steps):
        expected = shock_step(expected, beta)
    depth, planes = as_plane(frame)
    found = planes.interior(shock.shock_filter(depth, planes.inside, steps, planes, WORKERS))
    inner = np.s_[steps:-steps, steps:-steps]
    np.testing.assert_allclose(found[inner], expected.real[inner], rtol=2e-5 * steps)
    np.testing.assert_array_equal(planes.interior(depth), frame)


def test_a_jagged_edge_gets_straighter_and_holes_stay_as_they_are():
    edge = 16 + np.random.default_rng(0).integers(2, size=(32, 1))
    frame = np.where(np.arange(32) < edge, 1, 3).astype(np.float32)
    frame[5:8, 3:6] = np.nan
    depth, planes = as_plane(frame)
    found = planes.interior(shock.shock_filter(depth, planes.inside, 8, planes, WORKERS))
    assert found[:, 16].std() < 0.7 * frame[:, 16].std()
    np.testing.assert_array_equal(found[:, :8], frame[:, :8])
