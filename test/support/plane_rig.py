"""Small frames, and the planes that kernels take them in."""

import numpy as np

from depthsr_ros.compute.planes import Planes
from depthsr_ros.compute.workers import Workers

WORKERS = Workers(2)


def as_plane(frame):
    planes = Planes(*frame.shape)
    depth = planes.new()
    planes.interior(depth)[:] = frame
    return depth, planes


def flag_image(planes, flags):
    bits = np.unpackbits(flags, bitorder="little")
    return planes.interior(bits.reshape(planes.shape)).astype(bool)


def cluttered(seed, shape=(21, 37), holes=0.0, noise=0.003):
    """Metres: a slanted wall behind tilted discs, with noise and scattered NaN."""
    rng = np.random.default_rng(seed)
    y, x = np.indices(shape)
    depth = 3 + 0.004 * x - 0.006 * y
    for _ in range(4):
        (row, column), radius = rng.uniform(0, shape), rng.uniform(2, 7)
        disc = rng.uniform(1, 2.5) + rng.normal(0, 0.004) * (x - column)
        depth = np.where(np.hypot(y - row, x - column) < radius, np.minimum(depth, disc), depth)
    depth = depth * rng.normal(1, noise, shape)
    return np.where(rng.random(shape) < holes, np.nan, depth).astype(np.float32)


def shifted(image, dy, dx):
    """Each pixel's neighbour at (dy, dx), or NaN outside the image."""
    reach = max(abs(dy), abs(dx))
    padded = np.pad(image.astype(np.float64), reach, constant_values=np.nan)
    return padded[reach + dy :, reach + dx :][: image.shape[0], : image.shape[1]]
