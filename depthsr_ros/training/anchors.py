"""Learned atoms as anchors: upright, weighted towards the centre pixel, and sorted into a tree."""

from __future__ import annotations

import numpy as np
from scipy.optimize import linear_sum_assignment

from depthsr_ros.dictionary.features import WINDOW_PX
from depthsr_ros.dictionary.file import ANCHOR_TAPS, BRANCHES
from depthsr_ros.reconstruction.anchored import TAP_POSITIONS, read_taps

FOCUS_PX = 1.0
"""A regressor predicts the centre pixel only, so likeness is weighted by a Gaussian this wide."""
_CLUSTERING_ROUNDS = 10


def likeness_matrix() -> np.ndarray:
    """From window taps to the space in which the angle between two windows measures their likeness."""
    positions = np.vstack([TAP_POSITIONS[:ANCHOR_TAPS], (0, 0)])
    weights = np.exp(-(positions**2).sum(1) / (2 * FOCUS_PX**2))
    return ((np.eye(len(weights)) - (weights / weights.sum())[:, None]) * weights)[:ANCHOR_TAPS]


def _unit(rows: np.ndarray) -> np.ndarray:
    return rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-12)


def build_tree(
    low_atoms: np.ndarray, projection: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The `anchors`, `branches` and `leaves` of a dictionary."""
    windows = (low_atoms @ np.linalg.pinv(projection)).reshape(-1, WINDOW_PX).astype(np.float32)
    centres = np.arange(len(low_atoms), dtype=np.int32) * WINDOW_PX**2 + WINDOW_PX**2 // 2
    windows = np.pad(windows, [(WINDOW_PX, WINDOW_PX), (0, 0)])  # Room for the taps beyond the window.
    centres += WINDOW_PX**2
    likeness = likeness_matrix()
    points = _unit(read_taps(windows, windows, centres)[0][:, :ANCHOR_TAPS] @ likeness)

    # Spherical k-means in which no branch may hold more than BRANCHES atoms.
    branches = points[rng.choice(len(points), min(BRANCHES, len(points)), replace=False)]
    for _ in range(_CLUSTERING_ROUNDS):
        owners = (
            linear_sum_assignment((points @ branches.T).repeat(BRANCHES, 1), maximize=True)[1] // BRANCHES
        )
        branches = _unit(np.eye(len(branches))[owners].T @ points + 1e-6 * branches)
    # A branch's own atoms come first; spare places go to the nearest atoms of other branches.
    ranking = np.argsort(-(branches @ points.T + 2 * (owners == np.arange(len(branches))[:, None])), 1)
    slots = np.arange(BRANCHES)
    leaves = ranking[slots % len(branches)][:, slots % len(points)]
    anchors, branches = (
        (rows @ likeness.T).astype(np.float32) for rows in (points, branches[slots % len(branches)])
    )
    return anchors, branches, leaves
