"""Features, both methods, snapping and the output, each against a slow reference."""

import numpy as np
import pytest
from support.literal import upscale_literally
from support.plane_rig import WORKERS, cluttered

from depthsr_ros import Settings, Upscaler
from depthsr_ros.base.mask import FILLED, MIXED
from depthsr_ros.compute.planes import whole_lanes
from depthsr_ros.dictionary.features import low_rank_projection, patch_operators
from depthsr_ros.dictionary.file import ANCHOR_TAPS, load_dictionary
from depthsr_ros.filters.preprocessing import Preprocessor
from depthsr_ros.filters.surfaces import Surfaces
from depthsr_ros.reconstruction import snap
from depthsr_ros.reconstruction.anchored import TAP_POSITIONS, AnchoredRegression
from depthsr_ros.reconstruction.output import Blocks, Output, Reconstruction
from depthsr_ros.reconstruction.wires import WireKeeper
from depthsr_ros.simulation.sensor import Sensor

every_scale = pytest.mark.parametrize("scale", [2, 3, 4])


def prepared(frame):
    return Preprocessor(Settings(), 2, WORKERS)(frame)


@pytest.mark.parametrize(("scale", "rank"), [(2, 44), (3, 24), (4, 24), (8, 24)])
def test_the_low_rank_space_keeps_every_inner_product(scale, rank):
    windows = np.random.default_rng(0).standard_normal((60, 49))
    full, small = windows @ patch_operators(scale)[1], windows @ low_rank_projection(scale)
    assert (full.shape[1], small.shape[1]) == (36 * scale**2, rank)
    np.testing.assert_allclose(small @ small.T, full @ full.T, atol=1e-8)


@every_scale
def test_sparse_gives_what_the_papers_equations_do(scale):
    frame = cluttered(scale, (26, 30), noise=0.03)
    bare = {"denoise": {"strength": 0}, "shock": {"enabled": False}, "holes": {"remove_speckles": False}}
    upscale = Upscaler(scale=scale, method="sparse", edges="soft", **bare)
    planes = (ready := Preprocessor(upscale.settings, 0, WORKERS)(frame)).planes
    coded = np.zeros(frame.shape, bool)
    coded[planes.coordinates(ready.edge_pixels)] = True
    coded = np.kron(np.pad(coded[4:-4, 4:-4], 4), np.ones((scale, scale), bool))
    error = np.abs(upscale(frame).depth - upscale_literally(frame, upscale.dictionary))[coded]
    assert error.size > 100 * scale**2
    # Rounding may settle a near tie between two atoms the other way.
    assert np.mean(error < 1e-4) > 0.97


def anchored_blocks(depth, shocked, row, column, dictionary):
    window, filtered = (
        np.nan_to_num(plane[row - 4 : row + 5, column - 4 : column + 5] - depth[row, column])
        for plane in (depth, shocked)
    )
    near = window[3:6, 3:6]
    gx, gy = (near[:, 2] - near[:, 0]) @ (1, 2, 1), (near[2] - near[0]) @ (1, 2, 1)
    turns = [np.fliplr] * int(gx < 0) + [np.flipud] * int(gy < 0) + [np.transpose] * int(abs(gy) > abs(gx))
    for turn in turns:
        window, filtered = turn(window), turn(filtered)
    rows, columns = TAP_POSITIONS.T + 4
    slack = np.ptp(near) / 2
    inner = window[rows, columns][:ANCHOR_TAPS].clip(near.min() - slack, near.max() + slack)
    outer = filtered[rows, columns][ANCHOR_TAPS:].clip(near.min(), near.max())
    leaves = dictionary.leaves[np.argmax(dictionary.branches @ inner)]
    scores, blocks = dictionary.anchors[leaves] @ inner, []
    for atom in leaves[scores >= scores.max() - 1e-5 * abs(scores.max())]:  # Rounding decides a tie.
        block = (np.append(inner, outer) @ dictionary.regressors[atom]).reshape(dictionary.scale, -1)
        for turn in reversed(turns):
            block = turn(block)
        blocks.append(depth[row, column] + block.ravel())
    return np.array(blocks)


@every_scale
def test_anchored_matches_the_reference(scale):
    ready, dictionary = prepared(cluttered(scale, holes=0.02)), load_dictionary("", scale)
    pixels, depth = ready.edge_pixels, ready.surfaces.depth
    found = AnchoredRegression(dictionary).estimate(depth, ready.shocked, pixels)[:, : scale**2]
    assert len(pixels) > 100
    for pixel, block in zip(pixels, found, strict=True):
        expected = anchored_blocks(depth, ready.shocked, *divmod(pixel, depth.shape[1]), dictionary)
        assert np.abs(block / expected - 1).max(1).min() < 1e-5


