import cv2
import numpy as np
import pytest
from scipy import ndimage
from support.plane_rig import WORKERS, cluttered

from depthsr_ros import Settings, Upscaler
from depthsr_ros.compute.lanes import LANES
from depthsr_ros.compute.planes import BORDER
from depthsr_ros.filters.preprocessing import Preprocessor
from depthsr_ros.reconstruction.colour import evidence, network, sides
from depthsr_ros.reconstruction.colour.guide import Guide
from depthsr_ros.reconstruction.output import Output
from depthsr_ros.simulation.colour import paint, photograph
from depthsr_ros.simulation.scenes import FIRST_TEST_SEED, generate_scene
from depthsr_ros.simulation.sensor import Sensor


@pytest.fixture(scope="module")
def upscale():
    return Upscaler(scale=4)


@pytest.fixture(scope="module")
def blobs():
    """Truth, a frame and a picture of reddish things at 1 m before a chequered blue wall at 3 m."""
    rng = np.random.default_rng(0)
    near = ndimage.gaussian_filter(rng.standard_normal((240, 320)), 9) > 0.01
    wall = np.array([(40, 60, 160), (40, 110, 200)])[(np.indices(near.shape) // 22).sum(0) % 2]
    rgb = cv2.GaussianBlur(np.where(near[..., None], (200, 90, 60), wall).astype(np.uint8), (0, 0), 0.7)
    truth = np.where(near, 1, 3).astype(np.float32)
    return truth, Sensor("jagged", 0.002).observe(truth, 4, rng), rgb


def wrong(result, truth):
    return np.count_nonzero(np.abs(result.depth - truth) > 0.5)


@pytest.mark.parametrize("kind", ["colour", "grey", "larger", "strided"])
def test_a_picture_places_edges_and_nothing_floats(upscale, blobs, kind):
    truth, frame, rgb = blobs
    forms = {
        "colour": rgb,
        "grey": rgb[..., 0],
        "larger": rgb.repeat(2, 0).repeat(2, 1),
        "strided": rgb[..., ::-1],
    }
    guided, unguided = upscale(frame, forms[kind]), upscale(frame)
    assert (str(guided.guidance), unguided.guidance) == ("used", None)
    assert wrong(guided, truth) < 0.5 * wrong(unguided, truth)
    assert np.abs(np.abs(guided.depth - 2) - 1).max() < 0.05


def test_soft_edges_gain_too(blobs):
    truth, frame, rgb = blobs
    soft = Upscaler(scale=4, edges="soft")
    guided, unguided = (np.mean((soft(frame, picture).depth - truth) ** 2) for picture in (rgb, None))
    assert guided < 0.6 * unguided


def test_a_poster_leaves_no_relief(upscale, blobs):
    truth, frame, rgb = blobs
    inside = ndimage.maximum_filter(truth, 17) == ndimage.minimum_filter(truth, 17)
    guided, unguided = upscale(frame, rgb), upscale(frame)
    assert guided.guidance.used and inside.mean() > 0.2
    np.testing.assert_array_equal(guided.depth[inside], unguided.depth[inside])


@pytest.mark.parametrize("shift", [(2, 0), (-3, 3), (9, -6)])
def test_a_shift_is_found_and_corrected(upscale, blobs, shift):
    truth, frame, rgb = blobs
    guided = upscale(frame, np.roll(rgb, shift[::-1], (0, 1)))
    np.testing.assert_allclose(guided.guidance.shift_px, shift, atol=0.6)
    assert "shift corrected" in str(guided.guidance)
    assert wrong(guided, truth) < 0.6 * wrong(upscale(frame), truth)


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (np.zeros_like, "do not match"),
        (np.flipud, "do not match"),
        (lambda rgb: np.roll(rgb, (40, 40), (0, 1)), "do not match"),
        (lambda rgb: rgb[::80, ::80], "too small"),
    ],
)
def test_guidance_stands_down_for_a_wrong_picture_and_changes_nothing(upscale, blobs, spoil, words):
    _, frame, rgb = blobs
    guided = upscale(frame, spoil(rgb))
    assert words in guided.guidance.stood_down
    np.testing.assert_array_equal(guided.depth, upscale(frame).depth)


def test_without_edges_or_when_switched_off_colour_does_nothing(upscale, blobs):
    _, frame, rgb = blobs
    assert "too few depth edges" in str(upscale(np.ones_like(frame), rgb).guidance)
    off = Upscaler(scale=4, rgb={"guide": False})(frame, rgb)
    assert off.guidance is None
    np.testing.assert_array_equal(off.depth, upscale(frame).depth)


