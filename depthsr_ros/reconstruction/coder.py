"""Sparse coding (equation 3): orthogonal matching pursuit over the atoms nearest to a patch."""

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
from depthsr_ros.compute.planes import padded_table, table

SPARSITY = 3
NEAREST_SHARE = 0.1
INDEPENDENCE = 1e-4
"""OMP stops at an atom of which less than this, squared, lies outside the span of those chosen."""
_BATCH = 4
_MOST_BISECTIONS = 32


class SparseCoder:
    """OMP over the nearest tenth of the atoms, in the low-rank space."""

    def __init__(self, low_atoms: np.ndarray) -> None:
        self.norms = np.maximum(np.linalg.norm(low_atoms, axis=1), 1e-12)
        unit = low_atoms / self.norms[:, None]
        # In strips of `LANES` atoms, so that a strip is read straight through.
        self._strips = table(padded_table(unit.T).reshape(unit.shape[1], -1, LANES).transpose(1, 0, 2))
        self._gram = padded_table(np.einsum("ik,jk->ij", unit, unit))
        self._lengths = padded_table(np.stack([self.norms, self.norms**2 / 2]), np.nan)

    def code(self, features: np.ndarray, atoms: np.ndarray, weights: np.ndarray) -> None:
        """Write the atoms chosen for each row of `features`, and their weights as unit vectors.

        Both are (patches, sparsity). Places that OMP leaves unused get atom 0 with weight 0.
        """
        nearest = max(round(NEAREST_SHARE * len(self.norms)), atoms.shape[1])
        _code(features, self._strips, self._gram, self._lengths, nearest, atoms, weights)


@helper
def _normalise(features: np.ndarray, batch: np.ndarray, norms: np.ndarray) -> None:
    """Write the first rows of `features`, at unit length, as the columns of `batch`; and their lengths."""
    for member in range(min(_BATCH, len(features))):
        squares = np.float32(1e-30)
        for axis in range(len(batch)):
            squares += features[member, axis] ** 2
        norms[member] = np.sqrt(squares)
        for axis in range(len(batch)):
            batch[axis, member] = features[member, axis] / norms[member]


@helper
def _correlate(batch: np.ndarray, strips: np.ndarray, correlations: np.ndarray) -> None:
    """correlations (4, atoms) = batchᵀ · atoms, for a batch (rank, 4).

    Four patches go at once, so that each strip of atoms is loaded a quarter as often.
    """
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
    for _ in range(_MOST_BISECTIONS):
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


@helper
def _keep_nearest(correlations: np.ndarray, lengths: np.ndarray, count: int, closeness: np.ndarray) -> None:
    """Set the correlations of all but the `count` nearest atoms to NaN.

    x·d − |d|² / 2 ranks the atoms d as their distance from x does. `lengths` holds |d| and |d|² / 2.
    """
    size, high, low = len(correlations), repeat(-np.inf), repeat(-np.inf)
    for lane in range(0, size, LANES):
        value = load(correlations, lane) * load(lengths, lane) - load(lengths, size + lane)
        store(closeness, lane, value)
        high, low = maximum(value, high), maximum(-value, low)
    lowest, highest = -1.0 * largest(low), 1.0 * largest(high)
    cutoff = _cutoff(closeness, count, lowest, highest, 0.25 * lowest + 0.75 * highest)
    for lane in range(0, size, LANES):
        store(correlations, lane, where(load(closeness, lane) >= cutoff, load(correlations, lane), np.nan))


@helper
def _pursue(
    residual: np.ndarray, gram: np.ndarray, basis: np.ndarray, atoms: np.ndarray, along: np.ndarray
) -> int:
    """Choose up to len(`atoms`) atoms by OMP with Gram-Schmidt, and return how many.

    Let qₖ be the k-th choice, made orthonormal to those before. `basis[k]` gets every atom's inner product
    with qₖ, and `along[k]` the patch's. `residual` holds every atom's with what is left of the patch.
    """
    size = len(residual)
    for chosen in range(len(atoms)):
        atom, outside = _strongest(residual), np.float32(1)
        for earlier in range(chosen):
            outside -= basis[earlier, atom] ** 2
        if outside < INDEPENDENCE:
            return chosen
        length = np.sqrt(outside)
        atoms[chosen] = atom
        along[chosen] = taken = residual[atom] / length
        if chosen < len(atoms) - 1:
            for lane in range(0, size, LANES):
                direction = load(gram, atom * size + lane)
                for earlier in range(chosen):
                    direction -= basis[earlier, atom] * load(basis, earlier * size + lane)
                direction *= 1 / length
                store(basis, chosen * size + lane, direction)
                store(residual, lane, load(residual, lane) - taken * direction)
        basis[chosen, atom] = length
    return len(atoms)


@helper
def _solve(basis: np.ndarray, atoms: np.ndarray, along: np.ndarray, norm: float, weights: np.ndarray) -> None:
    """Solve Σⱼ basis[k, atoms[j]] · weights[j] = norm · along[k], which is upper triangular."""
    for step in range(len(atoms) - 1, -1, -1):
        weight = along[step] * norm
        for later in range(step + 1, len(atoms)):
            weight -= basis[step, atoms[later]] * weights[later]
        weights[step] = weight / basis[step, atoms[step]]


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
    """For each row x of `features`, a few of the `nearest` atoms D, and the w that minimises |x − Dw|."""
    size, sparsity = gram.shape[1], atoms.shape[1]
    batch, norms = np.zeros((strips.shape[1], _BATCH), np.float32), np.zeros(_BATCH, np.float32)
    correlations = np.empty((_BATCH, size), np.float32)
    closeness = np.full(size + size % (2 * LANES), np.nan, np.float32)
    basis, along = np.empty((sparsity, size), np.float32), np.empty(sparsity, np.float32)
    for index in range(len(features)):
        member = index % _BATCH
        if member == 0:
            _normalise(features[index:], batch, norms)
            _correlate(batch, strips, correlations)
        _keep_nearest(correlations[member], lengths, nearest, closeness)
        chosen = _pursue(correlations[member], gram, basis, atoms[index], along)
        _solve(basis, atoms[index, :chosen], along, norms[member], weights[index])
        for unused in range(chosen, sparsity):
            atoms[index, unused], weights[index, unused] = 0, 0
