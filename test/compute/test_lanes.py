import os
import platform
import subprocess
import sys

import numba
import numpy as np
import pytest
from numba.core.errors import TypingError
from support.plane_rig import cluttered

from depthsr_ros import Upscaler
from depthsr_ros.compute import lanes as v


@pytest.mark.parametrize(("width", "load"), [(4, v.load4), (8, v.load8), (32, v.load32), (v.LANES, v.load)])
def test_lanes_agree_with_numpy(width, load):
    @numba.njit
    def every_operation(first, second, positions, out):
        a, b, places = load(first, 0), load(second, 0), load(positions, 0)
        results = (
            *(a + b, 2 - a, a * b, a / b, -abs(a), v.root(abs(b)), v.floor(a)),
            *(v.minimum(a, b), v.maximum(a, b), v.pick(a, places)),
            *(v.gather(first, 2, places - 2), v.gather(positions, 0, places)),
            v.where((a < b) & ~(b > 1) | (a != a), 1, 0),
            v.where((a >= 0) & (b <= 0) | (a == b), a, b),
        )
        for row in range(len(results)):
            v.store(out, row * width, results[row])
        return v.total(b), v.largest(b), v.first_three(b), v.bits(b > 0), v.lowest_bit(v.bits(b > 0))

    rng = np.random.default_rng(1)
    a, b = rng.standard_normal((2, width), np.float32)
    a[3], a[1], b[1] = np.nan, 0.5, 0.5
    positions, out = rng.integers(width, size=width).astype(np.uint16), np.empty((14, width), np.float32)
    total, largest, first, bits, lowest = every_operation(a, b, positions, out)
    expected = [
        *(a + b, 2 - a, a * b, a / b, -abs(a), np.sqrt(abs(b)), np.floor(a)),
        *(np.fmin(a, b), np.fmax(a, b), a[positions], a[positions], positions[positions]),
        (a < b) & ~(b > 1) | np.isnan(a),
        np.where((a >= 0) & (b <= 0) | (a == b), a, b),
    ]
    np.testing.assert_allclose(out, expected, rtol=1e-6)
    assert (total, largest, first) == (pytest.approx(b.sum(), rel=1e-5), b.max(), tuple(b[:3]))
    assert (bits, lowest) == ((b > 0) @ (1 << np.arange(width)), np.argmax(b > 0))


@pytest.mark.parametrize(
    "array", [np.ones(64, "f4")[::2], np.ones((8, 8), "f4").T, np.ones(64, "i2"), np.ones(64, "f8")]
)
def test_an_array_that_would_be_misread_is_refused(array):
    for access in lambda a: v.total(v.load(a, 0)), lambda a: v.store(a, 0, 1):
        with pytest.raises(TypingError, match="C-contiguous array of float32, uint8 or uint16"):
            numba.njit(access)(array)


def test_widths_do_not_mix():
    with pytest.raises(TypingError, match="different widths"):
        numba.njit(lambda: v.total(v.repeat4(1) + v.repeat8(1)))()


@pytest.mark.skipif(platform.machine() != "x86_64" or v.LANES == 4, reason="no narrower vectors here")
def test_the_pipeline_gives_the_same_on_narrower_vectors(tmp_path):
    script = """
import numpy as np
from depthsr_ros import Upscaler
from depthsr_ros.compute.lanes import LANES
result = Upscaler(scale=3)(np.load("frame.npy"))
np.savez("result.npz", lanes=LANES, depth=result.depth, mask=result.mask)
"""
    frame = cluttered(0, (45, 70), holes=0.1)
    np.save(tmp_path / "frame.npy", frame)
    narrow = {**os.environ, "NUMBA_CPU_NAME": "nehalem", "NUMBA_CPU_FEATURES": ""}
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, env=narrow, check=True, timeout=600)
    found, expected = np.load(tmp_path / "result.npz"), Upscaler(scale=3)(frame)
    assert found["lanes"] == 4
    np.testing.assert_array_equal(found["mask"], expected.mask)
    # Without fused multiply-adds sums round differently, which may tip the odd choice between two atoms.
    assert np.isclose(found["depth"], expected.depth, rtol=1e-4, equal_nan=True).mean() > 0.999
