"""`method: sparse`: the paper's reconstruction (equations 3 and 4, section 4.3)."""

from __future__ import annotations

import numpy as np

from depthsr_ros.compute.jit import helper, kernel
from depthsr_ros.compute.lanes import (
    LANES,
    bits,
    largest,
    load,
    lowest_bit,
    maximum,
    repeat,
    store,
    total,
    where,
)
from depthsr_ros.compute.planes import aligned, flagged_pixels, table, whole_lanes
from depthsr_ros.compute.workers import Workers
from depthsr_ros.dictionary.features import LEAST_SHARE, bilinear_matrix, window_offsets
from depthsr_ros.dictionary.file import Dictionary

SPARSITY = 3
NEAREST_SHARE = 0.1
INDEPENDENCE = 1e-4
"""OMP stops at an atom of which less than this, squared, lies outside the span of those chosen."""
_BATCH = 4


def _padded(values: np.ndarray, fill: float = 0) -> np.ndarray:
    """A table whose last axis is whole lanes."""
    spare = whole_lanes(values.shape[-1]) - values.shape[-1]
    return table(np.pad(values, [(0, 0)] * (values.ndim - 1) + [(0, spare)], constant_values=fill))


class SparseCoder:
    """OMP over the nearest tenth of the atoms, in the low-rank space."""

    def __init__(self, low_atoms: np.ndarray) -> None:
        self.norms = np.maximum(np.linalg.norm(low_atoms, axis=1), 1e-12)
        unit = low_atoms / self.norms[:, None]
        # In strips of 16 atoms, so that a strip is read straight through.
        self._strips = table(_padded(unit.T).reshape(unit.shape[1], -1, LANES).transpose(1, 0, 2))
        self._gram = _padded(np.einsum("ik,jk->ij", unit, unit))
        self._lengths = _padded(np.stack([self.norms, self.norms**2 / 2]), np.nan)
        self._nearest = max(round(NEAREST_SHARE * len(unit)), SPARSITY)

    def code(self, features: np.ndarray, atoms: np.ndarray, weights: np.ndarray) -> None:
        """Write the atoms chosen for each row of `features`, and their weights as unit vectors."""
        _code(features, self._strips, self._gram, self._lengths, self._nearest, atoms, weights)


class SparseReconstruction:
    def __init__(self, dictionary: Dictionary) -> None:
        scale = dictionary.scale
        self._coder = SparseCoder(dictionary.low_atoms)
        self._projection = _padded(dictionary.projection)
        patches = (dictionary.high_atoms / self._coder.norms[:, None]).reshape(-1, 3, scale, 3, scale)
        self._blocks = _padded(patches.transpose(0, 1, 3, 2, 4).reshape(-1, 9, scale**2))
        middle = bilinear_matrix(3, scale)[scale : 2 * scale].T
        self._bilinear = _padded(np.kron(middle, middle))

    def prepare(self, shocked: np.ndarray, pixels: np.ndarray, workers: Workers) -> None:
        """Code every patch that overlaps one of `pixels`."""
        self._patches = flagged_pixels(_overlapping(shocked, pixels))
        self._atoms = np.empty((len(self._patches), SPARSITY), np.int32)
        self._weights = np.empty((len(self._patches), SPARSITY), np.float32)
        offsets = window_offsets(shocked.shape[1])

        def code(start: int, stop: int) -> None:
            features = aligned((stop - start, self._projection.shape[1]))
            _project(shocked, self._patches[start:stop], offsets, self._projection, features)
            self._coder.code(features, self._atoms[start:stop], self._weights[start:stop])

        workers.run(code, len(self._patches), least=256, most=1024)

    def estimate(self, depth: np.ndarray, shocked: np.ndarray, pixels: np.ndarray) -> np.ndarray:
        """The block of each of `pixels`: the bilinear upscale plus the mean of the patches over it."""
        blocks = aligned((len(pixels), self._blocks.shape[2]))
        _average(
            depth,
            shocked,
            pixels,
            self._patches,
            self._atoms,
            self._weights,
            self._blocks,
            self._bilinear,
            blocks,
        )
        return blocks


