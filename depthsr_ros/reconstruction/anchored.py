"""`method: anchored`: find a window's nearest atom, and apply that atom's regressor."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np

from depthsr_ros.compute.jit import helper, kernel
from depthsr_ros.compute.lanes import (
    LANES,
    Lanes,
    bits,
    first_three,
    largest,
    load,
    load4,
    load32,
    lowest_bit,
    maximum,
    minimum,
    repeat,
    repeat4,
    repeat32,
    store,
    total,
)
from depthsr_ros.compute.planes import aligned, difference, or_zero, table, whole_lanes
from depthsr_ros.compute.workers import Workers
from depthsr_ros.dictionary.features import LEAST_SHARE
from depthsr_ros.dictionary.file import ANCHOR_TAPS, BRANCHES, TAPS, Dictionary
from depthsr_ros.filters.preprocessing import Prepared

_WINDOW = [(dy, dx) for dy in range(-2, 3) for dx in range(-2, 3) if dy or dx]
_ALONG_EDGE = [(1, 0), (1, -1), (3, 2), (3, 1), (3, 0), (3, -1), (3, -2), (3, -3), (2, -3), (4, 0), (4, -2)]
_SHOCKED = [(0, 0), (0, 1), *_ALONG_EDGE, *((-dy, -dx) for dy, dx in _ALONG_EDGE)]
TAP_POSITIONS = np.array(_WINDOW + _SHOCKED)
"""(dy, dx) of each tap in an upright window: 5 × 5 pixels of the denoised frame, which hold the sub-pixel
evidence, then pixels of the Shock-filtered frame, which tell where the edge runs once its jags are gone."""
_SLACK = np.where(np.arange(TAPS) < ANCHOR_TAPS, 0.5, 0).astype(np.float32)
"""How far each tap may lie outside the range of the 3 × 3 pixels, as a share of that range."""


def oriented(positions: np.ndarray) -> np.ndarray:
    """For each of the 8 orientations, where the (dy, dx) `positions` of an upright window lie in the frame.

    Upright means that depth rises to the right, and less steeply downwards. Turning every window upright
    makes each atom serve for eight.
    """
    signs = np.array([(1, 1), (1, -1), (-1, 1), (-1, -1)])[:, None]
    return np.concatenate([positions * signs, positions[:, ::-1] * signs])


def oriented_order(side: int) -> np.ndarray:
    """For each orientation, the flat index in the frame's square of each pixel of the upright square."""
    doubled = np.indices((side, side)).reshape(2, -1).T * 2 - (side - 1)
    return (oriented(doubled) + side - 1) // 2 @ (side, 1)


