"""What a depth image is: its two types, their units, and which values are depth.

uint16 counts millimetres, and 0 and 65535 are no depth. Floats count metres, and only positive, finite
ones are depth; -Inf and +Inf say too near and too far (REP 117). A `unit_m` other than 0 replaces the unit.
"""

from __future__ import annotations

from typing import Any

import numpy as np

MILLIMETRE_M = 0.001
SATURATED = 0xFFFF
MOST_COUNTS = SATURATED - 0.5
"""Anything farther rounds to no depth in uint16."""
NEAREST_M = 1e-6
"""Nothing nearer is depth, so that its inverse can be cubed in float32."""
FARTHEST_M = 1e5
"""Renderers fill their background with a huge number. From here on, it means too far, as +Inf does."""
ENCODINGS: dict[str, np.dtype] = {"16UC1": np.dtype(np.uint16), "32FC1": np.dtype(np.float32)}


def depth_dtype(image: np.ndarray, encoding: str = "auto") -> np.dtype:
    """uint16 or float32: as `encoding` says, or else as `image` is. Raises ValueError if it is not depth."""
    if image.ndim != 2:
        raise ValueError(f"depth must be a 2-D array with one channel, not of the shape {image.shape}")
    is_float = image.dtype.kind == "f"
    if not is_float and image.dtype.str[1:] != "u2":
        raise ValueError(f"depth must be uint16 millimetres or float metres, not {image.dtype}")
    return ENCODINGS.get(encoding, ENCODINGS["32FC1" if is_float else "16UC1"])


def unit_of(dtype: Any, unit_m: float = 0.0) -> float:
    """Metres per count in an image of `dtype`."""
    return unit_m or (1.0 if np.dtype(dtype).kind == "f" else MILLIMETRE_M)


def has_depth(depth: np.ndarray) -> np.ndarray:
    return (depth > 0) & (depth < (SATURATED if depth.dtype.kind == "u" else np.inf))


def to_metres(depth: np.ndarray, unit_m: float = 0.0, keep_infinite: bool = False) -> np.ndarray:
    """float32 metres, NaN where there is no depth."""
    kept = has_depth(depth) | np.isinf(depth) if keep_infinite else has_depth(depth)
    with np.errstate(over="ignore"):
        metres = np.where(kept, depth.astype(float) * unit_of(depth.dtype, unit_m), np.nan).astype(np.float32)
    metres[metres >= FARTHEST_M] = np.inf if keep_infinite else np.nan
    return metres


def from_metres(metres: np.ndarray, dtype: Any, unit_m: float = 0.0) -> np.ndarray:
    """The reverse of `to_metres`. In uint16, depth is rounded, and what does not fit is 0."""
    counts = metres / np.float32(unit_of(dtype, unit_m))
    if np.dtype(dtype).kind == "f":
        return counts.astype(np.float32, copy=False)
    return np.where((counts > 0) & (counts < MOST_COUNTS), np.rint(counts), 0).astype(np.uint16)
