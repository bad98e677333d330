"""Smoothing at each resolution as far as the noise reaches there.

Real cameras share their noise over many pixels, so it outlives a filter of a few. The frame is smoothed,
halved, and smoothed again with the noise that is measured at that resolution, up to three times. What
the coarse copies lost is then taken off the finer ones.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from depthsr_ros.compute.jit import kernel
from depthsr_ros.compute.lanes import LANES, load, store
from depthsr_ros.compute.planes import Planes, row_span
from depthsr_ros.compute.workers import Pass, Workers
from depthsr_ros.filters.denoise_figures import FITTED, Figures
from depthsr_ros.filters.noise import LAG_PX, Law, Noise, deviation_at, power_law, uniform_regions
from depthsr_ros.filters.pyramid import add_correction, halve
from depthsr_ros.filters.scatter import measure_scatter
from depthsr_ros.filters.smoothing import smoothing_passes

LOUD_SHARE = 0.0022
"""White noise above this share of depth, in a good part of the frame, gets the full passes."""
SHARED_GAINS = (4.5, 2.0, 0.7)
"""On the shared noise that each coarse copy shows: differences of near pixels see only part of it."""
MOST_GROWTH, MOST_SHARED = (3.0, 6.0, 10.0), (0.005, 0.005, 0.007)
"""Shared noise is at most these multiples of the camera's white noise, and this share of depth."""
WHITE_RESIDUE = 0.3
"""The share of white noise that a coarse copy may still show."""
CLEAN_SHARE = 3e-4
"""No camera is much quieter than this share of depth. In a frame that is, the ripples are the scene's."""
NOISE_TAIL, CLUTTER_TAIL = 1.5, 2.5
"""Noise is everywhere and detail is not. Between these two of `Scatter.tail`, trust falls from 1 to 0."""
_LEAST_SIDE_PX = 12
_LEAST_SHARED_PIXELS, _ALONE = 40_000, Workers(1)
"""A smaller copy is done before another thread has woken."""
_BIASING_SHARE = 0.01


class Denoised(NamedTuple):
    inverse: np.ndarray
    shares_noise: bool
    """Neighbours share much of their noise, as they do where a camera matches or filters over a window."""


class Shared(NamedTuple):
    """The noise that a coarse copy shows beyond what is left of white noise."""

    law: Law = (0.0, 0.0, 0.0, 0.0)
    share: float = 0.0
    trust: float = 0.0
    """From 0 to 1: how surely that is noise, and not detail."""


