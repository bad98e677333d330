"""The paper's reconstruction as it is written (sections 3.1.2 and 4.3), in vectorised NumPy.

It is the reference for `method: sparse`, and the peer that its speed is measured against.
"""

from __future__ import annotations

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import ndimage

from depthsr_ros.dictionary.features import patch_operators
from depthsr_ros.dictionary.file import Dictionary
from depthsr_ros.reconstruction.coder import NEAREST_SHARE, SPARSITY

_FIRST, _SECOND = [-1, 0, 1], [1, 0, -2, 0, 1]
_BATCH = 256


def upscale_literally(depth: np.ndarray, dictionary: Dictionary) -> np.ndarray:
    """Upscale a frame without holes: every patch, with its full 36g² features. There is no filtering."""
    scale, side = dictionary.scale, 3 * dictionary.scale
    padded = np.pad(depth.astype(np.float32), 2, mode="edge")
    smooth = ndimage.zoom(padded, scale, order=1, mode="nearest", grid_mode=True)

    def patches_of(image: np.ndarray) -> np.ndarray:
        return sliding_window_view(image[scale:-scale, scale:-scale], (side, side))[::scale, ::scale]

    responses = [ndimage.correlate1d(smooth, taps, axis) for taps in (_FIRST, _SECOND) for axis in (1, 0)]
    features = np.stack([patches_of(response) for response in responses], 2).reshape(depth.size, -1)
    low_atoms = (
        dictionary.low_atoms @ np.linalg.pinv(dictionary.projection) @ patch_operators(scale)[1]
    ).astype(np.float32)
    details = [
        _detail(features[i : i + _BATCH], low_atoms, dictionary.high_atoms)
        for i in range(0, depth.size, _BATCH)
    ]
    patches = np.concatenate(details).reshape(*depth.shape, 3, scale, 3, scale)

    height, width = depth.shape
    summed, count = np.zeros((2, height + 2, scale, width + 2, scale), np.float32)
    for row, column in np.ndindex(3, 3):
        place = np.s_[row : row + height, :, column : column + width]
        summed[place] += patches[:, :, row, :, column].transpose(0, 2, 1, 3)
        count[place] += 1
    detail = (summed / count)[1:-1, :, 1:-1].reshape(height * scale, width * scale)
    return smooth[2 * scale : -2 * scale, 2 * scale : -2 * scale] + detail


def _detail(features: np.ndarray, low_atoms: np.ndarray, high_atoms: np.ndarray) -> np.ndarray:
    """Equations 3 and 4 for each row of `features`."""
    norms = np.linalg.norm(features, axis=1, keepdims=True) + 1e-15
    patches, lengths = features / norms, np.linalg.norm(low_atoms, axis=1)
    wanted, rows = max(round(NEAREST_SHARE * len(low_atoms)), SPARSITY), np.arange(len(features))
    nearest = np.argpartition(lengths**2 - 2 * patches @ low_atoms.T, wanted - 1, 1)[:, :wanted]
    candidates = low_atoms[nearest]

    residual, chosen = patches, np.empty((len(patches), 0), int)
    for _ in range(SPARSITY):
        agreement = np.abs(candidates @ residual[..., None])[..., 0] / lengths[nearest]
        chosen = np.column_stack([chosen, nearest[rows, agreement.argmax(1)]])
        atoms = low_atoms[chosen].astype(np.float64)
        codes = np.linalg.pinv(atoms @ atoms.transpose(0, 2, 1), hermitian=True) @ (
            atoms @ patches[..., None]
        )
        residual = np.float32(patches - (codes * atoms).sum(1))
    return norms * (codes * high_atoms[chosen]).sum(1)
