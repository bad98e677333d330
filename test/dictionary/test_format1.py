"""A user's dictionary from release 0.1.0, against what that release made with it.

The results are of one generated scene: its `truth`, a `frame` of it, the `denoised` and `shocked` frame, the
`places` of its edge pixels, each method's blocks there, and each method's error for the whole pipeline.
"""

from pathlib import Path

import numpy as np
import pytest
from support.plane_rig import WORKERS, as_plane

from depthsr_ros import Upscaler
from depthsr_ros.compute.planes import BORDER
from depthsr_ros.dictionary.file import load_dictionary
from depthsr_ros.reconstruction.anchored import AnchoredRegression
from depthsr_ros.reconstruction.sparse import SparseReconstruction

DICTIONARY = Path(__file__).parent / "released" / "x3_format1.npz"
RELEASED = dict(np.load(DICTIONARY.with_name("x3_format1_results.npz")))


@pytest.mark.parametrize("method", ["anchored", "sparse"])
def test_each_method_estimates_the_blocks_that_the_release_did(method):
    dictionary = load_dictionary(DICTIONARY, 3)
    depth, shocked = (as_plane(RELEASED[name])[0] for name in ("denoised", "shocked"))
    pixels = np.ravel_multi_index(RELEASED["places"] + BORDER, depth.shape).astype(np.int32)
    if method == "anchored":
        blocks = AnchoredRegression(dictionary).estimate(depth, shocked, pixels)
    else:
        blocks = SparseReconstruction(dictionary).coded(depth, shocked, pixels, WORKERS)(pixels)
    np.testing.assert_allclose(blocks[:, :9], RELEASED[method], rtol=1e-5)


@pytest.mark.parametrize("method", ["anchored", "sparse"])
def test_the_pipeline_is_no_worse_than_the_release(method):
    depth = Upscaler(scale=3, method=method, dictionary=DICTIONARY)(RELEASED["frame"]).depth
    # The filters ahead of the dictionary are not the release's, which moves one small frame either way.
    assert np.abs(depth - RELEASED["truth"]).mean() <= 1.005 * RELEASED[f"{method}_mae_m"]