class Denoiser:
    """For frames of one size."""

    def __init__(self, planes: Planes, strength: float, workers: Workers, figures: Figures = FITTED) -> None:
        self._levels, self._strength, self._workers, self._figures = [planes], strength, workers, figures
        while (
            len(self._levels) <= len(SHARED_GAINS) and min(planes.height, planes.width) >= 2 * _LEAST_SIDE_PX
        ):
            planes = Planes((planes.height + 1) // 2, (planes.width + 1) // 2)
            self._levels.append(planes)
        self._uniform = uniform_regions(self._levels[0])

    def __call__(
        self,
        inverse: np.ndarray,
        noise: Noise,
        known: Sequence[Shared] = (),
        shares_noise: bool | None = None,
    ) -> Denoised:
        """The plane `inverse` is left as it is, and is the result if there is nothing to do.

        The shared noise of each coarse copy is measured from that copy, unless it is `known`. So is
        `shares_noise`, unless it is given.
        """
        if not self._strength * noise.share:
            return Denoised(inverse, bool(shares_noise))
        planes, run = self._levels[0], self._workers.run_passes
        is_loud = noise.share * np.mean(np.square(np.square(noise.regions))) ** 0.25 > LOUD_SHARE
        is_quick = shares_noise or (noise.share > CLEAN_SHARE and not is_loud)
        tables = self._figures.quick if is_quick else self._figures.full
        law = self._blend(noise.law, 1, Shared().law)
        spares = planes.new(), planes.new()
        passes, fine = smoothing_passes(inverse, spares, law, noise.regions, tables.before)
        run(passes, planes.height)

        correction, (shared, shared_share, _) = self._correction(fine, 1, noise, known, 1.0)
        law = self._blend(noise.law, 1, shared)
        shares_noise = shared_share > noise.share / 2 if shares_noise is None else shares_noise
        after = tables.after
        if is_quick and not shares_noise:  # Little noise, but white: the passes that were put off do pay.
            after = np.vstack([self._figures.full.before[1:], self._figures.full.after])
        passes, fine = smoothing_passes(fine, spares, law, noise.regions, after)
        if noise.share > _BIASING_SHARE:
            passes.append(Pass(_remove_bias, (fine, noise.law), reach=0))
        run(correction + passes, planes.height)
        return Denoised(fine, shares_noise)

    def _correction(
        self,
        finer: np.ndarray,
        level: int,
        noise: Noise,
        known: Sequence[Shared],
        trust: float,
    ) -> tuple[list[Pass], Shared]:
        """Denoise a half-size copy of `finer`. Gives the pass that corrects `finer`, and the shared noise."""
        if level == len(self._levels):
            return [], Shared()
        planes, figures = self._levels[level], self._figures
        run = (self._workers if planes.height * planes.width > _LEAST_SHARED_PIXELS else _ALONE).run_passes
        copy, spares = planes.new(), (planes.new(), planes.new())
        halve(0, planes.height, finer, copy)
        shared = known[level - 1] if known else _shared_noise(copy, planes, level, noise.share, trust)
        law = self._blend(noise.law, figures.residues[level - 1], shared.law)
        passes, coarse = smoothing_passes(copy, spares, law, self._uniform, figures.full.before)
        run(passes, planes.height)

        correction, _ = self._correction(coarse, level + 1, noise, known, shared.trust)
        passes, coarse = smoothing_passes(coarse, spares, law, self._uniform, figures.full.after)
        run(correction + passes, planes.height)
        return [Pass(add_correction, (finer, copy, coarse), reach=0)], shared

    def _blend(self, white: Law, white_weight: float, shared: Law) -> Law:
        pairs = zip(white, shared, strict=True)
        a, b, c, d = (self._strength * float(white_weight * x + y) for x, y in pairs)
        return a, b, c, d


def _shared_noise(copy: np.ndarray, planes: Planes, level: int, white: float, trust: float) -> Shared:
    """The scatter of a coarse copy that white noise does not explain, as far as it can be told from detail.

    Trust only falls from one copy to the next: clutter that is coarse enough looks like noise again.
    """
    if trust:
        near, far = measure_scatter(copy, planes, LAG_PX)
        tail = (near.tail + far.tail) / 2
        trust = min(trust, max((CLUTTER_TAIL - tail) / (CLUTTER_TAIL - NOISE_TAIL), 0.0))
    if not trust:
        return Shared()
    share = math.sqrt(near.low * far.low)
    excess = math.sqrt(max(share**2 - (WHITE_RESIDUE * white) ** 2, 0))
    excess = min(excess, MOST_GROWTH[level - 1] * white) * white**2 / (white**2 + CLEAN_SHARE**2)
    gain, most = trust * SHARED_GAINS[level - 1] * excess / share, MOST_SHARED[level - 1]
    law = power_law(near.inverse, min(gain * near.low, most), far.inverse, min(gain * far.low, most), (0, 1))
    return Shared(law, gain * share, trust)


@kernel
def _remove_bias(start: int, stop: int, inverse: np.ndarray, law: Law) -> None:
    """w /= 1 + (σ / w)². Noise that is even about a depth has a mean inverse that is so much too large."""
    for row in range(start, stop):
        first, end = row_span(inverse, row)
        for pixel in range(first, end, LANES):
            w = load(inverse, pixel)
            share = deviation_at(law, w) / w
            store(inverse, pixel, w / (1 + share * share))
