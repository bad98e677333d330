"""Depth as pictures for people: BGR uint8, red for near, blue for far and black for no depth."""

from __future__ import annotations

import cv2
import numpy as np

from depthsr_ros.base.depth import has_depth, unit_of
from depthsr_ros.messages.drafts import COMPRESSED_IMAGE, Draft

_SAMPLES_PER_SIDE = 64
_MOST_PANEL_WIDTH_PX = 640
_JPEG_QUALITY = 80


def colourise(depth: np.ndarray, near: float, far: float) -> np.ndarray:
    """Red at `near` to blue at `far`, in `depth`'s own unit; black where there is no depth."""
    valid = has_depth(depth)
    nearness = (far - np.where(valid, depth, far).astype(np.float32)) / max(far - near, 1e-9)
    # Turbo's ends are nearly black, which is kept for holes.
    picture = cv2.applyColorMap((20 + 220 * nearness.clip(0, 1)).astype(np.uint8), cv2.COLORMAP_TURBO)
    picture[~valid] = 0
    return picture


def depth_range(depth: np.ndarray) -> tuple[float, float]:
    """`near` and `far` for `colourise`, which a few outliers do not move."""
    values = depth[has_depth(depth)]
    near, far = np.percentile(values, (1, 99)) if values.size else (0, 1)
    return float(near), float(far)


def side_by_side(before: np.ndarray, after: np.ndarray, near_m: float = 0, far_m: float = 0) -> np.ndarray:
    """`after` is in millimetres or metres; `before` may be in any unit, and gets the same colours.

    Without `far_m`, the colours span the depths of `after`.
    """
    unit_m = unit_of(after.dtype)
    near, far = (near_m / unit_m, far_m / unit_m) if far_m else depth_range(_sample(after))
    gain = _median(before) / _median(after)
    left = colourise(before, near * gain, far * gain)
    left = cv2.resize(left, after.shape[::-1], interpolation=cv2.INTER_NEAREST)
    return np.hstack([left, colourise(after, near, far)])


def preview_draft(before: np.ndarray, after: np.ndarray) -> Draft:
    """`side_by_side`, thinned to a width that suits a slow link, as image_transport's `compressed`."""
    steps = [-(-max(depth.shape) // _MOST_PANEL_WIDTH_PX) for depth in (before, after)]
    picture = side_by_side(before[:: steps[0], :: steps[0]], after[:: steps[1], :: steps[1]])
    jpeg = cv2.imencode(".jpg", picture, [cv2.IMWRITE_JPEG_QUALITY, _JPEG_QUALITY])[1]
    return Draft(COMPRESSED_IMAGE, {"format": "bgr8; jpeg compressed bgr8", "data": jpeg.ravel()})


def _sample(depth: np.ndarray) -> np.ndarray:
    rows, columns = (np.linspace(0, side - 1, _SAMPLES_PER_SIDE).round().astype(int) for side in depth.shape)
    return depth[np.ix_(rows, columns)]


def _median(depth: np.ndarray) -> float:
    sample = _sample(depth)
    valid = sample[has_depth(sample)]
    return float(np.median(valid)) if valid.size else 1.0
