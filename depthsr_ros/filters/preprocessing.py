"""Section 4.1 of the paper: everything that happens at the camera's resolution, in training too."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from depthsr_ros.base.depth import unit_of
from depthsr_ros.compute.planes import Planes, flagged_pixels
from depthsr_ros.compute.workers import Workers
from depthsr_ros.filters.decode import decode
from depthsr_ros.filters.denoise import denoise
from depthsr_ros.filters.hole_size import small_hole_pixels
from depthsr_ros.filters.holes import fill_holes
from depthsr_ros.filters.noise import Noise, estimate_noise
from depthsr_ros.filters.shock import shock_filter
from depthsr_ros.filters.speckle import keep_measured
from depthsr_ros.filters.surfaces import Surfaces, find_surfaces
from depthsr_ros.settings import Settings


class Fused(NamedTuple):
    """A frame that is blended with earlier ones."""

    w: np.ndarray
    """A plane of inverse depth in 1/m."""
    confirmed: np.ndarray
    """Lone pixels that the frame before showed too, so that they are no speckles."""


Fuse = Callable[[np.ndarray, Planes], Fused]


@dataclass(frozen=True)
class Prepared:
    """A frame that is ready for the dictionary."""

    planes: Planes
    raw: np.ndarray
    surfaces: Surfaces
    shocked: np.ndarray
    noise: Noise
    mask: np.ndarray

    @cached_property
    def edge_pixels(self) -> np.ndarray:
        return flagged_pixels(self.surfaces.edge_flags)

    @cached_property
    def mixed_pixels(self) -> np.ndarray:
        return flagged_pixels(self.surfaces.mixed_flags)


class Preprocessor:
    def __init__(self, settings: Settings, shock_steps: int, workers: Workers) -> None:
        self._settings, self._workers = settings, workers
        self._shock_steps = shock_steps if settings.shock.enabled else 0
        self._planes = Planes(0, 0)

    def __call__(
        self,
        frame: np.ndarray,
        finished: Callable[[str], None] = lambda stage: None,
        fuse: Fuse | None = None,
    ) -> Prepared:
        settings, workers = self._settings, self._workers
        if frame.shape != (self._planes.height, self._planes.width):
            self._planes = Planes(*frame.shape)
        planes = self._planes

        raw = decode(frame, planes, workers, settings.input.unit_m)
        if fuse:
            finished("decode")
            per_metre = np.float32(1 / unit_of(frame.dtype, settings.input.unit_m))
            with np.errstate(divide="ignore"):
                w = np.divide(per_metre, raw, out=planes.new())
                fused = fuse(w, planes).w
                np.copyto(raw, per_metre / fused, where=fused != w)
            finished("fusion")
        depth, measured, mask = keep_measured(raw, settings.holes.remove_speckles, planes, workers)
        finished("decode and speckles")
        noise = estimate_noise(depth, planes)
        finished("noise estimate")
        fill_holes(
            depth, raw, small_hole_pixels(measured, planes, settings.holes.max_width_px), mask, workers
        )
        finished("holes")
        denoise(depth, noise, settings.denoise.strength, planes, workers)
        finished("denoise")
        shocked = shock_filter(depth, self._shock_steps, planes, workers)
        finished("Shock filter")
        surfaces = find_surfaces(depth, noise, planes, workers)
        finished("surfaces")
        return Prepared(planes, raw, surfaces, shocked, noise, mask)
