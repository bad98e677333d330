"""Section 4.1 of the paper: everything that happens at the camera's resolution, in training too."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from depthsr_ros.base.depth import unit_of
from depthsr_ros.compute.planes import Planes, flagged_pixels
from depthsr_ros.compute.workers import Workers
from depthsr_ros.filters.decode import Decoded, decode
from depthsr_ros.filters.denoise import Denoiser, Shared
from depthsr_ros.filters.hole_size import small_hole_pixels
from depthsr_ros.filters.holes import fill_holes
from depthsr_ros.filters.mixing import measure_mixing
from depthsr_ros.filters.noise import Noise, estimate_noise
from depthsr_ros.filters.shock import shock_filter
from depthsr_ros.filters.speckle import is_coarse, keep_measured
from depthsr_ros.filters.surfaces import Surfaces, find_surfaces
from depthsr_ros.filters.zones import extend_planes
from depthsr_ros.settings import Settings


class NoiseLeft(NamedTuple):
    """What fusion has left of a camera's noise."""

    share: float
    """Of the noise from pixel to pixel."""
    regions: np.ndarray
    """Factors on that, like `Noise.regions`."""
    shared: Sequence[Shared] = ()
    """The noise that neighbours share, for `Denoiser`; empty if the history cannot tell."""
    shares_noise: bool | None = None
    """If known, this replaces `Denoised.shares_noise`, which a fused frame misleads."""

    def of(self, noise: Noise) -> Noise:
        a, b, c, d = (self.share * term for term in noise.law)
        return Noise((a, b, c, d), self.regions * noise.regions, self.share * noise.share)


class Fused(NamedTuple):
    """A frame that is blended with earlier ones."""

    w: np.ndarray
    """A plane of inverse depth in 1/m."""
    confirmed: np.ndarray
    """Lone pixels that the frame before showed too, so that they are no speckles."""
    noise_left: NoiseLeft


Fuse = Callable[[np.ndarray, Planes], Fused]
_NO_PIXELS = np.empty(0, np.int32)


@dataclass(frozen=True)
class Prepared:
    """A frame that is ready for the dictionary."""

    planes: Planes
    decoded: Decoded
    surfaces: Surfaces
    shocked: np.ndarray
    noise: Noise
    present: np.ndarray
    """The flags of the pixels with depth, measured or filled."""
    empty: np.ndarray
    """The flags of the frame's other pixels, but for those that are too near or too far."""
    small_holes: np.ndarray

    @cached_property
    def edge_pixels(self) -> np.ndarray:
        return flagged_pixels(self.surfaces.edge_flags)

    @cached_property
    def filled_pixels(self) -> np.ndarray:
        return self.small_holes[self.surfaces.depth.take(self.small_holes) > 0]

    @cached_property
    def mixed_pixels(self) -> np.ndarray:
        return flagged_pixels(self.surfaces.mixed_flags)


class Preprocessor:
    def __init__(self, settings: Settings, shock_steps: int, workers: Workers) -> None:
        self._settings, self._workers = settings, workers
        self._shock_steps = shock_steps if settings.shock.enabled else 0
        self._resize(0, 0)

    def __call__(
        self,
        frame: np.ndarray,
        finished: Callable[[str], None] = lambda stage: None,
        fuse: Fuse | None = None,
    ) -> Prepared:
        if frame.shape != (self._planes.height, self._planes.width):
            self._resize(*frame.shape)
        holes, planes, workers = self._settings.holes, self._planes, self._workers

        decoded = decode(frame, unit_of(frame.dtype, self._settings.input.unit_m), planes, workers)
        finished("decode")
        noise = estimate_noise(decoded.inverse, planes)
        finished("noise estimate")
        if fuse:
            inverse, confirmed, left = fuse(decoded.inverse, planes)
            finished("fusion")
            inverse, shares_noise = self._denoise(inverse, left.of(noise), left.shared, left.shares_noise)
        else:
            inverse, shares_noise = self._denoise(decoded.inverse, noise)
            confirmed = _NO_PIXELS
        finished("denoise")
        measured = keep_measured(inverse, holes.remove_speckles, confirmed, planes, workers)
        mixing = measure_mixing(inverse, planes)  # Before filled holes add sharp jumps.
        finished("speckles")
        fillable = planes.inside & ~(decoded.too_near | decoded.too_far)
        small = small_hole_pixels(measured.flags, fillable, planes, holes.max_width_px)
        fill_holes(inverse, small, measured, shares_noise, workers)
        finished("holes")
        surfaces = find_surfaces(inverse, measured.mask, noise, mixing, planes, workers)
        if is_coarse(planes):
            extend_planes(surfaces)
        finished("surfaces")
        shocked = shock_filter(surfaces.depth, surfaces.edge_flags, self._shock_steps, planes, workers)
        finished("Shock filter")
        return Prepared(
            planes, decoded, surfaces, shocked, noise, measured.flags, fillable & ~measured.flags, small
        )

    def _resize(self, height: int, width: int) -> None:
        self._planes = Planes(height, width)
        self._denoise = Denoiser(self._planes, self._settings.denoise.strength, self._workers)
