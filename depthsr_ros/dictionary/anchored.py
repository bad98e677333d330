"""`method: anchored`: find a window's nearest atom, and apply that atom's regressor."""

from __future__ import annotations

import numpy as np

from depthsr_ros.compute.jit import helper, kernel
from depthsr_ros.compute.lanes import (
    LANES,
    Lanes,
    bits,
    largest,
    load,
    lowest_bit,
    maximum,
    repeat,
    store,
    where,
)
from depthsr_ros.compute.planes import aligned, table, whole_lanes
from depthsr_ros.dictionary.file import ANCHOR_TAPS, BRANCHES, TAPS, Dictionary

_WINDOW = [(dy, dx) for dy in range(-2, 3) for dx in range(-2, 3) if dy or dx]
_SHOCKED = [(0, 0), (0, -1), (0, 1), (-1, 0), (1, 0), (-1, 1), (1, -1), (1, 1)]
TAP_POSITIONS = np.array(_WINDOW + _SHOCKED)
"""(dy, dx) of each tap: the 5 × 5 window of the denoised frame, then the middle of the Shock-filtered one."""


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
        self._regressors = table(dictionary.regressors)
        # An off-centre block is part of a centred one that is a pixel larger, and only that can be turned.
        scale, side = dictionary.scale, dictionary.scale + dictionary.off_centre
        order = np.argsort(oriented_order(side)).reshape(-1, side, side)[:, :scale, :scale]
        self._order = np.ascontiguousarray(order.reshape(len(order), -1), np.uint32)

    def estimate(self, depth: np.ndarray, shocked: np.ndarray, pixels: np.ndarray) -> np.ndarray:
        """The least-squares block of each of `pixels`."""
        taps, orientations = read_taps(depth, shocked, pixels)
        blocks = aligned((len(pixels), whole_lanes(self._order.shape[1])), 0)
        _regress(
            depth, pixels, taps, self._tree.nearest(taps), self._regressors, orientations, self._order, blocks
        )
        return blocks


@kernel
def _read_taps(
    depth: np.ndarray,
    shocked: np.ndarray,
    pixels: np.ndarray,
    offsets: np.ndarray,
    taps: np.ndarray,
    orientations: np.ndarray,
) -> None:
    depths, shocked_depths, stride = depth.ravel(), shocked.ravel(), depth.shape[1]
    for index in range(len(pixels)):
        pixel = pixels[index]
        centre = depths[np.uint64(pixel)]
        gx = gy = np.float32(0)
        for dy in range(-1, 2):
            for dx in range(-1, 2):
                step = depths[np.uint64(pixel + dy * stride + dx)] - centre
                step = step if step == step else np.float32(0)
                gx, gy = (
                    gx + step * np.float32(dx * (2 - abs(dy))),
                    gy + step * np.float32(dy * (2 - abs(dx))),
                )
        orientations[index] = (gx < 0) + 2 * (gy < 0) + 4 * (abs(gy) > abs(gx))
    for index in range(len(pixels)):
        pixel, orientation = pixels[index], orientations[index]
        for tap in range(ANCHOR_TAPS):
            taps[index, tap] = depths[np.uint64(pixel + offsets[orientation, tap])]
        for tap in range(ANCHOR_TAPS, TAPS):
            taps[index, tap] = shocked_depths[np.uint64(pixel + offsets[orientation, tap])]
    for index in range(len(pixels)):
        for lane in range(index * TAPS, (index + 1) * TAPS, LANES):
            steps = load(taps, lane) - depths[np.uint64(pixels[index])]
            store(taps, lane, where(steps == steps, steps, 0))


@helper
def _add_scores(low: Lanes, high: Lanes, value: float, nodes: np.ndarray, at: int) -> tuple[Lanes, Lanes]:
    return low + value * load(nodes, at), high + value * load(nodes, at + LANES)


@helper
def _best_child(taps: np.ndarray, index: int, nodes: np.ndarray, node: int) -> int:
    # Two running sums for each half, so that no multiply-add waits for the one before.
    low = high = other_low = other_high = repeat(0)
    for tap in range(ANCHOR_TAPS // 2):
        at = (node * ANCHOR_TAPS + 2 * tap) * BRANCHES
        low, high = _add_scores(low, high, taps[index, 2 * tap], nodes, at)
        other_low, other_high = _add_scores(
            other_low, other_high, taps[index, 2 * tap + 1], nodes, at + BRANCHES
        )
    low, high = low + other_low, high + other_high
    best = largest(maximum(low, high))
    return lowest_bit(bits(low == best) | bits(high == best) << LANES | 1 << BRANCHES - 1)


@kernel
def _descend(taps: np.ndarray, nodes: np.ndarray, leaves: np.ndarray, atoms: np.ndarray) -> None:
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
    depths, size, upright = (
        depth.ravel(),
        regressors.shape[2],
        np.empty(regressors.shape[2] + LANES, np.float32),
    )
    for index in range(len(pixels)):
        for lane in range(0, size, LANES):
            even = odd = repeat(0)
            for tap in range(TAPS // 2):
                at = (atoms[index] * TAPS + 2 * tap) * size + lane
                even += taps[index, 2 * tap] * load(regressors, at)
                odd += taps[index, 2 * tap + 1] * load(regressors, at + size)
            centre = depths[np.uint64(pixels[index])]
            # An overshoot at a huge step must not pass through the camera.
            store(upright, lane, maximum(even + odd + centre, 0.05 * centre))
        for lane in range(order.shape[1]):
            blocks[index, lane] = upright[order[orientations[index], lane]]
