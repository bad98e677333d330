"""The planes in which the history is kept."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from depthsr_ros.compute.planes import aligned

OTHER_SURFACE_SHARE = 0.15
"""Depths this far apart are never blended, however noisy."""


class Memory(NamedTuple):
    """What is known of each pixel of one view."""

    w: np.ndarray
    """Inverse depth."""
    looks: np.ndarray
    """How many frames `w` is the mean of."""
    noise: np.ndarray
    """The deviation of one frame's inverse depth."""

    @classmethod
    def blank(cls, shape: tuple[int, int]) -> Memory:
        return cls(*(aligned(shape, np.nan) for _ in cls._fields))
