"""A colour camera's view of a generated scene: paint, patterns, light, shadows, and a lens."""

from __future__ import annotations

import cv2
import numpy as np

GAMMA = 2.2


def paint(depth: np.ndarray, rng: np.random.Generator, albedo: np.ndarray | None = None) -> np.ndarray:
    """Linear light, float32 (rows, columns, 3), for dense `depth` in metres.

    Paint belongs to regions of space, not to things. So one surface carries edges of colour, as a poster
    does, and two surfaces often share a colour. An `albedo` for each pixel replaces that paint.
    """
    height, width = depth.shape
    rows, columns = np.indices(depth.shape, np.float32)
    points = np.dstack([(columns / width - 0.5) * depth, (rows - height / 2) / width * depth, depth])
    return (_albedo(points, rng) if albedo is None else albedo) * _shading(points, rng)[..., None]


def photograph(light: np.ndarray, blur_px: float, rng: np.random.Generator, step: int = 1) -> np.ndarray:
    """uint8 RGB of every `step`-th pixel of `light`, behind a lens with a Gaussian blur, and with noise."""
    blurred = cv2.GaussianBlur(light, (0, 0), blur_px)[::step, ::step]
    exposed = blurred * np.float32(rng.uniform(0.4, 1.1) / np.quantile(blurred[::4, ::4], 0.95))
    noise = np.exp(rng.uniform(np.log(0.5), np.log(4))) * rng.standard_normal(exposed.shape, np.float32)
    return np.clip(255 * exposed ** (1 / GAMMA) + noise + 0.5, 0, 255).astype(np.uint8)


def _regions(points: np.ndarray, size_m: float, rng: np.random.Generator, count: int) -> np.ndarray:
    """A number below `count` for each point, shared within the cells of a randomly skewed grid."""
    axes = np.linalg.qr(rng.standard_normal((3, 3)))[0] * np.exp(rng.normal(0, 0.6, 3)) / size_m
    cells = np.floor(points @ axes.astype(np.float32) + rng.random(3, np.float32)).astype(np.int32)
    return rng.integers(count, size=4099)[cells @ np.array([1, 71, 1031], np.int32) % 4099]


def _albedo(points: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    def palette(count: int) -> np.ndarray:
        tints = rng.uniform(0, 0.9, (count, 1)) * rng.standard_normal((count, 3))
        return np.exp(rng.normal(0, 0.8, (count, 1)) + tints).astype(np.float32)

    region = _regions(points, rng.uniform(0.3, 1.2), rng, 64)
    colours = palette(int(rng.integers(4, 24)))
    albedo = colours[rng.integers(len(colours), size=64)][region]
    for size_m in 0.15, 0.04, 0.012:  # Labels, print and grain, each on some of the regions.
        strength = np.where(rng.random(64) < 0.45, rng.random(64) ** 2, 0.03).astype(np.float32)
        albedo *= palette(16)[_regions(points, size_m, rng, 16)] ** strength[region][..., None]
    return albedo


def _shading(points: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    depth = points[..., 2]
    normals = np.cross(_gentler_step(points, 0), _gentler_step(points, 1))
    normals /= np.linalg.norm(normals, axis=2, keepdims=True) + 1e-20
    lamp = rng.normal((0, -0.7, -0.7), 0.5).astype(np.float32)
    facing = np.maximum(normals @ (lamp / np.linalg.norm(lamp)), 0)
    # What lies towards the lamp, and nearer, casts a shadow; and less light reaches what lies behind things.
    towards_lamp = np.roll(depth, np.rint(-rng.uniform(0, 14) * lamp[1::-1]).astype(int), (0, 1))
    lit = cv2.GaussianBlur((towards_lamp > 0.95 * depth).astype(np.float32), (0, 0), rng.uniform(1, 8))
    recess = np.clip(depth / cv2.GaussianBlur(depth, (0, 0), rng.uniform(6, 25)) - 1, 0, 0.2)
    gloss = rng.uniform(0, 2) * facing**30
    return (rng.uniform(0.15, 0.8) + (facing + gloss) * lit) * np.exp(-rng.uniform(0, 10) * recess)


def _gentler_step(points: np.ndarray, axis: int) -> np.ndarray:
    """The step from one pixel's point to the next, on the side that crosses no outline."""
    ahead = np.roll(points, -1, axis) - points
    behind = np.roll(ahead, 1, axis)
    return np.where(np.abs(ahead[..., 2:]) < np.abs(behind[..., 2:]), ahead, behind)
