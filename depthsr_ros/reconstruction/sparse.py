"""`method: sparse`: the paper's reconstruction (equations 3 and 4, section 4.3)."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from depthsr_ros.compute.jit import kernel
from depthsr_ros.compute.lanes import LANES, load, maximum, repeat, store
from depthsr_ros.compute.planes import aligned, flagged_pixels, or_zero, padded_table
from depthsr_ros.compute.workers import Workers
from depthsr_ros.dictionary.features import LEAST_SHARE, bilinear_matrix, window_offsets
from depthsr_ros.dictionary.file import Dictionary
from depthsr_ros.filters.preprocessing import Prepared
from depthsr_ros.reconstruction.coder import SPARSITY, SparseCoder


class SparseReconstruction:
    def __init__(self, dictionary: Dictionary) -> None:
        scale = dictionary.scale
        self._coder = SparseCoder(dictionary.low_atoms)
        self._projection = padded_table(dictionary.projection)
        patches = (dictionary.high_atoms / self._coder.norms[:, None]).reshape(-1, 3, scale, 3, scale)
        self._blocks = padded_table(patches.transpose(0, 1, 3, 2, 4).reshape(-1, 9, scale**2))
        middle = bilinear_matrix(3, scale)[scale : 2 * scale].T
        self._bilinear = padded_table(np.kron(middle, middle))

    def pixels(self, frame: Prepared) -> np.ndarray:
        return frame.edge_pixels

    def estimator(self, frame: Prepared, workers: Workers) -> Callable[[np.ndarray], np.ndarray]:
        return self.coded(frame.surfaces.depth, frame.shocked, frame.edge_pixels, workers)

    def coded(
        self, depth: np.ndarray, shocked: np.ndarray, edge_pixels: np.ndarray, workers: Workers
    ) -> Callable[[np.ndarray], np.ndarray]:
        """Code every patch that overlaps `edge_pixels`, and return the estimator of their blocks."""
        patches = flagged_pixels(_overlapping(shocked, edge_pixels))
        codes = self._code(shocked, patches, workers)

        def estimate(pixels: np.ndarray) -> np.ndarray:
            blocks = aligned((len(pixels), self._blocks.shape[2]))
            _average(depth, shocked, pixels, patches, *codes, self._blocks, self._bilinear, blocks)
            return blocks

        return estimate

    def _code(self, shocked: np.ndarray, patches: np.ndarray, workers: Workers) -> tuple[np.ndarray, ...]:
        """The atoms and weights of the patches around the pixels `patches`."""
        atoms, weights = (np.empty((len(patches), SPARSITY), kind) for kind in (np.int32, np.float32))
        offsets = window_offsets(shocked.shape[1])

        def code(start: int, stop: int) -> None:
            features = aligned((stop - start, self._projection.shape[1]))
            _project(shocked, patches[start:stop], offsets, self._projection, features)
            self._coder.code(features, atoms[start:stop], weights[start:stop])

        workers.run(code, len(patches), least=256, most=1024)
        return atoms, weights


@kernel
def _overlapping(depth: np.ndarray, pixels: np.ndarray) -> np.ndarray:
    """The flags of the pixels with depth within one of `pixels`: the centres of the patches over them."""
    depths, flags = depth.ravel(), np.zeros(depth.size // 8, np.uint8)
    for pixel in pixels:
        for neighbour in range(9):
            other = pixel + (neighbour // 3 - 1) * depth.shape[1] + neighbour % 3 - 1
            flags[other >> 3] |= (depths[other] == depths[other]) << (other & 7)
    return flags


@kernel
def _project(
    depth: np.ndarray, pixels: np.ndarray, offsets: np.ndarray, projection: np.ndarray, features: np.ndarray
) -> None:
    """features (pixels, rank) = (window − its centre) · projection (49, rank). No depth counts as level."""
    depths, rank = depth.ravel(), projection.shape[1]
    for index in range(len(pixels)):
        for lane in range(0, rank, LANES):
            summed = repeat(0)
            for tap in range(len(offsets)):
                step = repeat(
                    depths[np.uint64(pixels[index] + offsets[tap])] - depths[np.uint64(pixels[index])]
                )
                summed += or_zero(step) * load(projection, tap * rank + lane)
            store(features, index * rank + lane, summed)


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
    """block = the bilinear upscale of `shocked` + the mean over the 3 × 3 patches on it of Σ weight · atom.

    `atoms` and `weights` are those of the sorted `patches`. `atom_blocks` (atoms, 9, lanes) holds each atom's
    detail for the nine blocks that it covers, and `bilinear` (9, lanes) each neighbour's share in a block.
    """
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
