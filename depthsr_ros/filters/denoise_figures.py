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
    """For a frame with little but shared noise, as most real cameras have."""
    residues: np.ndarray
    """The share of white noise that each coarse copy is smoothed for."""


FITTED = Figures(
    Tables(
        np.array(
            [
                [0, 1, 5.71, 0.3, 4.63, 0.34, 1.93, 0.09],
                [1, 1, 2.89, 0.12, 2.22, 0.39, 5.32, 0.12],
                [0, 2, 3.02, 0.08, 1.4, 1.09, 5.07, 0.09],
            ],
            np.float32,
        ),
        np.array(
            [[1, 2, 0.51, 0.03, 0.33, 1.13, 2.36, 0.15], [0, 1, 0.9, 0.13, 0.53, 0.33, 2.91, 0.12]],
            np.float32,
        ),
    ),
    Tables(
        np.array([[0, 1, 6.71, 0.2, 4.2, 1.39, 1.0, 0.0]], np.float32),
        np.array([[1, 1, 7.42, 0.0, 0.43, 0.96, 1.0, 0.0]], np.float32),
    ),
    np.array([0.2, 0.13, 0.08]),
)
