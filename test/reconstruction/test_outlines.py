import numpy as np
import pytest
from scipy import ndimage

from depthsr_ros import Upscaler
from depthsr_ros.reconstruction.outlines import BLUR_PX, LEAST_BODY_PX, SURROUND
from depthsr_ros.reconstruction.wires import RING


def covered(window, scale):
    """The block of the middle of 5 × 5 pixels, which are 1 with depth, -1 without and 0 outside the frame."""
    own = window == window[2, 2]
    ring = own[tuple(RING.T + 2)]
    stays = own.sum() < LEAST_BODY_PX or (ring & ~np.roll(ring, 1)).sum() > 1
    stays |= any((kind == np.outer(kind.any(1), kind.any(0))).all() for kind in (window > 0, window < 0))
    if stays or (window[[1, 2, 2, 3], [2, 1, 3, 2]] != -window[2, 2]).all():
        return np.full((scale, scale), window[2, 2] > 0)
    offsets = (np.arange(scale) + 0.5) / scale - 0.5
    along = (np.arange(-2, 3) - offsets[:, None]) ** 2
    squared = along[:, None, :, None] + along[None, :, None, :]
    weights = np.exp(-squared / (2 * BLUR_PX**2)) - SURROUND * np.exp(-squared / (8 * BLUR_PX**2))
    return (weights * window).sum((2, 3)) > 0


@pytest.mark.parametrize("scale", [2, 3, 4])
def test_outlines_match_the_reference(scale):
    seen = ndimage.gaussian_filter(np.random.default_rng(scale).standard_normal((45, 70)), 1.2) > 0
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(2 * seen - 1, 2), (5, 5))
    expected = np.block([[covered(window, scale) for window in row] for row in windows])
    enlarged = seen.repeat(scale, 0).repeat(scale, 1)
    assert (expected != enlarged).mean() > 0.02

    result = Upscaler(scale=scale, holes={"max_width_px": 0, "remove_speckles": False})(2.0 * seen)
    assert np.mean((result.depth == 2) != expected) < 0.001  # A vote may be tied.
    np.testing.assert_array_equal(result.mask, np.select([result.depth != 2, enlarged], [0, 255], 128))
