"""How far an estimate is from the truth. NaN, Inf and 0 in an estimate mean no depth."""

from __future__ import annotations

import math

import numpy as np
from scipy.ndimage import gaussian_filter

from depthsr_ros.base.depth import has_depth
from depthsr_ros.simulation.sequence import Intrinsics

BAD_SHARE_OF_DEPTH = 0.01
FLYING_SHARE_OF_DEPTH = 0.03
_NORMAL_REACH_PX = 2

Figures = dict[str, float]


def rmse(estimate: np.ndarray, truth: np.ndarray) -> float:
    return math.sqrt(mean(np.subtract(estimate, truth, dtype=np.float64) ** 2))


def flying_pixels(estimate: np.ndarray, truth: np.ndarray, radius_px: int) -> np.ndarray:
    """Where `estimate` is more than 3% away from every true depth in a square of ±`radius_px`."""
    flying = has_depth(estimate) & ~(np.abs(estimate - truth) <= FLYING_SHARE_OF_DEPTH * truth)
    rows, columns = np.nonzero(flying)
    suspects = estimate[rows, columns]
    padded = np.pad(truth, radius_px, mode="edge")
    supported = np.zeros(len(rows), bool)
    for down, right in np.ndindex(2 * radius_px + 1, 2 * radius_px + 1):
        nearby = padded[rows + down, columns + right]
        supported |= np.abs(suspects - nearby) <= FLYING_SHARE_OF_DEPTH * nearby
    flying[rows[supported], columns[supported]] = False
    return flying


def score(estimate: np.ndarray, truth: np.ndarray, scored: np.ndarray, scale: int) -> Figures:
    """The figures of `estimate` against `truth`, both float metres, over the pixels in `scored`.

    A missing pixel counts as bad, and has no error to add to RMSE and MAE: read those beside
    `missing_percent`.
    """
    present = scored & has_depth(estimate)
    found, expected = estimate[present], truth[present]
    error = np.abs(np.subtract(found, expected, dtype=np.float64))
    good = np.zeros_like(scored)
    good[present] = error <= BAD_SHARE_OF_DEPTH * expected
    return {
        "rmse_mm": 1000 * rmse(found, expected),
        "mae_mm": 1000 * mean(error),
        "bad_percent": 100 * mean(~good[scored]),
        "flying_percent": 100 * mean(flying_pixels(estimate, truth, scale)[scored]),
        "missing_percent": 100 * mean(~present[scored]),
    }


def ssim(estimate: np.ndarray, truth: np.ndarray, value_range: float) -> float:
    """Mean structural similarity (Wang et al., 2004): an 11 × 11 Gaussian window of σ 1.5, kept inside."""

    def local_mean(values: np.ndarray) -> np.ndarray:
        return gaussian_filter(values, 1.5, truncate=3.5)[5:-5, 5:-5]

    x, y = estimate.astype(np.float64), truth.astype(np.float64)
    mean_x, mean_y = local_mean(x), local_mean(y)
    product, squares = mean_x * mean_y, mean_x**2 + mean_y**2
    c1, c2 = (0.01 * value_range) ** 2, (0.03 * value_range) ** 2
    luminance = (2 * product + c1) / (squares + c1)
    structure = (2 * (local_mean(x * y) - product) + c2) / (local_mean(x * x + y * y) - squares + c2)
    return mean(luminance * structure)


def back_projected(depth: np.ndarray, lens: Intrinsics) -> np.ndarray:
    """(3, rows, columns)."""
    fx, fy, cx, cy = lens
    rows, columns = np.indices(depth.shape, np.float32)
    return np.stack([(columns - cx) / fx * depth, (rows - cy) / fy * depth, depth])


def normals(depth: np.ndarray, lens: Intrinsics) -> np.ndarray:
    """Unit vectors (3, rows, columns) from the points two pixels to each side; NaN where one is missing."""
    reach, span = _NORMAL_REACH_PX, 2 * _NORMAL_REACH_PX
    points = np.pad(back_projected(depth, lens), ((0, 0), (reach,) * 2, (reach,) * 2), constant_values=np.nan)
    across = points[:, reach:-reach, span:] - points[:, reach:-reach, :-span]
    down = points[:, span:, reach:-reach] - points[:, :-span, reach:-reach]
    product = np.cross(across, down, axis=0)
    return product / np.linalg.norm(product, axis=0)


def mean(values: np.ndarray) -> float:
    return float(values.mean()) if values.size else math.nan
