"""The spaces in a railing or a grille, which are narrow as holes are, but are no gaps in a surface."""

from __future__ import annotations

import numpy as np

from depthsr_ros.compute.jit import helper

BAR_SHARE = 0.045
"""Neighbouring bars differ by less than this share of depth."""


@helper
def _is_wider(flat: np.ndarray, pixel: int, step: int, gap_px: int) -> bool:
    """Whether depth goes on from `pixel` for more than `gap_px` pixels."""
    distance = 1
    while distance <= gap_px and not np.isnan(flat[pixel + distance * step]):
        distance += 1
    return distance > gap_px


@helper
def bars_beside(flat: np.ndarray, pixel: int, step: int, to_ahead: int, to_behind: int) -> int:
    """How many of a gap's two sides along `step` are no wider than it.

    0 for a gap of one pixel, and for one that does not lie between like depths.
    """
    ahead, behind, gap_px = pixel + to_ahead * step, pixel - to_behind * step, to_ahead + to_behind - 1
    if gap_px < 2 or not abs(flat[ahead] - flat[behind]) < BAR_SHARE * flat[ahead]:
        return 0
    return 2 - _is_wider(flat, ahead, step, gap_px) - _is_wider(flat, behind, -step, gap_px)
