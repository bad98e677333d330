import numpy as np
import pytest

from depthsr_ros.base.depth import depth_dtype, from_metres, to_metres

NAN, INF = np.nan, np.inf


def test_counts_become_metres_and_come_back():
    counts = np.arange(1 << 16, dtype=np.uint16)
    for unit_m, one in (0, 0.001), (0.0002, 0.0002):
        metres = to_metres(counts, unit_m)
        np.testing.assert_allclose(metres[[0, 1, 5000, -1]], [NAN, one, 5000 * one, NAN], rtol=1e-6)
        np.testing.assert_array_equal(from_metres(metres, np.uint16, unit_m), [*counts[:-1], 0])


def test_only_positive_finite_floats_are_depth():
    floats = np.array([2.5, 0, -1, NAN, INF, -INF])
    np.testing.assert_array_equal(to_metres(floats), [2.5, NAN, NAN, NAN, NAN, NAN])
    np.testing.assert_array_equal(to_metres(floats, 2, keep_infinite=True), [5, NAN, NAN, NAN, INF, -INF])


def test_what_does_not_fit_16_bits_is_no_depth():
    metres = np.float32([1.2346, 65.534, 65.535, 70, INF, -1, NAN])
    assert from_metres(metres, np.uint16).tolist() == [1235, 65534, 0, 0, 0, 0, 0]


@pytest.mark.parametrize(
    ("given", "encoding", "expected"),
    [(">u2", "auto", "u2"), ("f8", "auto", "f4"), ("u2", "32FC1", "f4"), ("f2", "16UC1", "u2")],
)
def test_the_type_follows_the_encoding_or_else_the_image(given, encoding, expected):
    assert depth_dtype(np.ones((1, 1), given), encoding) == expected
