"""The denoiser's passes. `python -m depthsr_ros.training.fit_denoiser` fits their reaches and weights."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np


class Tables(NamedTuple):
    """For `smoothing_passes`: those before the correction from the next coarser copy, and those after it."""

    before: np.ndarray
    after: np.ndarray


class Figures(NamedTuple):
    full: Tables
    """For the coarse copies, and for a frame with much noise from pixel to pixel."""
    quick: Tables
    """For a frame whose noise is mostly shared, as that of most real cameras is."""
    residues: np.ndarray
    """The share of white noise that each coarse copy is smoothed for."""


FITTED = Figures(
    Tables(
        np.array(
            [
                [0, 1, 5.91, 0.31, 3.8, 0.49, 2.62, 0.02],
                [1, 1, 3.39, 0.13, 2.4, 0.24, 5.49, 0.13],
                [0, 2, 2.08, 0.12, 1.82, 0.72, 4.09, 0.04],
            ],
            np.float32,
        ),
        np.array(
            [[1, 2, 0.07, 0.02, 0.31, 1.03, 2.13, 0.16], [0, 1, 0.83, 0.04, 0.4, 0.17, 2.41, 0.14]],
            np.float32,
        ),
    ),
    Tables(
        np.array([[0, 1, 1.87, 0.05, 4.76, 1.4, 1.0, 0.0]], np.float32),
        np.array([[1, 1, 2.77, 0.01, 0.37, 1.01, 1.0, 0.0]], np.float32),
    ),
    np.array([0.21, 0.13, 0.09]),
)
