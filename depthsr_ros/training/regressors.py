"""A ridge regressor for each atom, from normal equations: any number of patches in fixed memory."""

from __future__ import annotations

import numpy as np

from depthsr_ros.compute.jit import kernel
from depthsr_ros.dictionary.file import TAPS

RIDGE = 6.0
"""The pull of each regressor towards the one that fits all atoms, in patches of full contrast."""


class RegressorFit:
    def __init__(self, atoms: int, outputs: int) -> None:
        self._moments = np.zeros((atoms, TAPS, TAPS + outputs))

    def add(self, atoms: np.ndarray, taps: np.ndarray, blocks: np.ndarray, weights: np.ndarray) -> None:
        order = np.argsort(atoms, kind="stable")  # Keeps each atom's sums in the cache.
        _accumulate(self._moments, order, atoms, np.hstack([taps, blocks]), weights)

    def solve(self) -> np.ndarray:
        inputs, outputs = self._moments[..., :TAPS], self._moments[..., TAPS:]
        ridge = RIDGE * np.eye(TAPS)
        shared = np.linalg.solve(inputs.sum(0) + ridge, outputs.sum(0))
        return np.linalg.solve(inputs + ridge, outputs + RIDGE * shared)


@kernel
def _accumulate(
    moments: np.ndarray, order: np.ndarray, atoms: np.ndarray, rows: np.ndarray, weights: np.ndarray
) -> None:
    for index in order:
        row, sums = rows[index], moments[atoms[index]]
        for tap in range(TAPS):
            factor = np.float64(weights[index] * row[tap])
            for column in range(len(row)):
                sums[tap, column] += factor * row[column]
