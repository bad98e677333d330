"""A kernel that compiles on its first real frame stalls a live node for seconds."""

import subprocess
import sys

# A process of its own, since other tests have compiled everything in this one.
PROGRAM = """
import gc
import numpy as np
from numba.core.dispatcher import Dispatcher
from depthsr_ros import Stream

def compiled():
    kernels = [each for each in gc.get_objects() if isinstance(each, Dispatcher)]
    return {(each.py_func.__name__, str(form)) for each in kernels for form in each.signatures}

stream, rng = Stream(intrinsics=(120, 120, 80, 60)), np.random.default_rng(0)
ready = compiled()
assert ready
rows, columns = np.indices((120, 160))
for index in range(8):
    depth = np.where(np.hypot(rows - 60, columns - 70 - 2 * max(index, 5)) < 30, 1, 3 - rows / 100)
    depth = rng.normal(depth, 0.004 * depth)
    depth[rng.random(depth.shape) < 0.002] = 0.5
    depth[rng.random(depth.shape) < 0.02] = depth[:20, :20] = 0
    depth = depth if index % 4 == 3 else (1000 * depth).astype(np.uint16)
    depth.flags.writeable = index % 2
    frame = stream(depth, index / 30)
    frame.mask, frame.cloud()
print(*sorted(name for name, _ in compiled() - ready))
"""


def test_no_kernel_waits_for_a_real_frame():
    run = subprocess.run([sys.executable, "-c", PROGRAM], capture_output=True, text=True, timeout=900)
    assert run.returncode == 0, run.stderr
    assert run.stdout.split() == []
