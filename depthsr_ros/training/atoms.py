"""From sampled patches to coupled low- and high-resolution atoms."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from depthsr_ros.dictionary.features import low_rank_projection, patch_operators
from depthsr_ros.reconstruction.coder import SPARSITY, SparseCoder
from depthsr_ros.training import lcc
from depthsr_ros.training.settings import LearningSettings

DETAIL_WEIGHT = 0.5
"""The high-resolution part of a patch is not known when atoms are chosen, so it has less say in learning."""
MOST_DETAIL = 0.7
"""Detail that is longer than this, per unit of features and of scale, is something the sensor missed."""
REFIT_RIDGE = 1.0
"""The pull of a high-resolution atom towards what Algorithm 1 made of it, in patches."""


def learn_coupled_atoms(
    windows: np.ndarray,
    shocked_windows: np.ndarray,
    truths: np.ndarray,
    settings: LearningSettings,
    rng: np.random.Generator,
    progress: Callable[[float], None],
) -> tuple[np.ndarray, np.ndarray]:
    """Run Algorithm 1, then refit the high-resolution atoms to the codes that reconstruction will find.

    The atoms are learned before the Shock filter, because `anchored` chooses among them by unfiltered
    pixels. `sparse` codes filtered ones, and sees no high-resolution part; the refit allows for both.
    """
    features, details = _unit_pairs(windows, truths, settings.scale)
    pairs = np.hstack([features, DETAIL_WEIGHT * details])
    for done, atoms in enumerate(lcc.learn_atoms(pairs, settings.atoms, settings.locality, rng), 1):  # noqa: B007
        progress(done / lcc.ITERATIONS)
    low_atoms, high_atoms = np.hsplit(atoms, [features.shape[1]])

    features, details = _unit_pairs(shocked_windows, truths, settings.scale)
    coder = SparseCoder(low_atoms)
    chosen, weights = (np.empty((len(features), SPARSITY), kind) for kind in (np.int32, np.float32))
    coder.code(features, chosen, weights)
    codes = lcc.code_matrix(chosen, weights / coder.norms[chosen], len(atoms))
    return low_atoms, lcc.best_atoms(details, codes, high_atoms / DETAIL_WEIGHT, 0, REFIT_RIDGE)


def _unit_pairs(windows: np.ndarray, truths: np.ndarray, scale: int) -> tuple[np.ndarray, np.ndarray]:
    """Features, and true patches less the bilinear ones, both divided by the length of the features."""
    features = (windows - windows.mean(1, keepdims=True)) @ low_rank_projection(scale)
    lengths = np.linalg.norm(features, axis=1, keepdims=True) + 1e-12
    details = (truths - windows @ patch_operators(scale)[0]) / lengths
    seen = np.linalg.norm(details, axis=1) < MOST_DETAIL * scale
    return (features / lengths)[seen].astype(np.float32), details[seen].astype(np.float32)
