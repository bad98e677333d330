"""The pipeline."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from depthsr_ros.compute.workers import Workers
from depthsr_ros.limits import check_frame_size
from depthsr_ros.settings import Settings

MEASURED, FILLED, NO_DEPTH = 255, 128, 0


@dataclass(frozen=True)
class Result:
    depth: np.ndarray
    input_mask: np.ndarray
    """The mask at the input's resolution: each of its pixels stands for `scale` × `scale` of `depth`."""
    scale: int

    @cached_property
    def mask(self) -> np.ndarray:
        """uint8, as large as `depth`: 255 measured, 128 filled in, 0 no depth."""
        return self.input_mask.repeat(self.scale, 1).repeat(self.scale, 0)


class Upscaler:
    """Validates, converts and replicates pixels; the filters and the dictionary are not here yet."""

    def __init__(self, settings: Settings | None = None, **keywords: Any) -> None:
        self.settings = (settings or Settings()).updated(keywords)
        self.workers = Workers(self.settings.threads)

    def __call__(self, depth: np.ndarray, *, gain: float = 1.0, out: np.ndarray | None = None) -> Result:
        """Upscale uint16 or float `depth`, times `gain`, into `out` (uint16 or float32) or a new array."""
        scale = self.settings.scale
        check_frame_size(*depth.shape, scale)
        if out is None:
            out = np.empty(
                np.multiply(depth.shape, scale), np.uint16 if depth.dtype.kind == "u" else np.float32
            )
        valid = (depth > 0) & (depth < (65535 if depth.dtype.kind == "u" else np.inf))
        values = np.where(valid | np.isinf(depth), depth * np.float32(gain), np.float32(np.nan))
        if out.dtype == np.uint16:
            valid &= values < 65534.5
            values = np.where(valid, np.rint(values), 0)
        out[:] = values.astype(out.dtype).repeat(scale, 1).repeat(scale, 0)
        return Result(out, valid.astype(np.uint8) * np.uint8(MEASURED), scale)
