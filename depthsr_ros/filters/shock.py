"""The regularised complex Shock filter (equations 5 and 6)."""

from __future__ import annotations

import numpy as np

from depthsr_ros.compute.jit import helper, kernel
from depthsr_ros.compute.lanes import LANES, Lanes, load, maximum, minimum, repeat, root, store, where
from depthsr_ros.compute.planes import Planes, difference, minmod, or_zero, row_span
from depthsr_ros.compute.workers import Pass, Workers
from depthsr_ros.filters.quadtree import NODE_PX, has_edge, jagged_pass

A, THETA, ALPHA, K = 0.4, np.pi / 1000, 0.01, 0.5
"""The paper's a (how sharply the shock switches), θ and α (the complex diffusion), and k (of β)."""
TIME_STEP = 0.1
GREY_LEVELS = 100
"""The paper's constants suit 8-bit images, so the shock term sees 1% of depth as one grey level."""


def shock_filter(
    depth: np.ndarray, edge_flags: np.ndarray, steps: int, planes: Planes, workers: Workers
) -> np.ndarray:
    """Return a plane with the real part after `steps` steps; `depth` is left as it is.

    Only edges are read from the result, so each run of 16 pixels that has none in or beside it is copied.
    """
    if steps == 0:
        return depth
    jagged, real = planes.new(), depth
    reals, imaginaries = (planes.new(), planes.new()), (planes.new(), planes.new())  # Steps take turns.
    edge_runs = edge_flags.view(np.uint16)
    passes = [jagged_pass(depth, edge_runs, jagged)]
    for step in range(steps):
        turn = step % 2
        arguments = real, imaginaries[1 - turn], reals[turn], imaginaries[turn], jagged, edge_runs, step == 0
        passes.append(Pass(_step, arguments, reach=NODE_PX))
        real = reals[turn]
    workers.run_passes(passes, planes.height)
    return real


@helper
def _arctan_share(x: Lanes) -> Lanes:
    """(2 / π) arctan x, to 1e-3."""
    size = abs(x)
    small = minimum(size, 1) / maximum(size, 1)
    angle = small * (0.5 + (1 - small) * (0.1558 + 0.0422 * small))
    angle = where(size > 1, 1 - angle, angle)
    return where(x < 0, -angle, angle)


@helper
def _derivatives(plane: np.ndarray, pixel: int, centre: Lanes) -> tuple[Lanes, Lanes, Lanes, Lanes, Lanes]:
    """The steps to the right, left, lower and upper neighbour, and twice the mixed second derivative."""
    stride = plane.shape[1]
    falling = load(plane, pixel + stride + 1) + load(plane, pixel - stride - 1)
    twist = (falling - load(plane, pixel + stride - 1) - load(plane, pixel - stride + 1)) * 0.5
    return (
        difference(plane, pixel + 1, centre),
        difference(plane, pixel - 1, centre),
        difference(plane, pixel + stride, centre),
        difference(plane, pixel - stride, centre),
        or_zero(twist),
    )


@kernel
def _step(
    start: int,
    stop: int,
    real: np.ndarray,
    imaginary: np.ndarray,
    new_real: np.ndarray,
    new_imaginary: np.ndarray,
    jagged: np.ndarray,
    edge_runs: np.ndarray,
    is_first: bool,
) -> None:
    """One explicit step of I' = −(2/π) arctan(a Im(I) / θ) |∇I| + α e^(iθ) I_ηη + β I_ξξ.

    η runs across the edge and ξ along it. β is 3k in the jagged region and k elsewhere. The imaginary planes
    hold the `phase` Im(I) / θ, which is 0 before the first step, and is not read then.
    """
    cos, sin = np.cos(THETA), np.sin(THETA)
    for row in range(start, stop):
        first, end = row_span(real, row)
        to_node_row = row % NODE_PX * real.shape[1]
        for pixel in range(first, end, LANES):
            value = load(real, pixel)
            phase = 0 * value
            if has_edge(edge_runs, pixel, real.shape[1], -1, 1):
                right, left, down, up, twist = _derivatives(real, pixel, value)
                gx, gy = right - left, down - up
                # The second derivative across the edge (η) is xx·Ixx + xy·2Ixy + yy·Iyy.
                inverse = 1 / (gx * gx + gy * gy + 1e-12 * value * value)
                xx, xy, yy = gx * gx * inverse, gx * gy * inverse, gy * gy * inverse
                across = xx * (right + left) + xy * twist + yy * (down + up)
                along = yy * (right + left) - xy * twist + xx * (down + up)
                beta = K + 2 * K * load(jagged, pixel - to_node_row)
                change, phase_change = ALPHA * cos * across + beta * along, ALPHA * sin / THETA * across
                phase = repeat(0)
                if not is_first:
                    phase = load(imaginary, pixel)
                    slope_x, slope_y = minmod(right, -left), minmod(down, -up)
                    sign = _arctan_share(A * GREY_LEVELS * phase / value)
                    change -= sign * root(slope_x * slope_x + slope_y * slope_y)
                    right, left, down, up, twist = _derivatives(imaginary, pixel, phase)
                    across = xx * (right + left) + xy * twist + yy * (down + up)
                    along = yy * (right + left) - xy * twist + xx * (down + up)
                    change -= ALPHA * sin * THETA * across
                    phase_change += ALPHA * cos * across + beta * along
                value += TIME_STEP * change
                phase = where(value == value, phase + TIME_STEP * phase_change, value)
            store(new_real, pixel, value)
            store(new_imaginary, pixel, phase)
