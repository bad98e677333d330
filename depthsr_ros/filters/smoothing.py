"""A bilateral filter for surfaces: it averages predictions, so slopes survive as well as edges."""

from __future__ import annotations

import numpy as np

from depthsr_ros.compute.jit import helper, kernel
from depthsr_ros.compute.lanes import LANES, Lanes, bits, load, maximum, repeat, store
from depthsr_ros.compute.planes import row_span
from depthsr_ros.compute.workers import Pass
from depthsr_ros.filters.noise import Law, deviation_at, region_factor

_ABSENT = -1e8
"""Stands for a neighbour without depth, in standard deviations: out of reach in every prediction."""


def smoothing_passes(
    source: np.ndarray,
    spares: tuple[np.ndarray, np.ndarray],
    law: Law,
    regions: np.ndarray,
    table: np.ndarray,
) -> tuple[list[Pass], np.ndarray]:
    """A pass for each row of `table`, writing to the spare that it does not read; and the last written.

    A row is: diagonal (0 or 1), spacing, then reach and weight for the level, between and onward predictions.
    """
    passes = []
    for figures in table:
        target = spares[source is spares[0]]
        passes.append(Pass(_smooth, (source, target, law, regions, figures), reach=2 * int(figures[1])))
        source = target
    return passes, source


@helper
def _weigh(
    correction: Lanes, reach_squared: float, summed: Lanes, summed_weight: Lanes
) -> tuple[Lanes, Lanes]:
    """Add a correction with Tukey's weight, times the fourth power of the reach."""
    closeness = maximum(reach_squared - correction * correction, 0)
    weight = closeness * closeness
    return summed + weight * correction, summed_weight + weight


@kernel
def _smooth(
    start: int,
    stop: int,
    source: np.ndarray,
    target: np.ndarray,
    law: Law,
    regions: np.ndarray,
    figures: np.ndarray,
) -> None:
    """target = (w + Σ k·t·p) / (1 + Σ k·t), with t = max(1 − ((p − w) / (reach · σ))², 0)².

    Along two lines through the pixel w, the predictions p are: each neighbour (level), the mean of both
    (between), and the line through two on one side (onward). Each kind has its weight k and its reach.
    """
    stride, spacing = source.shape[1], int(figures[1])
    steps = (stride - 1, stride + 1) if figures[0] else (1, stride)
    level_reach, between_reach, onward_reach = figures[2] ** 2, (2 * figures[4]) ** 2, figures[6] ** 2
    level_weight, onward_weight = figures[3] / level_reach**2, figures[7] / onward_reach**2
    between_weight = figures[5] / between_reach**2
    for row in range(start, stop):
        first, end = row_span(source, row)
        for pixel in range(first, end, LANES):
            centre = load(source, pixel)
            if bits(centre == centre):
                sigma = deviation_at(law, centre) * region_factor(regions, row, pixel - first)
                gain = 1 / sigma
                level = level_sum = between = between_sum = onward = onward_sum = repeat(0)
                for line in range(2):
                    step = steps[line] * spacing
                    ahead = maximum((load(source, pixel + step) - centre) * gain, _ABSENT)
                    behind = maximum((load(source, pixel - step) - centre) * gain, _ABSENT)
                    level, level_sum = _weigh(ahead, level_reach, level, level_sum)
                    level, level_sum = _weigh(behind, level_reach, level, level_sum)
                    between, between_sum = _weigh(ahead + behind, between_reach, between, between_sum)
                    if onward_weight:
                        far_ahead = maximum((load(source, pixel + 2 * step) - centre) * gain, _ABSENT)
                        far_behind = maximum((load(source, pixel - 2 * step) - centre) * gain, _ABSENT)
                        onward, onward_sum = _weigh(2 * ahead - far_ahead, onward_reach, onward, onward_sum)
                        onward, onward_sum = _weigh(2 * behind - far_behind, onward_reach, onward, onward_sum)
                summed = level * level_weight + between * (between_weight / 2) + onward * onward_weight
                weight = (
                    1 + level_sum * level_weight + between_sum * between_weight + onward_sum * onward_weight
                )
                centre += sigma * summed / weight
            store(target, pixel, centre)