def test_holes_on_outlines_are_filled_from_the_side_of_their_colour(blobs):
    truth, _, rgb = blobs
    holes = ndimage.binary_dilation(np.random.default_rng(1).random(truth.shape) < 0.003, np.ones((6, 6)))
    frame, upscale = np.where(holes, np.float32(np.nan), truth), Upscaler(scale=1)
    guided, unguided = upscale(frame, rgb), upscale(frame)
    assert wrong(guided, truth) < 0.7 * wrong(unguided, truth)
    np.testing.assert_array_equal(guided.mask, unguided.mask)
    np.testing.assert_array_equal(guided.depth[guided.mask == 255], unguided.depth[guided.mask == 255])


@pytest.mark.parametrize("sampling", ["point", "mixed", "jagged"])
def test_a_painted_room_gains(upscale, sampling):
    rng, truth = np.random.default_rng(0), generate_scene(FIRST_TEST_SEED + 1, 360, 480)
    frame, rgb = Sensor(sampling).observe(truth, 4, rng), photograph(paint(truth, rng), 0.7, rng)
    guided, unguided = (np.nanmean(np.abs(upscale(frame, picture).depth - truth)) for picture in (rgb, None))
    assert guided < (0.98 if sampling == "mixed" else 0.9) * unguided


def test_the_network_matches_matrix_products():
    clues = np.random.default_rng(0).standard_normal((3, evidence.CLUES, LANES), np.float32)
    for kind in network.KINDS:
        values, layers = clues.transpose(0, 2, 1).reshape(-1, evidence.CLUES), network.shipped_layers(kind)
        for layer in layers:
            summed = values @ layer[:-1] + layer[-1]
            values = np.maximum(summed, 0)
        np.testing.assert_allclose(network.log_odds(clues, layers), summed.ravel(), atol=1e-3)


def witnesses(surfaces, row, column):
    """For each: its plane's depth at the pixel, and the offsets whose colour counts."""
    for dx, dy in sides.RAYS:
        steps = range(1, sides.MOST_DISTANCE_PX + 1)
        k = next((k for k in steps if surfaces.mask[row + k * dy, column + k * dx] in (0, 255)), steps[-1])
        at, beyond = (row + k * dy, column + k * dx), (row + (k + 1) * dy, column + (k + 1) * dx)
        if surfaces.mask[at] == 255:
            slope = dx * surfaces.slope_x[at] + dy * surfaces.slope_y[at]
            goes_on = (dx or dy) and abs(surfaces.depth[beyond] / surfaces.depth[at] - 1) < sides.SAME_SHARE
            offsets = [(n * dy, n * dx) for n in ((k, k + 1) if goes_on else (k,))]
            yield 1 / (surfaces.inverse[at] - min(k, sides.MOST_CARRY_PX) * slope), offsets


def test_sides_and_leans_match_the_reference():
    rng = np.random.default_rng(0)
    frame = Preprocessor(Settings(), 0, WORKERS)(cluttered(1, (30, 40), holes=0.1))
    rgb = np.empty((30, 40, 3), np.uint8)
    rgb[:] = np.nan_to_num(70 * frame.planes.interior(frame.surfaces.depth))[..., None]
    rgb += rng.integers(20, size=rgb.shape, dtype=np.uint8)
    guide = Guide(rgb, frame, Output(1, False, WORKERS).block_offsets, 1, sharp=True)
    assert guide.scene.picture.left == -BORDER == guide.scene.picture.top
    blocks = guide.level_blocks(frame.filled_pixels)
    outputs, found_sides, clues = guide.contest(blocks, blocks.values, "fills")
    checked, colour_leans = 0, clues[:, 2].ravel()
    for index, output in enumerate(outputs):
        row, column = divmod(blocks.pixels[output // blocks.values.shape[1]], frame.planes.shape[1])
        y, x, found = row - BORDER, column - BORDER, list(witnesses(frame.surfaces, row, column))
        if not (5 <= y < 24 and 5 <= x < 33):
            continue
        near, far, own = min(found)[0], max(found)[0], frame.surfaces.depth[row, column]
        np.testing.assert_allclose(
            found_sides[index], (own, far) if 2 * own < near + far else (near, own), 1e-5
        )
        leans, weights, colours = zip(
            *(
                ((far + near - 2 * z) / (far - near), 1 / (2 + dy**2 + dx**2), rgb[y + dy, x + dx])
                for z, offsets in found
                for dy, dx in offsets
            ),
            strict=True,
        )
        n, f = (np.average(colours, 0, np.maximum(sign * np.array(leans), 0) * weights) for sign in (1, -1))
        lean = (2.0 * rgb[y, x] - n - f) @ (n - f) / ((n - f) @ (n - f) + evidence.GRAIN**2)
        assert colour_leans[index] == pytest.approx(np.clip(lean, -2, 2), abs=1e-3)
        checked += 1
    assert checked > 5
