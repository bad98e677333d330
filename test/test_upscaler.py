import concurrent.futures
import pickle

import numpy as np
import pytest
from support.plane_rig import cluttered

from depthsr_ros import Settings, Upscaler
from depthsr_ros.base.limits import MAX_SIDE_PX


@pytest.fixture(scope="module")
def upscale():
    return Upscaler()


def test_the_result_is_the_callers_and_depends_on_this_frame_alone(upscale):
    frame = cluttered(0, holes=0.1)
    untouched = frame.copy()
    first = upscale(frame)
    kept = first.depth.copy()
    upscale(cluttered(1, holes=0.3))
    again = upscale(frame)
    np.testing.assert_array_equal(frame, untouched)
    np.testing.assert_array_equal(first.depth, kept)
    np.testing.assert_array_equal(again.depth, kept)
    np.testing.assert_array_equal(first.mask, again.mask)


def test_units_types_and_layouts_do_not_matter(upscale):
    counts = np.rint(1000 * np.nan_to_num(cluttered(2, holes=0.05))).astype(np.uint16)
    expected = upscale(counts).depth
    assert (expected.dtype, expected.shape) == (np.uint16, (42, 74))
    for frame in np.asfortranarray(counts), counts.astype(">u2"), counts.repeat(2, 1)[:, ::2]:
        np.testing.assert_array_equal(upscale(frame).depth, expected)
    as_floats = Upscaler(input={"unit_m": 0.001}, output={"encoding": "16UC1"})(counts.astype(float))
    np.testing.assert_array_equal(as_floats.depth, expected)
    metres = upscale(counts / 1000).depth
    assert metres.dtype == np.float32
    apart_mm = np.abs(1000 * np.nan_to_num(metres) - expected)
    # This one cannot be exact: float32 holds no whole number of millimetres in metres exactly, so the
    # input itself differs, and that tips the odd choice between two atoms or two planes.
    assert np.mean(apart_mm > 0.51) < 0.005 and apart_mm.max() < 2


@pytest.mark.parametrize("method", ["anchored", "sparse"])
def test_any_number_of_threads_and_callers_give_the_same_pixels(method):
    frames = [cluttered(seed, (300, 200), holes=0.05, noise=0.01) for seed in range(4)]
    for frame in frames:
        frame[::3, ::2] *= 1.2
    alone = Upscaler(method=method, threads=1)
    upscalers = [Upscaler(method=method) for _ in range(2)]
    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda index: upscalers[index % 2](frames[index]), range(4)))
    for frame, result in zip(frames, results, strict=True):
        np.testing.assert_array_equal(result.depth, alone(frame).depth)


@pytest.mark.parametrize(("scale", "method"), [(1, "anchored"), (3, "anchored"), (4, "sparse")])
@pytest.mark.parametrize("edges", ["sharp", "soft"])
def test_whatever_the_frame_the_mask_says_where_depth_is(scale, method, edges):
    upscale, rng = Upscaler(scale=scale, method=method, edges=edges), np.random.default_rng(scale)
    for _ in range(60):
        shape = rng.integers(1, 40, 2)
        frame = rng.choice([0.02, 0.3, 0.5, 1, 15, np.nan, np.inf], shape, p=rng.dirichlet([0.5] * 7))
        frame *= rng.normal(1, rng.choice([0, 0.01]), shape)
        result = upscale(frame)
        np.testing.assert_array_equal((result.depth > 0) & (result.depth < np.inf), result.mask > 0)
        result = upscale(np.nan_to_num(1000 * frame, posinf=0).astype(np.uint16))
        np.testing.assert_array_equal(result.depth > 0, result.mask > 0)


@pytest.mark.parametrize(
    ("frame", "words"),
    [
        (np.ones((4, 4, 3), np.uint16), "2-D"),
        (np.ones((4, 4), np.uint8), "uint16 millimetres or float metres"),
        (np.ones((0, 4)), "empty"),
        (np.ones((1, MAX_SIDE_PX + 1)), "limit"),
        (np.broadcast_to(np.float32(1), (9000, 9000)), "limit"),
    ],
)
def test_a_bad_frame_is_refused_with_its_cause(upscale, frame, words):
    with pytest.raises(ValueError, match=words):
        upscale(frame)


@pytest.mark.parametrize(
    "out", [np.empty((8, 9), np.float32), np.empty((8, 8)), np.empty((8, 16), "f4")[:, ::2]]
)
def test_an_unsuitable_output_array_is_refused(upscale, out):
    with pytest.raises(ValueError, match="out must be"):
        upscale(np.ones((4, 4)), out=out)


@pytest.mark.parametrize(
    ("keywords", "words"),
    [
        ({"scale": 0}, "scale must be from 1 to 8"),
        ({"scale": 2.5}, "whole number"),
        ({"scale": True}, "whole number"),
        ({"scale": 5}, "depthsr train"),
        ({"method": "best"}, "anchored, sparse"),
        ({"denoise": {"strength": float("nan")}}, "denoise.strength"),
        ({"hole": {"max_width_px": 2}}, "did you mean holes.max_width_px"),
        ({"cloud": {"min_range_m": 3, "max_range_m": 2}}, "must be above"),
        ({"cloud": {"stride": 2}}, "cannot act on cloud.stride; use a Stream"),
        ({"input": {"radial": True}}, "cannot act on input.radial"),
    ],
)
def test_a_bad_setting_is_refused_with_its_cause(keywords, words):
    with pytest.raises(ValueError, match=words):
        Upscaler(**keywords)


def test_settings_round_trip_by_dotted_name():
    settings = Settings().updated({"scale": 3.0, "cloud": {"max_range_m": 4}, "holes.max_width_px": 0})
    assert (settings.scale, settings.cloud.max_range_m, settings.holes.max_width_px) == (3, 4.0, 0)
    assert Settings().updated(settings.values()) == settings


def test_settings_that_were_built_by_hand_are_checked():
    with pytest.raises(ValueError, match="edges must be one of"):
        Upscaler(Settings(edges="Sharp"))


def test_a_streams_settings_are_handed_over_without_its_own():
    settings = Settings().updated({"scale": 3, "cloud.stride": 2, "input": {"radial": True, "unit_m": 0.5}})
    assert settings.for_upscaler() == Settings().updated({"scale": 3, "input.unit_m": 0.5})


@pytest.mark.parametrize(
    ("given", "encoding", "expected"),
    [("u2", "auto", 1235), ("u2", "32FC1", 1.2346), ("f4", "auto", 1.2346), ("f4", "16UC1", 1235)],
)
def test_the_unit_and_the_encoding_act(given, encoding, expected):
    upscale = Upscaler(input={"unit_m": 0.0002}, output={"encoding": encoding})
    result = upscale(np.full((4, 4), 6173, given))
    assert result.depth.dtype == (np.uint16 if expected == 1235 else np.float32)
    np.testing.assert_allclose(result.depth, expected, rtol=1e-6)
    np.testing.assert_allclose(result.metres, 1.2346, rtol=1e-6)


def test_metres_are_unrounded_and_outlast_later_frames_and_a_pickle(upscale):
    frames = [np.nan_to_num(1000 * cluttered(seed, holes=0.3)).astype(np.uint16) for seed in range(3)]
    results = [upscale(frame) for frame in frames]
    results[1] = pickle.loads(pickle.dumps(results[1]))
    for frame, result in zip(frames, results, strict=True):
        np.testing.assert_array_equal(result.metres, upscale(frame, out=np.empty((42, 74), "f4")).depth)
        assert 0.4 < np.abs(1000 * np.nan_to_num(result.metres) - result.depth).max() < 0.501
