"""Which pixels hold depth, and the values of a mask."""

import numpy as np

MEASURED, FILLED, NO_DEPTH = 255, 128, 0
SATURATED = 0xFFFF
"""In 16 bits this is no depth, as 0 is."""


def has_depth(depth: np.ndarray) -> np.ndarray:
    return (depth > 0) & (depth < (SATURATED if depth.dtype.kind == "u" else np.inf))