def read_taps(depth: np.ndarray, shocked: np.ndarray, pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each pixel's upright taps, less its own depth (0 where there is none), and its orientation."""
    taps, orientations = aligned((len(pixels), TAPS)), np.empty(len(pixels), np.uint8)
    _read_taps(depth, shocked, pixels, _ORIENTED_TAPS @ (depth.shape[1], 1), taps, orientations)
    return taps, orientations


_ORIENTED_TAPS = oriented(TAP_POSITIONS)


class AtomTree:
    """A two-level search for the anchor with the largest inner product: 64 scores, not 1000."""

    def __init__(self, anchors: np.ndarray, branches: np.ndarray, leaves: np.ndarray) -> None:
        self._nodes = table(np.concatenate([branches[None], anchors[leaves]]).transpose(0, 2, 1))
        self._leaves = np.ascontiguousarray(leaves, np.int32)

    def nearest(self, taps: np.ndarray) -> np.ndarray:
        atoms = np.empty(len(taps), np.int32)
        _descend(taps, self._nodes, self._leaves, atoms)
        return atoms


class AnchoredRegression:
    def __init__(self, dictionary: Dictionary) -> None:
        self._tree = AtomTree(dictionary.anchors, dictionary.branches, dictionary.leaves)
        self._regressors = table(dictionary.regressors.transpose(0, 2, 1))
        # An off-centre block is part of a centred one that is a pixel larger, and only that can be turned.
        scale, side = dictionary.scale, dictionary.scale + dictionary.off_centre
        order = np.argsort(oriented_order(side)).reshape(-1, side, side)[:, :scale, :scale]
        self._order = np.ascontiguousarray(order.reshape(len(order), -1), np.int32)

    def pixels(self, frame: Prepared) -> np.ndarray:
        return frame.edge_pixels

    def estimator(self, frame: Prepared, workers: Workers) -> Callable[[np.ndarray], np.ndarray]:
        return partial(self.estimate, frame.surfaces.depth, frame.shocked)

    def estimate(self, depth: np.ndarray, shocked: np.ndarray, pixels: np.ndarray) -> np.ndarray:
        """The least-squares block of each of `pixels`."""
        taps, orientations = read_taps(depth, shocked, pixels)
        blocks = aligned((len(pixels), whole_lanes(self._order.shape[1])), 0)
        _regress(
            depth, pixels, taps, self._tree.nearest(taps), self._regressors, orientations, self._order, blocks
        )
        return blocks


@helper
def _orientation_and_range(depth: np.ndarray, pixel: int, centre: Lanes) -> tuple[int, float, float]:
    """Of the 3 × 3 pixels less `centre`: the orientation of their Sobel gradient, the least and the most."""
    above = or_zero(load4(depth, pixel - depth.shape[1] - 1) - centre)
    level = or_zero(load4(depth, pixel - 1) - centre)
    below = or_zero(load4(depth, pixel + depth.shape[1] - 1) - centre)
    left, middle, right = first_three(above + 2 * level + below)
    gx = right - left
    left, middle, right = first_three(below - above)
    gy = left + 2 * middle + right
    return (
        (gx < 0) + 2 * (gy < 0) + 4 * (abs(gy) > abs(gx)),
        min(first_three(minimum(minimum(above, level), below))),
        max(first_three(maximum(maximum(above, level), below))),
    )


@kernel
def _read_taps(
    depth: np.ndarray,
    shocked: np.ndarray,
    pixels: np.ndarray,
    offsets: np.ndarray,
    taps: np.ndarray,
    orientations: np.ndarray,
) -> None:
    """taps = clip(window − depth), (pixels, TAPS), read at the `offsets` (8, TAPS) of each orientation.

    The three steps are separate loops, so that no load waits for the stores just before it.
    """
    depths, shocked_depths = depth.ravel(), shocked.ravel()
    bounds = np.empty((len(pixels), 2), np.float32)
    for index in range(len(pixels)):
        own = repeat4(depths[np.uint64(pixels[index])])
        orientations[index], bounds[index, 0], bounds[index, 1] = _orientation_and_range(
            depth, pixels[index], own
        )
    for index in range(len(pixels)):
        pixel, orientation = pixels[index], orientations[index]
        for tap in range(ANCHOR_TAPS):
            taps[index, tap] = depths[np.uint64(pixel + offsets[orientation, tap])]
        for tap in range(ANCHOR_TAPS, TAPS):
            taps[index, tap] = shocked_depths[np.uint64(pixel + offsets[orientation, tap])]
    for index in range(len(pixels)):
        centre, low, high = repeat(depths[np.uint64(pixels[index])]), bounds[index, 0], bounds[index, 1]
        for lane in range(0, TAPS, LANES):
            # Other objects, farther out, say nothing about this edge beyond which side of it they are on.
            slack = load(_SLACK, lane) * (high - low)
            steps = difference(taps, index * TAPS + lane, centre)
            store(taps, index * TAPS + lane, minimum(maximum(steps, low - slack), high + slack))


@helper
def _partial_scores(taps: np.ndarray, index: int, nodes: np.ndarray, node: int, first_tap: int) -> Lanes:
    """Σ taps[index, t] · nodes[node, t] over every second t: one lane for each of the node's children."""
    scores = repeat32(0)
    for pair in range(ANCHOR_TAPS // 2):
        tap = first_tap + 2 * pair
        scores += taps[index, tap] * load32(nodes, (node * ANCHOR_TAPS + tap) * BRANCHES)
    return scores


@helper
def _best_child(taps: np.ndarray, index: int, nodes: np.ndarray, node: int) -> int:
    """The first child with the largest inner product with the taps; the last child if that is NaN."""
    # Even and odd taps are summed apart, so that half as many multiply-adds wait for the one before.
    scores = _partial_scores(taps, index, nodes, node, 0) + _partial_scores(taps, index, nodes, node, 1)
    return lowest_bit(bits(scores == largest(scores)) | 1 << BRANCHES - 1)


@kernel
def _descend(taps: np.ndarray, nodes: np.ndarray, leaves: np.ndarray, atoms: np.ndarray) -> None:
    """The best leaf of the best branch. `nodes` is (the root and each branch, ANCHOR_TAPS, BRANCHES)."""
    for index in range(len(taps)):
        atoms[index] = _best_child(taps, index, nodes, 0)
    for index in range(len(taps)):
        atoms[index] = leaves[atoms[index], _best_child(taps, index, nodes, 1 + atoms[index])]


@kernel
def _regress(
    depth: np.ndarray,
    pixels: np.ndarray,
    taps: np.ndarray,
    atoms: np.ndarray,
    regressors: np.ndarray,
    orientations: np.ndarray,
    order: np.ndarray,
    blocks: np.ndarray,
) -> None:
    """block = depth + R · taps, turned back from upright, where R is the regressor of the pixel's atom.

    `regressors` is (atoms, upright block, TAPS). `order` (8, block) names the upright pixel of each lane.
    """
    depths, size = depth.ravel(), regressors.shape[1]
    for index in range(len(pixels)):
        centre, atom, orientation = depths[np.uint64(pixels[index])], atoms[index], orientations[index]
        for lane in range(order.shape[1]):
            at, summed = (atom * size + order[orientation, lane]) * TAPS, repeat(0)
            for tap in range(0, TAPS, LANES):
                summed += load(taps, index * TAPS + tap) * load(regressors, at + tap)
            blocks[index, lane] = max(centre + total(summed), LEAST_SHARE * centre)
