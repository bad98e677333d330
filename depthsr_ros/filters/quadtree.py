"""The paper's jagged region (section 3.2): the quadtree's last two levels, less corners.

A node splits while its depths spread too far, down to single pixels. The last two levels are therefore
exactly the pixels of the 4 × 4 nodes that split, and no tree needs to be built.
"""

from __future__ import annotations

import numpy as np

from depthsr_ros.compute.jit import helper, kernel
from depthsr_ros.compute.lanes import LANES, Lanes, bits, load, maximum, minimum, pick, repeat, store, where
from depthsr_ros.compute.planes import difference, row_span

NODE_PX = 4
SPLIT_SHARE = 0.03
"""A node splits when its depths, with the ring of pixels around it, spread by more than this share."""
CORNER_RESPONSE = 0.2
"""Determinant over squared trace of a node's structure tensor: 0 at a straight edge, 0.25 at most."""

_PARTNERS = np.array([np.arange(LANES) ^ 1, np.arange(LANES) ^ 2], np.float32)


def jagged_pass(depth: np.ndarray, jagged: np.ndarray) -> tuple:
    """A pass that writes 1 in the jagged region and 0 elsewhere, into the first row of each node only."""
    return _find_jagged, depth, jagged, _PARTNERS


@helper
def _node_sum(values: Lanes, partners: np.ndarray) -> Lanes:
    values += pick(values, load(partners, 0))
    return values + pick(values, load(partners, LANES))


@helper
def _node_maximum(values: Lanes, partners: np.ndarray) -> Lanes:
    values = maximum(values, pick(values, load(partners, 0)))
    return maximum(values, pick(values, load(partners, LANES)))


@kernel
def _find_jagged(start: int, stop: int, depth: np.ndarray, jagged: np.ndarray, partners: np.ndarray) -> None:
    stride = depth.shape[1]
    for row in range(start + -start % NODE_PX, stop, NODE_PX):
        first, end = row_span(depth, row)
        for corner in range(first, end, LANES):
            nearest, farthest = repeat(np.inf), repeat(0)
            for dy in range(-1, NODE_PX + 1):
                for dx in (-1, 1):
                    value = load(depth, corner + dy * stride + dx)
                    nearest, farthest = minimum(value, nearest), maximum(value, farthest)
            split = _node_maximum(farthest, partners) > -_node_maximum(-nearest, partners) * (1 + SPLIT_SHARE)
            if bits(split):
                xx = xy = yy = repeat(0)
                for pixel in range(corner, corner + NODE_PX * stride, stride):
                    centre = load(depth, pixel)
                    gx = difference(depth, pixel + 1, centre) - difference(depth, pixel - 1, centre)
                    gy = difference(depth, pixel + stride, centre) - difference(depth, pixel - stride, centre)
                    xx, xy, yy = xx + gx * gx, xy + gx * gy, yy + gy * gy
                xx, xy, yy = _node_sum(xx, partners), _node_sum(xy, partners), _node_sum(yy, partners)
                split &= xx * yy - xy * xy <= CORNER_RESPONSE * (xx + yy) * (xx + yy)
            store(jagged, corner, where(split, 1, 0))
