import numpy as np
import pytest

from depthsr_ros.evaluation import figures


@pytest.mark.parametrize(
    "depth",
    [np.array([[1000, 3000, 0, 65535]], np.uint16), np.array([[1000, 3000, np.nan, np.inf]], np.float32)],
)
def test_near_is_red_far_is_blue_and_no_depth_is_black(depth):
    near, far, *holes = figures.colourise(depth, 1000, 3000)[0]
    assert (near.argmax(), far.argmax()) == (2, 0)
    assert not np.any(holes)


def test_the_enlargement_shows_where_the_output_differs():
    before = np.full((50, 50), 2000, np.uint16)
    before[40:44, 5:9] = 0
    picture = figures.before_after(before, np.full((100, 100), 2000, np.uint16))
    height, width = picture.shape[0] // 2, picture.shape[1] // 2
    black = ~picture.any(axis=2)
    assert black[height:, :width].sum() > 20 * black[:height, :width].sum() > 0
    assert not black[:, width:].any()


@pytest.mark.parametrize("shape", [(1, 1), (3, 200), (48, 64)])
def test_an_empty_frame_can_be_drawn(shape):
    empty = np.full(shape, np.nan, np.float32)
    picture = figures.before_after(empty, empty.repeat(2, 0).repeat(2, 1))
    assert picture.dtype == np.uint8 and picture.shape[2] == 3


def test_flying_points_are_red_in_the_side_view():
    truth = np.repeat([[1.0] * 20 + [3.0] * 20], 30, 0).astype(np.float32)
    blurred = truth.copy()
    blurred[:, 20] = 2
    picture = figures.comparison(truth, {"blurred": blurred}, np.ones(truth.shape, bool), 1)
    red = (picture[-480:] == figures.RED).all(axis=2)
    assert [half.sum() for half in np.hsplit(red, 2)] == [0, 30]
