"""The paper's features (section 4.2) in their exact low-rank form.

First and second derivatives of the bilinear upscale, over a 3g × 3g patch, are linear in the 7 × 7 input
pixels around it, and have rank 24 (44 at ×2). One matrix maps that window to coordinates in which every
distance and inner product is the paper's.
"""

from __future__ import annotations

import functools

import numpy as np

WINDOW_PX = 7
LEAST_SHARE = np.float32(0.05)
"""An estimate keeps this share of its pixel's depth: an overshoot must not pass through the camera."""


def bilinear_matrix(size: int, scale: int) -> np.ndarray:
    """Upscales `size` samples along one axis, pixel centres aligned and the ends held."""
    positions = np.clip((np.arange(size * scale) + 0.5) / scale - 0.5, 0, size - 1)
    return np.maximum(1 - np.abs(positions[:, None] - np.arange(size)), 0)


@functools.cache
def patch_operators(scale: int) -> tuple[np.ndarray, np.ndarray]:
    """Matrices from a flattened window to its bilinear patch (9g² columns) and its features (36g²)."""
    upscale = bilinear_matrix(WINDOW_PX, scale)

    def shifted(by: int) -> np.ndarray:
        return upscale[2 * scale + by : 5 * scale + by].T

    plain, first, second = shifted(0), shifted(1) - shifted(-1), shifted(2) - 2 * shifted(0) + shifted(-2)
    responses = [np.kron(plain, first), np.kron(first, plain), np.kron(plain, second), np.kron(second, plain)]
    return np.kron(plain, plain), np.hstack(responses)


def low_rank_projection(scale: int) -> np.ndarray:
    """The matrix from a flattened window to its low-rank features."""
    left, singular, _ = np.linalg.svd(patch_operators(scale)[1], full_matrices=False)
    return (left * singular)[:, singular > 1e-9 * singular[0]]


def window_offsets(stride: int) -> np.ndarray:
    """Where the pixels of a flattened window lie in a plane, from its centre."""
    around = np.arange(WINDOW_PX) - WINDOW_PX // 2
    return (around[:, None] * stride + around).ravel()