def snapped(estimate, x, y, row, column, ready):
    inverse, slope_x, slope_y, depth, mask = ready.surfaces[:5]
    z, candidates = depth[row, column], []
    for dy, dx in np.ndindex(3, 3):
        other, u, v = (row + dy - 1, column + dx - 1), x - dx + 1, y - dy + 1
        level = inverse[other] + u * slope_x[other] + v * slope_y[other]
        if mask[other] >= max(mask[row, column], FILLED) and level > 0:
            steepness = (abs(slope_x[other]) + abs(slope_y[other])) * depth[other]
            candidates.append(
                (1 / level, (snap.DISTANCE_COST + snap.STEEPNESS_COST * steepness) * (u * u + v * v))
            )
    for reach, cost in snap.SEARCHES if mask[row, column] == MIXED else ():
        window = np.s_[row - reach : row + reach + 1, column - reach : column + reach + 1]
        around, near = (
            depth[window][mask[window] >= FILLED],
            depth[row - 1 : row + 2, column - 1 : column + 2],
        )
        nearer = around[around < np.nanmin(near) * (1 + snap.PURE_SHARE)].max(initial=-np.inf)
        farther = around[around > np.nanmax(near) * (1 - snap.PURE_SHARE)].min(initial=np.inf)
        candidates += [(nearer, cost), (farther, cost)]
    best = candidates[np.argmin([abs(estimate - level) + cost * z for level, cost in candidates])][0]
    sigma = np.polyval(ready.noise.law[::-1], 1 / best) * best * best
    most = min(snap.MOST_LEAN_SIGMAS * sigma, snap.MOST_LEAN_SHARE * best)
    return best + np.clip(snap.LEAN * (estimate - best), -most, most)


@pytest.mark.parametrize("scale", [1, 3, 5])
def test_snapping_matches_the_reference(scale):
    rng = np.random.default_rng(scale)
    frame = Sensor("mixed").observe(cluttered(scale, (30, 40), noise=0), 2, rng)
    ready = prepared(np.where(rng.random(frame.shape) < 0.1, np.nan, frame))
    pixels, offsets = ready.edge_pixels[::3].copy(), Output(scale, False, WORKERS).block_offsets
    assert np.isin(pixels, ready.mixed_pixels).any()
    blocks = rng.uniform(1, 3, (len(pixels), offsets.shape[1])).astype(np.float32)
    stride = ready.planes.shape[1]
    expected = [
        [snapped(block[lane], *offsets[:, lane], *divmod(pixel, stride), ready) for lane in range(scale**2)]
        for pixel, block in zip(pixels, blocks, strict=True)
    ]
    snap.snap_blocks(Blocks(pixels, blocks), offsets, ready)
    np.testing.assert_allclose(blocks[:, : scale**2], expected, rtol=1e-5)


@pytest.mark.parametrize(("scale", "off_centre"), [(1, False), (2, True), (3, False), (8, False)])
def test_the_output_holds_tangent_planes_and_blocks(scale, off_centre):
    ready, output = prepared(cluttered(scale, (9, 19))), Output(scale, off_centre, WORKERS)
    inverse, slope_x, slope_y = (ready.planes.interior(plane) for plane in ready.surfaces[:3])
    sampled_at = scale // 2 if off_centre else (scale - 1) / 2
    y, x = (np.indices((scale, scale)) - sampled_at) / scale
    expected = 1 / (np.kron(inverse, np.ones_like(x)) + np.kron(slope_x, x) + np.kron(slope_y, y))
    pixels = ready.edge_pixels
    blocks = np.random.default_rng(0).uniform(1, 2, (len(pixels), 64)).astype(np.float32)
    for row, column, block in zip(*ready.planes.coordinates(pixels), blocks, strict=True):
        expected.reshape(9, scale, 19, scale)[row, :, column] = block[: scale**2].reshape(scale, scale)
    rebuilt = Reconstruction(*ready.surfaces[:3], ready.surfaces.mask, [Blocks(pixels, blocks)], [])
    for kind, gain, tolerance in (np.float32, 1, 1e-6), (np.uint16, 1000, 0.501):
        out = np.zeros(expected.shape, kind)
        assert output.draw(rebuilt, out)
        np.testing.assert_allclose(out, gain * expected, atol=tolerance)
    mask = ready.planes.interior(ready.surfaces.mask).repeat(scale, 0).repeat(scale, 1)
    np.testing.assert_array_equal(
        output.draw_mask(rebuilt, mask.shape), np.where(mask == MIXED, FILLED, mask)
    )


@pytest.mark.parametrize(
    ("window", "line"),
    [
        (".#. .#. .#.", ".#. .#. .#."),
        ("#.. .#. ..#", "#.. .#. ..#"),
        ("... ##. ..#", "... ##. ..#"),
        ("... .#. .#.", "... .#. .#."),  # The end of a wire.
        ("... .#. ...", "### ### ###"),  # A lone return that is no speckle.
        ("#.. ##. #..", "... ... ..."),  # A jag.
    ],
)
def test_a_line_is_drawn_only_through_a_pixel_of_a_wire(window, line):
    def depths(picture):
        return np.array([[1 if mark == "#" else 3 for mark in row] for row in picture.split()], np.float32)

    blocks, depth = np.full((1, whole_lanes(9)), 3, np.float32), depths(window)
    flags = np.zeros(2, np.uint8)
    surfaces = Surfaces(1 / depth, 0 * depth, 0 * depth, depth, np.full((3, 3), 255, np.uint8), flags, flags)
    WireKeeper(Output(3, False, WORKERS).block_offsets, 3).keep(
        Blocks(np.array([4], np.int32), blocks), surfaces
    )
    np.testing.assert_array_equal(blocks[0, :9].reshape(3, 3), depths(line))
