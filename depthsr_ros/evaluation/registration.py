"""Later frames of a moving camera, carried into an earlier one's view. Metres, with NaN for no depth.

This judges fusion, so it shares no code with it.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from scipy.spatial.transform import Rotation

from depthsr_ros.compute.jit import kernel
from depthsr_ros.evaluation.baselines import smoothed
from depthsr_ros.evaluation.metrics import back_projected
from depthsr_ros.simulation.sequence import Intrinsics

_STRIDE_PX = 3
"""Between the points that are aligned, and to each side for a slope."""
_TOLERANCES_SIGMAS = (30, 15, 8, 4, 3, 2, 2, 2, 2, 2)
"""The width of the Cauchy weight in each step."""
_MOST_SLOPE_SHARE = 0.01
_ONE_SURFACE_SHARE, _REFINED_SHARE, _AGREEING_SHARE = 0.04, 0.02, 0.025
_SPLAT_RADIUS_PX = 0.55


def reference(frame: np.ndarray, later: Sequence[np.ndarray], lens: Intrinsics) -> np.ndarray:
    """The mean of `later` in the view of `frame`, where more than half of them agree."""
    target, views = smoothed(frame), []
    poses = [np.eye(4)] * 2
    for source in later:
        same_motion_again = poses[-1] @ np.linalg.inv(poses[-2]) @ poses[-1]
        poses.append(register(source, target, same_motion_again, lens))
        views.append(_seen_from(source, poses[-1], lens))
    stack = np.sort(views, axis=0)  # NaN goes last.
    middle = np.maximum(np.isfinite(stack).sum(0, keepdims=True) - 1, 0) // 2
    median = np.take_along_axis(stack, middle, 0)
    agreeing = np.abs(stack - median) < _AGREEING_SHARE * median
    votes = agreeing.sum(0, dtype=np.float32)
    return stack.sum(0, where=agreeing) / np.where(2 * votes > len(later), votes, np.float32(np.nan))


def register(source: np.ndarray, target: np.ndarray, pose: np.ndarray, lens: Intrinsics) -> np.ndarray:
    """Refine the 4 × 4 `pose` that carries `source` onto `target`, by projective point-to-plane ICP."""
    grid = slice(_STRIDE_PX // 2, None, _STRIDE_PX)
    points = back_projected(source, lens)[:, grid, grid].reshape(3, -1)
    points = points[:, points[2] > 0].astype(np.float64)
    for tolerance in _TOLERANCES_SIGMAS:
        moved = _moved(points, pose)
        depth, normal = _surface(target, *_projected(moved, lens), lens)
        matched = np.isfinite(normal[2])
        moved, depth, normal = moved[:, matched], depth[matched], normal[:, matched]
        distance = (1 - depth / moved[2]) * (normal * moved).sum(0)
        sigma_m = 0.002 + 0.0015 * depth**2  # A triangulating camera's noise.
        weight = 1 / (sigma_m * (1 + (distance / (tolerance * sigma_m)) ** 2))
        jacobian = np.vstack([np.cross(moved, normal, axis=0), normal]) * weight
        hessian = jacobian @ jacobian.T
        hessian += (1e-7 * hessian.trace() + 1e-9) * np.eye(6)  # A bare wall leaves some motions open.
        turn, shift = np.split(np.linalg.solve(hessian, -jacobian @ (weight * distance)), 2)
        pose = np.block([[Rotation.from_rotvec(turn).as_matrix(), shift[:, None]], [np.eye(4)[3:]]]) @ pose
    return pose


def _moved(points: np.ndarray, pose: np.ndarray) -> np.ndarray:
    return pose[:3, :3] @ points.reshape(3, -1) + pose[:3, 3:]


def _projected(points: np.ndarray, lens: Intrinsics) -> tuple[np.ndarray, np.ndarray]:
    """Rows and columns; NaN behind the camera."""
    fx, fy, cx, cy = lens
    z = np.where(points[2] > 0, points[2], np.nan)
    return points[1] / z * fy + cy, points[0] / z * fx + cx


def _surface(
    frame: np.ndarray, rows: np.ndarray, columns: np.ndarray, lens: Intrinsics
) -> tuple[np.ndarray, np.ndarray]:
    """Depth and unit normals between pixels. A normal is NaN at an edge or a hole."""
    fx, fy, cx, cy = lens
    depth, reach = _sampled(frame, rows, columns), _STRIDE_PX
    across = (_sampled(frame, rows, columns + reach) - _sampled(frame, rows, columns - reach)) / (2 * reach)
    down = (_sampled(frame, rows + reach, columns) - _sampled(frame, rows - reach, columns)) / (2 * reach)
    normal = np.stack([fx * across, fy * down, (cx - columns) * across + (cy - rows) * down - depth])
    gentle = np.maximum(np.abs(across), np.abs(down)) < _MOST_SLOPE_SHARE * depth
    return depth, normal / np.where(gentle, np.linalg.norm(normal, axis=0), np.nan)


def _seen_from(source: np.ndarray, pose: np.ndarray, lens: Intrinsics) -> np.ndarray:
    """`source` after the motion `pose`: splatted, to tell which surface a ray meets, and then looked up."""
    moved = _moved(back_projected(source, lens), pose)
    coarse = np.full(source.shape, np.nan, np.float32)
    _splat(coarse, *_projected(moved, lens), moved[2])
    inverse = np.linalg.inv(pose)
    back = _moved(back_projected(coarse, lens), inverse)
    # Going a share further along a ray adds that share of (z - the origin's z) in the source's view.
    share = (_sampled(source, *_projected(back, lens)) - back[2]) / (back[2] - inverse[2, 3])
    return coarse * (
        1 + np.where(np.abs(share) < _REFINED_SHARE, share, 0).reshape(coarse.shape).astype("f4")
    )


@kernel
def _sampled(frame: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """`frame` at n places: bilinear among four pixels of one surface, else the nearest; NaN outside."""
    values = np.full(len(rows), np.nan)
    for index in range(len(rows)):
        y, x = rows[index], columns[index]
        if 0 <= y < frame.shape[0] - 1 and 0 <= x < frame.shape[1] - 1:
            blend, total, least, most = 0.0, 0.0, np.inf, 0.0
            for row in (int(y), int(y) + 1):
                for column in (int(x), int(x) + 1):
                    z = frame[row, column]
                    blend += z * (1 - abs(y - row)) * (1 - abs(x - column))
                    total, least, most = total + z, min(least, z), max(most, z)
            one_surface = most - least < _ONE_SURFACE_SHARE * total / 4
            values[index] = blend if one_surface else frame[round(y), round(x)]
    return values


@kernel
def _splat(nearest: np.ndarray, rows: np.ndarray, columns: np.ndarray, depths: np.ndarray) -> None:
    """Keep in each pixel of `nearest` the least of the n `depths` that land within the radius of it."""
    height, width = nearest.shape
    for index in range(len(depths)):
        y, x = rows[index], columns[index]
        if -1 < y < height and -1 < x < width:
            for row in range(max(int(y), 0), min(int(y) + 2, height)):
                for column in range(max(int(x), 0), min(int(x) + 2, width)):
                    covered = max(abs(y - row), abs(x - column)) <= _SPLAT_RADIUS_PX
                    if covered and not nearest[row, column] <= depths[index]:
                        nearest[row, column] = depths[index]
