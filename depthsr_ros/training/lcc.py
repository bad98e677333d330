"""Coupled dictionary learning with local coordinate constraints (equation 2, Algorithm 1)."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
import scipy.linalg
import scipy.sparse

from depthsr_ros.compute.jit import kernel

ITERATIONS = 10
PENALTY = 2.0
"""λ of equation 2, for patches whose low-resolution features have unit length."""
PLAIN_PENALTY = 0.1
"""λ of equation 1."""
CANDIDATES = 12
"""The penalty leaves no weight on distant atoms, so each Lasso runs over this many nearest ones."""
_SWEEPS = 30
_BATCH = 4096


def learn_atoms(
    patches: np.ndarray, count: int, locality: bool, rng: np.random.Generator
) -> Iterator[np.ndarray]:
    """Yield the atoms after each iteration. A row of `patches` is a stacked low- and high-resolution pair."""
    atoms = patches[rng.choice(len(patches), count, replace=False)]
    for _ in range(ITERATIONS):
        codes = lasso_codes(patches, atoms, locality)
        atoms = best_atoms(patches, codes, atoms, PENALTY if locality else 0)
        if not locality:  # Nothing else stops atoms from growing to escape the penalty.
            atoms /= np.linalg.norm(atoms, axis=1, keepdims=True)
        yield atoms


def lasso_codes(patches: np.ndarray, atoms: np.ndarray, locality: bool) -> scipy.sparse.csr_matrix:
    """The codes that minimise equation 2 (or 1) with the atoms fixed."""
    width, gram = min(CANDIDATES, len(atoms)), atoms @ atoms.T
    chosen, weights = np.empty((len(patches), width), np.int32), np.empty((len(patches), width), np.float32)
    for start in range(0, len(patches), _BATCH):
        part = slice(start, start + _BATCH)
        products = patches[part] @ atoms.T
        remoteness = gram.diagonal() - 2 * products if locality else -np.abs(products)
        chosen[part] = nearest = np.argpartition(remoteness, width - 1, 1)[:, :width]
        distances = np.take_along_axis(remoteness, nearest, 1) + (patches[part] ** 2).sum(1, keepdims=True)
        penalties = PENALTY * distances if locality else np.full_like(distances, PLAIN_PENALTY)
        _descend(np.take_along_axis(products, nearest, 1), penalties, gram, chosen[part], weights[part])
    return code_matrix(chosen, weights, len(atoms))


def code_matrix(chosen: np.ndarray, weights: np.ndarray, atoms: int) -> scipy.sparse.csr_matrix:
    """A row for each patch, with its `weights` in the columns `chosen`."""
    row_starts = np.arange(0, weights.size + 1, weights.shape[1])
    return scipy.sparse.csr_matrix((weights.ravel(), chosen.ravel(), row_starts), (len(weights), atoms))


def best_atoms(
    patches: np.ndarray, codes: scipy.sparse.csr_matrix, atoms: np.ndarray, penalty: float, stay: float = 1e-3
) -> np.ndarray:
    """With the codes fixed, equation 2 is quadratic: this is where the paper's gradient descent would end.

    `stay` pulls each atom towards where it is, which keeps an unused one there.
    """
    sizes = abs(codes)
    system = (codes.T @ codes).toarray() + np.diag(penalty * np.ravel(sizes.sum(0)) + stay)
    pull = (codes + penalty * sizes).T @ patches + stay * atoms
    return scipy.linalg.solve(system.astype(np.float64), pull, assume_a="sym").astype(np.float32)


@kernel
def _descend(
    products: np.ndarray, penalties: np.ndarray, gram: np.ndarray, chosen: np.ndarray, weights: np.ndarray
) -> None:
    """Coordinate descent on each row's weighted Lasso, nearest atom first."""
    width = chosen.shape[1]
    local = np.empty((width, width), np.float32)
    for row in range(len(chosen)):
        code, residual, first = weights[row], products[row], 0
        for j in range(width):
            code[j] = 0
            first = j if penalties[row, j] < penalties[row, first] else first
            for k in range(width):
                local[j, k] = gram[chosen[row, j], chosen[row, k]]
        for step in range(first, first + _SWEEPS * width):
            j = step % width
            pull = residual[j] + local[j, j] * code[j]
            change = np.sign(pull) * max(abs(pull) - penalties[row, j] / 2, 0) / local[j, j] - code[j]
            if change:
                code[j] += change
                for k in range(width):
                    residual[k] -= change * local[j, k]
