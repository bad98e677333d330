"""A bilateral filter for surfaces: it averages predictions, so slopes survive as well as edges."""

from __future__ import annotations

import numpy as np

from depthsr_ros.compute.jit import helper, kernel
from depthsr_ros.compute.lanes import LANES, Lanes, bits, load, maximum, repeat, store
from depthsr_ros.compute.planes import Planes, deviation_at, row_span
from depthsr_ros.compute.workers import Pass, Workers
from depthsr_ros.filters.noise import Noise

# Each pass looks along two lines through a pixel, `spacing` apart, and predicts the pixel from each
# neighbour (level), from both (between), and from two on one side (onward). A prediction's weight falls
# to 0 at `reach` standard deviations. The figures are fitted to generated scenes.
PASSES = np.array(
    [
        # diagonal, spacing, then reach and weight for level, between and onward
        [0, 1, 5.58, 0.28, 5.04, 0.37, 1.21, 0.05],
        [1, 1, 3.07, 0.22, 2.09, 0.17, 6.47, 0.09],
        [0, 2, 2.11, 0.16, 1.73, 0.80, 4.57, 0.10],
        [1, 2, 0.67, 0.05, 0.68, 0.86, 2.50, 0.18],
        [0, 5, 1.39, 0.13, 0.82, 1.37, 2.30, 0.15],
        [0, 1, 1.31, 0.11, 0.43, 1.55, 3.07, 0.11],
    ],
    np.float32,
)


def denoise(depth: np.ndarray, noise: Noise, strength: float, planes: Planes, workers: Workers) -> None:
    """Smooth the plane `depth` in place."""
    if strength * sum(noise) == 0:
        return
    scaled = tuple(strength * term for term in noise)
    source, target, passes = depth, planes.new(), []
    for figures in PASSES:  # Their number is even, so the last one writes to `depth`.
        passes.append(Pass(_smooth, (source, target, scaled, figures), reach=2 * int(figures[1])))
        source, target = target, source
    workers.run_passes(passes, planes.height)


@helper
def _weigh(correction: Lanes, falloff: Lanes, summed: Lanes, summed_weight: Lanes) -> tuple[Lanes, Lanes]:
    """Add a prediction with Tukey's weight. A NaN one has none."""
    closeness = maximum(1 - correction * falloff * correction, 0)
    weight = closeness * closeness
    return summed + weight * maximum(correction, -1e30), summed_weight + weight


@kernel
def _smooth(
    start: int,
    stop: int,
    source: np.ndarray,
    target: np.ndarray,
    noise: tuple[float, float, float],
    figures: np.ndarray,
) -> None:
    stride, spacing = source.shape[1], int(figures[1])
    steps = (stride - 1, stride + 1) if figures[0] else (1, stride)
    level_reach, level_weight, between_reach, between_weight, onward_reach, onward_weight = figures[2:]
    for row in range(start, stop):
        first, end = row_span(source, row)
        for pixel in range(first, end, LANES):
            centre = load(source, pixel)
            if bits(centre == centre):
                sigma = deviation_at(noise, centre)
                precision = 1 / (sigma * sigma)
                level_falloff, onward_falloff = precision * level_reach**-2, precision * onward_reach**-2
                between_falloff = precision * (2 * between_reach) ** -2
                level = level_sum = between = between_sum = onward = onward_sum = repeat(0)
                for line in range(2):
                    step = steps[line] * spacing
                    ahead, behind = load(source, pixel + step) - centre, load(source, pixel - step) - centre
                    from_ahead = 2 * ahead - (load(source, pixel + 2 * step) - centre)
                    from_behind = 2 * behind - (load(source, pixel - 2 * step) - centre)
                    level, level_sum = _weigh(ahead, level_falloff, level, level_sum)
                    level, level_sum = _weigh(behind, level_falloff, level, level_sum)
                    between, between_sum = _weigh(ahead + behind, between_falloff, between, between_sum)
                    onward, onward_sum = _weigh(from_ahead, onward_falloff, onward, onward_sum)
                    onward, onward_sum = _weigh(from_behind, onward_falloff, onward, onward_sum)
                summed = level * level_weight + between * (between_weight / 2) + onward * onward_weight
                centre += summed / (
                    1 + level_sum * level_weight + between_sum * between_weight + onward_sum * onward_weight
                )
            store(target, pixel, centre)