@kernel
def _overlapping(depth: np.ndarray, pixels: np.ndarray) -> np.ndarray:
    depths, flags = depth.ravel(), np.zeros(depth.size // LANES, np.uint16)
    for pixel in pixels:
        for neighbour in range(9):
            other = pixel + (neighbour // 3 - 1) * depth.shape[1] + neighbour % 3 - 1
            flags[other // LANES] |= (depths[other] == depths[other]) << other % LANES
    return flags


@kernel
def _project(
    depth: np.ndarray, pixels: np.ndarray, offsets: np.ndarray, projection: np.ndarray, features: np.ndarray
) -> None:
    depths, rank = depth.ravel(), projection.shape[1]
    for index in range(len(pixels)):
        for lane in range(0, rank, LANES):
            summed = repeat(0)
            for tap in range(len(offsets)):
                step = repeat(
                    depths[np.uint64(pixels[index] + offsets[tap])] - depths[np.uint64(pixels[index])]
                )
                summed += where(step == step, step, 0) * load(projection, tap * rank + lane)
            store(features, index * rank + lane, summed)


@helper
def _correlate(batch: np.ndarray, strips: np.ndarray, correlations: np.ndarray) -> None:
    """Four patches at once, so that each strip of atoms is loaded a quarter as often."""
    rank, size = strips.shape[1], correlations.shape[1]
    for strip in range(len(strips)):
        a = b = c = d = repeat(0)
        for axis in range(rank):
            atoms = load(strips, (strip * rank + axis) * LANES)
            a, b = a + batch[axis, 0] * atoms, b + batch[axis, 1] * atoms
            c, d = c + batch[axis, 2] * atoms, d + batch[axis, 3] * atoms
        store(correlations, strip * LANES, a)
        store(correlations, size + strip * LANES, b)
        store(correlations, 2 * size + strip * LANES, c)
        store(correlations, 3 * size + strip * LANES, d)


@helper
def _cutoff(closeness: np.ndarray, wanted: int, low: float, high: float, guess: float) -> float:
    """A value that exactly `wanted` entries reach, found by bisection from `guess`."""
    for _ in range(32):
        even = odd = repeat(0)
        for lane in range(0, len(closeness), 2 * LANES):
            even = where(load(closeness, lane) >= guess, even + 1, even)
            odd = where(load(closeness, lane + LANES) >= guess, odd + 1, odd)
        count = total(even + odd)
        if count == wanted:
            return guess
        low, high = (guess, high) if count > wanted else (low, guess)
        guess = (low + high) / 2
    return low


@helper
def _strongest(values: np.ndarray) -> int:
    """The index of the largest magnitude; NaN entries never win."""
    best, best_lane = repeat(-1), repeat(0)
    for lane in range(0, len(values), LANES):
        size = abs(load(values, lane))
        best, best_lane = maximum(size, best), where(size > best, lane, best_lane)
    at_best = best == largest(best)
    lane = largest(where(at_best, best_lane, 0))
    return int(lane) + lowest_bit(bits(at_best & (best_lane == lane)))


@kernel
def _code(
    features: np.ndarray,
    strips: np.ndarray,
    gram: np.ndarray,
    lengths: np.ndarray,
    nearest: int,
    atoms: np.ndarray,
    weights: np.ndarray,
) -> None:
    rank, size = strips.shape[1], gram.shape[1]
    batch, norms = np.zeros((rank, _BATCH), np.float32), np.zeros(_BATCH, np.float32)
    correlations = np.empty((_BATCH, size), np.float32)
    closeness = np.full(size + size % (2 * LANES), np.nan, np.float32)
    residual, basis = np.empty(size, np.float32), np.zeros((SPARSITY, size), np.float32)
    along = np.empty(SPARSITY, np.float32)
    for index in range(len(features)):
        slot = index % _BATCH
        if slot == 0:
            for member in range(min(_BATCH, len(features) - index)):
                squares = np.float32(1e-30)
                for axis in range(rank):
                    squares += features[index + member, axis] ** 2
                norms[member] = np.sqrt(squares)
                for axis in range(rank):
                    batch[axis, member] = features[index + member, axis] / norms[member]
            _correlate(batch, strips, correlations)

        # x·d − |d|² / 2 ranks the atoms as their distance from x does.
        high, low = repeat(-np.inf), repeat(-np.inf)
        for lane in range(0, size, LANES):
            value = load(correlations, slot * size + lane) * load(lengths, lane) - load(lengths, size + lane)
            store(closeness, lane, value)
            high, low = maximum(value, high), maximum(-value, low)
        lowest, highest = -1.0 * largest(low), 1.0 * largest(high)
        cutoff = _cutoff(closeness, nearest, lowest, highest, 0.25 * lowest + 0.75 * highest)
        for lane in range(0, size, LANES):
            store(
                residual,
                lane,
                where(load(closeness, lane) >= cutoff, load(correlations, slot * size + lane), np.nan),
            )

        # OMP by Gram-Schmidt: `basis` holds every atom's inner products with the orthonormalised choices.
        chosen = 0
        while chosen < SPARSITY:
            atom = _strongest(residual)
            outside = np.float32(1)
            for earlier in range(chosen):
                outside -= basis[earlier, atom] ** 2
            if outside < INDEPENDENCE:
                break
            length = np.sqrt(outside)
            atoms[index, chosen], along[chosen] = atom, residual[atom] / length
            if chosen < SPARSITY - 1:
                overlap, taken = (basis[0, atom] if chosen else np.float32(0)), along[chosen]
                for lane in range(0, size, LANES):
                    direction = (load(gram, atom * size + lane) - overlap * load(basis, lane)) * (1 / length)
                    store(basis, chosen * size + lane, direction)
                    store(residual, lane, load(residual, lane) - taken * direction)
            basis[chosen, atom] = length
            chosen += 1
        for step in range(SPARSITY - 1, -1, -1):
            if step >= chosen:
                atoms[index, step], weights[index, step] = 0, 0
                continue
            weight = along[step] * norms[slot]
            for later in range(step + 1, chosen):
                weight -= basis[step, atoms[index, later]] * weights[index, later]
            weights[index, step] = weight / basis[step, atoms[index, step]]


@kernel
def _average(
    depth: np.ndarray,
    shocked: np.ndarray,
    pixels: np.ndarray,
    patches: np.ndarray,
    atoms: np.ndarray,
    weights: np.ndarray,
    atom_blocks: np.ndarray,
    bilinear: np.ndarray,
    blocks: np.ndarray,
) -> None:
    depths, levels, stride, size = depth.ravel(), shocked.ravel(), depth.shape[1], blocks.shape[1]
    for index in range(len(pixels)):
        centre, least = levels[pixels[index]], LEAST_SHARE * depths[pixels[index]]
        for lane in range(0, size, LANES):
            base, detail, count = repeat(centre), repeat(0), 0
            for dy in range(3):
                left = pixels[index] + (dy - 1) * stride - 1
                patch = np.searchsorted(patches, left)
                for dx in range(3):
                    if levels[left + dx] == levels[left + dx]:
                        base += (levels[left + dx] - centre) * load(bilinear, (3 * dy + dx) * size + lane)
                        for term in range(SPARSITY):
                            block = atoms[patch, term] * 9 + 8 - (3 * dy + dx)
                            detail += weights[patch, term] * load(atom_blocks, block * size + lane)
                        patch, count = patch + 1, count + 1
            store(blocks, index * size + lane, maximum(base + detail / count, least))
