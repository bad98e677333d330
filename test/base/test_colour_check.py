import numpy as np
import pytest

from depthsr_ros.base.colour import checked_colour


@pytest.mark.parametrize("shape", [(480, 848, 3), (720, 1280, 3), (240, 424), (60, 106, 1)])
def test_colour_and_grey_of_any_size_are_taken(shape):
    assert checked_colour(np.zeros(shape, np.uint8), (480, 848)).shape in (shape[:2], (*shape[:2], 3))


@pytest.mark.parametrize(
    ("rgb", "words"),
    [
        (np.zeros((48, 64, 3)), "must be uint8"),
        (np.zeros((48, 64, 4), np.uint8), "of the shape"),
        (np.zeros((0, 0), np.uint8), "of the shape"),
        (np.zeros((36, 64), np.uint8), "64x36, of another aspect than the 640x480"),
        (np.broadcast_to(np.uint8(0), (15000, 20000)), "over the limit"),
    ],
)
def test_a_picture_that_does_not_fit_is_refused_with_its_cause(rgb, words):
    with pytest.raises(ValueError, match=words):
        checked_colour(rgb, (480, 640))
