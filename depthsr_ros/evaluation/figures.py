"""Pictures of depth, as BGR uint8 arrays."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import cv2
import numpy as np

from depthsr_ros.base.depth import has_depth
from depthsr_ros.evaluation.metrics import flying_pixels, normals
from depthsr_ros.messages.preview import colourise, depth_range
from depthsr_ros.simulation.sequence import Intrinsics

PANEL_WIDTH_PX = 640
CROP_ZOOM = 5
FULL_ERROR_SHARE = 0.03
WHITE, RED, BACKGROUND = (255, 255, 255), (60, 60, 255), (32, 32, 32)
_LIGHT = np.array([0.48, 0.6, 0.64])
"""The way that it shines: from above left."""

Window = tuple[slice, slice]


def before_after(input_depth: np.ndarray, output_depth: np.ndarray) -> np.ndarray:
    """Input beside output (in the same unit), above an enlargement of where they differ most."""
    height, width = output_depth.shape
    after = _nan_for_holes(output_depth)
    before = cv2.resize(_nan_for_holes(input_depth), (width, height), interpolation=cv2.INTER_NEAREST)
    # Capped, so that a long, moved outline counts for more than a few wild pixels.
    difference = np.fmin(np.abs(after - before) / after, FULL_ERROR_SHARE) * has_depth(after)
    crop = _busiest_window(difference)
    whole_range, crop_range = depth_range(after), depth_range(after[crop])
    columns = []
    for name, depth, source in (("Input", before, input_depth), ("Output", after, output_depth)):
        title = f"{name}, {source.shape[1]} x {source.shape[0]}"
        whole = _panel(colourise(depth, *whole_range), title, crop)
        columns.append([whole, _panel(colourise(depth[crop], *crop_range), f"{name}, enlarged")])
    return _grid(columns)


def comparison(
    truth: np.ndarray, estimates: Mapping[str, np.ndarray], scored: np.ndarray, scale: int
) -> np.ndarray:
    """A column for the truth and for each estimate: depth, an enlargement, error, and a side view."""
    errors = {name: np.abs(depth - truth) / truth for name, depth in {"Truth": truth, **estimates}.items()}
    errors = {name: np.fmin(error / FULL_ERROR_SHARE, 1) * scored for name, error in errors.items()}
    crop = _busiest_window(np.sum(list(errors.values()), axis=0))
    whole_range, crop_range = depth_range(truth), depth_range(truth[crop])
    columns = []
    for name, depth in {"Truth": truth, **estimates}.items():
        error_map = cv2.applyColorMap((255 * errors[name]).astype(np.uint8), cv2.COLORMAP_INFERNO)
        flying = flying_pixels(depth, truth, scale) & scored
        columns.append(
            [
                _panel(colourise(depth, *whole_range), name, crop),
                _panel(colourise(depth[crop], *crop_range), "Enlarged"),
                _panel(error_map, f"Error, 0 (black) to {FULL_ERROR_SHARE:.0%} or missing"),
                _panel(side_view(depth, truth, flying), f"Side view, {flying.sum():,} flying points in red"),
            ]
        )
    return _grid(columns)


def surfaces(frames: Mapping[str, np.ndarray], lens: Intrinsics) -> np.ndarray:
    """A column for each frame: depth, shaded normals, and a side view. The first sets colours and framing."""
    first = next(iter(frames.values()))
    whole_range, unmarked = depth_range(first), np.zeros(first.shape, bool)
    columns = []
    for name, depth in frames.items():
        shaded = cv2.cvtColor((255 * _lit(depth, lens)).astype(np.uint8), cv2.COLOR_GRAY2BGR)
        pictures = colourise(depth, *whole_range), shaded, side_view(depth, first, unmarked)
        columns.append(list(map(_panel, pictures, (name, "Normals", "Side view"))))
    return _grid(columns)


def lit_side_by_side(
    frames: Mapping[str, tuple[np.ndarray, Intrinsics]], whole_range: tuple[float, float]
) -> np.ndarray:
    """Each frame coloured by depth, and shaded by its normals, which shows its noise."""
    columns = []
    for name, (depth, lens) in frames.items():
        light = 0.35 + 0.65 * _lit(depth, lens, beside_holes=0.6)
        picture = colourise(depth, *whole_range) * light[..., None]
        columns.append([_panel(picture.astype(np.uint8), name)])
    return _grid(columns)


def _lit(depth: np.ndarray, lens: Intrinsics, beside_holes: float = 0.0) -> np.ndarray:
    return np.nan_to_num(np.tensordot(_LIGHT, normals(depth, lens), 1), nan=beside_holes).clip(0, 1)


def side_view(depth: np.ndarray, reference: np.ndarray, marked: np.ndarray) -> np.ndarray:
    """The cloud of `depth` in grey, turned by 50°, with `marked` pixels in red; framed to fit `reference`."""
    height, width = PANEL_WIDTH_PX * 3 // 4, PANEL_WIDTH_PX
    picture = np.zeros((height, width, 3), np.uint8)
    if not has_depth(reference).any():
        return picture
    low, high = np.percentile(_turned_points(reference), (0.5, 99.5), axis=0)
    span = np.maximum(high - low, 1e-9)
    points = _turned_points(depth)
    zoom = 0.95 * min(width / span[0], height / span[1])
    x, y = ((points - (low + high) / 2)[:, :2] * zoom + (width / 2, height / 2)).T
    colours = np.repeat(235 - 165 * ((points[:, 2:] - low[2]) / span[2]).clip(0, 1), 3, axis=1)
    is_marked = marked[has_depth(depth)]
    colours[is_marked] = RED
    # Far points first, and marked ones last, so that nothing hides them.
    order = np.lexsort((-points[:, 2], is_marked))
    order = order[((x >= 0) & (x < width) & (y >= 0) & (y < height))[order]]
    picture[y[order].astype(int), x[order].astype(int)] = colours[order]
    return picture


def _turned_points(depth: np.ndarray) -> np.ndarray:
    """(right, down, away) of each valid pixel. Truth comes without calibration: assume a 53° lens."""
    height, width = depth.shape
    rows, columns = np.nonzero(has_depth(depth))
    z = depth[rows, columns].astype(np.float64)
    x, y = (columns / width - 0.5) * z, (rows - height / 2) / width * z
    cos, sin = np.cos(np.radians(50)), np.sin(np.radians(50))
    return np.stack([cos * x + sin * z, y, cos * z - sin * x], axis=1)


def _nan_for_holes(depth: np.ndarray) -> np.ndarray:
    return np.where(has_depth(depth), depth, np.nan).astype(np.float32)


def _busiest_window(interest: np.ndarray) -> Window:
    # OpenCV 4.5 cannot resize a single pixel.
    height, width = (min(max(side // CROP_ZOOM, 2), side) for side in interest.shape)
    sums = cv2.integral(interest.astype(np.float64))
    totals = sums[height:, width:] - sums[:-height, width:] - sums[height:, :-width] + sums[:-height, :-width]
    top, left = divmod(int(totals.argmax()), totals.shape[1])
    return slice(top, top + height), slice(left, left + width)


def _panel(picture: np.ndarray, title: str, outlined: Window | None = None) -> np.ndarray:
    zoom = PANEL_WIDTH_PX / picture.shape[1]
    size = (PANEL_WIDTH_PX, max(round(picture.shape[0] * zoom), 1))
    panel = cv2.resize(picture, size, interpolation=cv2.INTER_NEAREST if zoom >= 1 else cv2.INTER_AREA)
    if outlined:
        rows, columns = outlined
        corner = round(columns.start * zoom), round(rows.start * zoom)
        cv2.rectangle(panel, corner, (round(columns.stop * zoom) - 1, round(rows.stop * zoom) - 1), WHITE, 2)
    panel = cv2.copyMakeBorder(panel, 34, 4, 4, 4, cv2.BORDER_CONSTANT, value=BACKGROUND)
    cv2.putText(panel, title, (8, 24), cv2.FONT_HERSHEY_SIMPLEX, 0.65, WHITE, 1, cv2.LINE_AA)
    return panel


def _grid(columns: Sequence[Sequence[np.ndarray]]) -> np.ndarray:
    return np.hstack([np.vstack(panels) for panels in columns])
