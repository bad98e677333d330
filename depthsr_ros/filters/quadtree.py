"""The paper's jagged region (section 3.2): the quadtree's last two levels, less corners.

A node splits while its depths spread too far, down to single pixels. The last two levels are therefore
exactly the pixels of the 4 × 4 nodes that split, and no tree needs to be built.
"""

from __future__ import annotations

import numpy as np

from depthsr_ros.compute.jit import helper, kernel
from depthsr_ros.compute.lanes import (
    LANES,
    Lanes,
    Mask,
    bits,
    load,
    maximum,
    minimum,
    pick,
    repeat,
    store,
    where,
)
from depthsr_ros.compute.planes import difference, row_span
from depthsr_ros.compute.workers import Pass

NODE_PX = 4
SPLIT_SHARE = 0.03
"""A node splits when its depths, with the ring of pixels around it, spread by more than this share."""
CORNER_RESPONSE = 0.2
"""Determinant over squared trace of a node's structure tensor: 0 at a straight edge, 0.25 at most."""

_PARTNERS = np.array([np.arange(LANES) ^ 1, np.arange(LANES) ^ 2], np.float32)
"""A node is four lanes wide. Two exchanges, with these lanes, show each lane all four."""


def jagged_pass(depth: np.ndarray, edge_runs: np.ndarray, jagged: np.ndarray) -> Pass:
    """A pass that writes 1 in the jagged region and 0 elsewhere, into the first row of each node only."""
    return Pass(_find_jagged, (depth, edge_runs, jagged), reach=0)  # No pass writes `depth`.


@helper
def has_edge(edge_runs: np.ndarray, pixel: int, stride: int, first_dy: int, last_dy: int) -> bool:
    """Whether the run of 16 that `pixel` is in holds an edge, in any of those rows."""
    found = 0
    for dy in range(first_dy, last_dy + 1):
        found |= edge_runs[np.uint64(pixel + dy * stride) >> np.uint64(4)]
    return found != 0


@helper
def _node_sum(values: Lanes) -> Lanes:
    values += pick(values, load(_PARTNERS, 0))
    return values + pick(values, load(_PARTNERS, LANES))


@helper
def _node_maximum(values: Lanes) -> Lanes:
    values = maximum(values, pick(values, load(_PARTNERS, 0)))
    return maximum(values, pick(values, load(_PARTNERS, LANES)))


@helper
def _splits(depth: np.ndarray, corner: int) -> Mask:
    """Whether farthest > (1 + `SPLIT_SHARE`) · nearest, over each node and the ring of pixels around it."""
    nearest, farthest = repeat(np.inf), repeat(0)
    for dy in range(-1, NODE_PX + 1):
        for dx in (-1, 1):
            value = load(depth, corner + dy * depth.shape[1] + dx)
            nearest, farthest = minimum(value, nearest), maximum(value, farthest)
    return _node_maximum(farthest) > -_node_maximum(-nearest) * (1 + SPLIT_SHARE)


@helper
def _is_straight(depth: np.ndarray, corner: int) -> Mask:
    """Whether det T ≤ `CORNER_RESPONSE` · (trace T)², where T = Σ ∇z ∇zᵀ over each node."""
    stride = depth.shape[1]
    xx = xy = yy = repeat(0)
    for pixel in range(corner, corner + NODE_PX * stride, stride):
        centre = load(depth, pixel)
        gx = difference(depth, pixel + 1, centre) - difference(depth, pixel - 1, centre)
        gy = difference(depth, pixel + stride, centre) - difference(depth, pixel - stride, centre)
        xx, xy, yy = xx + gx * gx, xy + gx * gy, yy + gy * gy
    xx, xy, yy = _node_sum(xx), _node_sum(xy), _node_sum(yy)
    return xx * yy - xy * xy <= CORNER_RESPONSE * (xx + yy) * (xx + yy)


@kernel
def _find_jagged(start: int, stop: int, depth: np.ndarray, edge_runs: np.ndarray, jagged: np.ndarray) -> None:
    """Mark the nodes that split and hold no corner, of those whose first row is in the range."""
    for row in range(start + -start % NODE_PX, stop, NODE_PX):
        first, end = row_span(depth, row)
        for corner in range(first, end, LANES):
            if not has_edge(edge_runs, corner, depth.shape[1], -1, NODE_PX):
                continue  # No step reads it.
            is_jagged = _splits(depth, corner)
            if bits(is_jagged):
                is_jagged &= _is_straight(depth, corner)
            store(jagged, corner, where(is_jagged, 1, 0))
