"""Check an installed package: the library and the command given as argument each upscale a frame."""

import subprocess
import sys
from pathlib import Path

import numpy as np

import depthsr_ros

assert Path(__file__).resolve().parents[1] / "depthsr_ros" != Path(depthsr_ros.__file__).resolve().parent

depth = np.full((24, 32), 1000, np.uint16)
depth[:, 16:] = 3000
expected = depthsr_ros.Upscaler(scale=2)(depth).depth
np.testing.assert_allclose(expected, depth.repeat(2, 0).repeat(2, 1), rtol=0.01)

np.save("frame.npy", depth)
subprocess.run([sys.argv[1], "upscale", "frame.npy", "upscaled.npy", "--preset", "moveit"], check=True)
np.testing.assert_array_equal(np.load("upscaled.npy"), expected)
print(f"{depthsr_ros.__file__} upscaled a frame")
